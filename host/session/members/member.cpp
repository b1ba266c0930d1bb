#include "session/members/member.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/installation.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "config/keys.hpp"
#include "config/yaml.hpp"
#include "train/class_weights.hpp"
#include "train/recipe.hpp"

namespace trainhost {
namespace {

constexpr size_t kMostMembers = 64;

bool starts_with_any(const std::string& key, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts,
                             [&](std::string_view start) { return key.starts_with(start); });
}

Config member_config(const ConfigValues& shared, const ConfigValues& keys, int64_t fold) {
  Draft draft = Draft::of_text("{}");
  draft.set(shared);
  draft.set(keys);
  Config config;
  // The parent has said what there is to say of the shared keys.
  quietly([&] { config = draft.resolve(); });
  config.seed += fold - kWhole;
  return config;
}

}  // namespace

bool is_member_key(const std::string& key) {
  if (key.starts_with("model."))
    return starts_with_any(key, {"model.layers", "model.blocks", "model.front", "model.width"});
  return key.starts_with("training.") &&
         !starts_with_any(key.substr(key.find('.') + 1),
                          {"augment_config", "auto", "checkpoint", "compile", "enable", "init_",
                           "max_time", "memory_limit", "native_amp", "num_", "output_int",
                           "precision", "quantization", "rank_timeout", "replace_head", "stop_"});
}

std::vector<Member> read_members(const Setting& list) {
  if (list.items.empty() || list.items.size() > kMostMembers)
    list.reject(fmt::format("list 1 to {} members", kMostMembers));
  std::vector<std::string> known{"weight", "bagged"};
  for (const Key& key : config_keys()) {
    if (is_member_key(key.name) && key.name != "training.teacher") known.push_back(key.name);
  }
  std::vector<Member> members;
  for (const Setting& item : list.items) {
    Member& member = members.emplace_back();
    member.where = item.where;
    for (const Setting& own : item.as_map(known)) {
      if (own.key == "weight") {
        member.weight = own.as_real({0, 1e30, true});
      } else if (own.key == "bagged") {
        member.is_bagged = own.as_switch();
      } else {
        member.keys[own.key] = yaml_flow(own);
      }
    }
  }
  return members;
}

std::string members_yaml(std::span<const Member> members) {
  std::vector<std::string> items;
  for (const Member& member : members) {
    std::string& item = items.emplace_back(fmt::format("{{weight: {}", yaml_real(member.weight)));
    if (member.is_bagged) item += ", bagged: true";
    for (const auto& [key, value] : member.keys) item += fmt::format(", {}: {}", key, value);
    item += "}";
  }
  return fmt::format("[{}]", fmt::join(items, ", "));
}

ConfigValues shared_keys(const Config& parent) {
  ConfigValues keys = config_values(parent.resolved, parent.file.string());
  std::erase_if(keys, [](const auto& entry) {
    const Key* key = find_key(entry.first);
    return key == nullptr || entry.second == key->default_value ||
           entry.first == "testing.conformal" ||
           !starts_with_any(entry.first,
                            {"dataset.", kFeatureSection, "testing.", "common.task_type",
                             "training.seed", "training.memory_limit", "training.num_threads",
                             "training.quantization", "training.output_int"});
  });
  return keys;
}

void suit_to_data(Config& config, const ZooModel& model, const Dataset& dataset) {
  if (model.is_by_channel && config.infers() && config.task.forecasts() &&
      std::ssize(dataset.target_names) != dataset.channels) {
    config.reject("training.model_name",
                  fmt::format("{} forecasts each channel from itself, but only {} of the {} "
                              "channels are forecast; choose mlp, which also learns from the "
                              "others, or name only the targets in `variables`",
                              model.name, dataset.target_names.size(), dataset.channels));
  }
  config.numeric_inputs = std::ranges::count_if(dataset.encoding, [](const ColumnCode& code) {
    return code.kind != ColumnKind::category && code.kind != ColumnKind::boolean;
  });
  if (!dataset.encoding.empty())
    config.numeric_inputs = std::max<int64_t>(config.numeric_inputs, 1);
}

PreparedMember::PreparedMember(const Ground& ground, const ConfigValues& keys, int64_t fold)
    : config(member_config(ground.shared, keys, fold)),
      dataset(ground.folds.data_of(ground.dataset, fold, config.keep_weights != "last")) {
  const ZooModel chosen = choose_model(config, installed_data("models"));
  suit_to_data(config, chosen, dataset);
  model = build_model(chosen.layers, dataset.sample_shape, dataset.answers, config);
  choose_recipe(config, recipe_facts(config, config, dataset, model));
  config.weight_of_class = weigh_classes(config, dataset);
  // The recipe changes only the loss and the optimizer.
  const sdk::Program chosen_ends = start_program(dataset.sample_shape, dataset.answers, config);
  model.program.optimizer = chosen_ends.optimizer;
  model.program.loss.attributes = chosen_ends.loss.attributes;
}

std::string describe_member(const ConfigValues& keys) {
  const auto value_of = [&](const char* key) { return keys.contains(key) ? keys.at(key) : ""; };
  std::string name = keys.contains("model.layers") ? "custom" : value_of("training.model_name");
  if (keys.contains("model.front")) {
    const Setting front = parse_yaml_value(keys.at("model.front"), "", "model.front");
    std::vector<std::string> ops;
    ops.reserve(front.items.size());
    for (const Setting& layer : front.items)
      ops.push_back(layer.find("op") != nullptr ? layer.find("op")->text : layer.text);
    name += fmt::format(" after {}", fmt::join(ops, " and "));
  }
  if (keys.contains("model.width")) name += ", width " + value_of("model.width");
  return keys.contains("training.teacher") ? name + ", distilled" : name;
}

}  // namespace trainhost
