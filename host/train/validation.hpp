// How weights are judged as they train: on which samples, by which metric, and with which rules.
#pragma once

#include "train/evaluation.hpp"
#include "train/monitor.hpp"
#include "train/stopping.hpp"

namespace trainhost {

struct Validation {
  // Rejects a monitor or a rule that this task or these splits cannot serve.
  Validation(const TrainingSettings& training, const InferenceSettings& inference,
             const Dataset& dataset)
      : scoring(inference),
        held_out(training, inference, dataset),
        monitor(training, metric_names(inference, dataset), !held_out.validation.empty()),
        stop_rules(training, held_out.validation.empty() ? std::vector<std::string>()
                                                         : metric_names(inference, dataset)) {}

  const InferenceSettings& scoring;
  HeldOut held_out;
  Monitor monitor;
  StopRules stop_rules;
};

}  // namespace trainhost
