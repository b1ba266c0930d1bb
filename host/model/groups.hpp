// Naming some of a model's layers, and the groups that freezing and scaled rates make of them.
#pragma once

#include <trainhost/plugin.h>
#include <trainhost/sdk/program.hpp>

#include <span>
#include <string>
#include <vector>

#include "config/settings.hpp"

namespace trainhost {

struct ParameterGroup {
  double rate_scale = 1;
  bool frozen = false;
  bool frozen_statistics = false;

  bool operator==(const ParameterGroup&) const = default;
};

// Whether a tensor is `pattern`, is within it, fits it as a glob, or is in its range of layers
// such as 0-5. An ensemble member's is also tried without its "members.N.".
bool name_matches(const std::string& name, const std::string& pattern);

// The variables of each ensemble member's last layer with weights.
std::vector<size_t> head_variables(const sdk::Program& program);

// Selects by name_matches or, where no layer has that name, as `head` or `backbone`.
std::vector<size_t> select_variables(const sdk::Program& program, const std::string& pattern);

[[noreturn]] void reject_pattern(const ModelSettings& config, const std::string& key,
                                 const sdk::Program& program, const std::string& pattern);

// Makes the groups of training.freeze and lr_scales. Sets each variable's group.
std::vector<ParameterGroup> assign_groups(const ModelSettings& config, sdk::Program& program);

std::vector<ThGroup> step_groups(std::span<const ParameterGroup> groups, double rate,
                                 double weight_decay);

}  // namespace trainhost
