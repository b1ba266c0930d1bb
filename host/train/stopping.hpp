// The user's own reasons to stop: rules on the metrics.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/settings.hpp"
#include "train/state.hpp"

namespace trainhost {

class StopRules {
 public:
  // Reads training.stop_when. `metrics` are those that a validation has.
  StopRules(const TrainingSettings& config, std::vector<std::string> metrics);

  // The first rule that holds after `seconds` of training and validation.
  std::optional<std::string> find_met(const Record& record, double seconds) const;

 private:
  struct Condition {
    std::string quantity;
    std::string relation;
    double limit = 0;
  };

  struct Rule {
    std::string text;
    std::vector<Condition> conditions;
  };

  std::vector<Rule> rules_;
};

}  // namespace trainhost
