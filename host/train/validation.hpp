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
        monitor(training, dataset_metrics(dataset), !held_out.validation.empty()),
        stop_rules(training, held_out.validation.empty() ? std::vector<std::string>()
                                                         : dataset_metrics(dataset)) {}

  const InferenceSettings& scoring;
  HeldOut held_out;
  Monitor monitor;
  StopRules stop_rules;

 private:
  std::vector<std::string> dataset_metrics(const Dataset& dataset) const {
    return metric_names(scoring, dataset);
  }
};

}  // namespace trainhost
