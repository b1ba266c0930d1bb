#include "model/groups.hpp"

#include <fmt/format.h>
#include <fnmatch.h>
#include <trainhost/sdk/primitives.hpp>

#include <algorithm>
#include <charconv>
#include <map>
#include <optional>
#include <set>

#include "base/suggestion.hpp"
#include "base/text.hpp"

namespace trainhost {
namespace {

std::string member_prefix(const std::string& name) {
  constexpr std::string_view kMembers = "members.";
  return name.starts_with(kMembers) ? name.substr(0, name.find('.', kMembers.size()) + 1) : "";
}

std::optional<uint64_t> index_in(std::string_view text) {
  uint64_t index = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), index);
  return error == std::errc() && end == text.end() ? std::optional(index) : std::nullopt;
}

bool is_in_range(std::string_view name, std::string_view range) {
  const size_t dash = range.find('-');
  if (dash == std::string_view::npos) return false;
  const auto index = index_in(name.substr(0, name.find('.')));
  const auto first = index_in(range.substr(0, dash));
  const auto last = index_in(range.substr(dash + 1));
  return index && first && last && *first <= *index && *index <= *last;
}

// A layer whose weights are computed is a product, and then the sum with its bias. A scale or a
// shift after it is no layer.
struct Head {
  std::set<int32_t> variables;
  int32_t output = -1;
  bool is_layer = false;
};

}  // namespace

bool name_matches(const std::string& name, const std::string& pattern) {
  const auto matches = [&](const std::string& text) {
    return text == pattern || text.starts_with(pattern + ".") || is_in_range(text, pattern) ||
           fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
  };
  return matches(name) || matches(name.substr(member_prefix(name).size()));
}

std::vector<size_t> head_variables(const sdk::Program& program) {
  const std::vector<bool> shared = sdk::shared_values(program);
  std::vector<std::set<int32_t>> sources(program.values.size());  // of each shared value
  std::map<std::string, Head> heads;
  for (const sdk::Node& node : program.nodes) {
    std::set<int32_t> weights(node.variables.begin(), node.variables.end());
    for (const int32_t input : node.inputs)
      weights.insert(sources[input].begin(), sources[input].end());
    if (shared[node.outputs[0]]) sources[node.outputs[0]] = weights;
    if (shared[node.outputs[0]] || weights.empty()) continue;
    Head& head = heads[member_prefix(node.name)];
    const bool is_layer =
        !node.variables.empty() || node.op == "matmul" || node.op == "convolution";
    if (is_layer || !head.is_layer) {
      head = {std::move(weights), node.outputs[0], is_layer};
    } else if (std::ranges::count(node.inputs, head.output) > 0 && node.op == "plus") {
      head.variables.merge(weights);
    }
  }
  std::vector<size_t> variables;
  for (const auto& [member, head] : heads)
    variables.insert(variables.end(), head.variables.begin(), head.variables.end());
  return variables;
}

std::vector<size_t> select_variables(const sdk::Program& program, const std::string& pattern) {
  std::vector<size_t> selected;
  for (size_t i = 0; i < program.variables.size(); ++i) {
    if (name_matches(program.variables[i].name, pattern)) selected.push_back(i);
  }
  if (!selected.empty() || (pattern != "head" && pattern != "backbone")) return selected;
  const std::vector<size_t> head = head_variables(program);
  for (size_t i = 0; i < program.variables.size(); ++i) {
    if ((std::ranges::count(head, i) > 0) == (pattern == "head")) selected.push_back(i);
  }
  return selected;
}

void reject_pattern(const ModelSettings& config, const std::string& key,
                    const sdk::Program& program, const std::string& pattern) {
  std::vector<std::string> names{"head", "backbone"};
  for (const sdk::Node& node : program.nodes) {
    if (node.variables.empty()) continue;
    names.push_back(node.op == "variable" ? program.variables[node.variables[0]].name : node.name);
  }
  std::erase(names, pattern);
  config.reject(key, fmt::format("{} names no layer that has weights; {}", quote(pattern),
                                 suggest(pattern, names)));
}

std::vector<ParameterGroup> assign_groups(const ModelSettings& config, sdk::Program& program) {
  const auto select = [&](const char* key, const std::string& pattern) {
    std::vector<size_t> selected = select_variables(program, pattern);
    if (selected.empty()) reject_pattern(config, key, program, pattern);
    return selected;
  };
  std::vector<ParameterGroup> wanted(program.variables.size());
  for (const Setting& scale : config.lr_scales.value_or(Setting()).items) {
    const double factor = scale.as_real({0, 1e30});
    for (const size_t i : select("training.lr_scales", scale.key)) wanted[i].rate_scale = factor;
  }
  for (const std::string& pattern : config.freeze) {
    for (const size_t i : select("training.freeze", pattern))
      wanted[i] = {1, true, config.freeze_statistics};
  }
  for (size_t i = 0; i < wanted.size(); ++i) {
    // A frozen buffer is a running statistic that the model itself keeps fixed.
    const sdk::Variable& variable = program.variables[i];
    if (variable.is_frozen) wanted[i] = {1, true, !variable.is_parameter};
  }
  std::vector<ParameterGroup> groups;
  bool learns = false;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (std::ranges::count(groups, wanted[i]) == 0) groups.push_back(wanted[i]);
    sdk::Variable& variable = program.variables[i];
    variable.group = static_cast<int32_t>(std::ranges::find(groups, wanted[i]) - groups.begin());
    learns = learns || (variable.is_parameter && !wanted[i].frozen);
  }
  if (!learns) config.reject("training.freeze", "no layer is left to learn; freeze fewer");
  program.group_count = static_cast<int32_t>(groups.size());
  return groups;
}

std::vector<ThGroup> step_groups(std::span<const ParameterGroup> groups, double rate,
                                 double weight_decay) {
  std::vector<ThGroup> records;
  for (const ParameterGroup& group : groups) {
    records.push_back({sizeof(ThGroup), group.frozen ? 1 : 0, rate * group.rate_scale, weight_decay,
                       group.frozen_statistics ? 1 : 0});
  }
  return records;
}

}  // namespace trainhost
