// The user's own reasons to stop: rules on the metrics, and a command.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "train/state.hpp"

namespace trainhost {

class StopRules {
 public:
  // Reads training.stop_when. `metrics` are those that a validation has.
  StopRules(const Config& config, std::vector<std::string> metrics);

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

// Runs training.stop_command on a line of JSON. One that fails is a warning, and stops nothing.
bool command_asks_to_stop(const Config& config, const std::string& json);

}  // namespace trainhost
