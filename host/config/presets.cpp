#include <algorithm>

#include "base/installation.hpp"
#include "base/suggestion.hpp"
#include "base/text.hpp"
#include "config/config.hpp"
#include "config/given.hpp"
#include "config/yaml.hpp"

namespace trainhost {
namespace {

// Each file maps a name to config sections.
Setting read_presets(const std::string& name) {
  return read_yaml_file(installed_data("presets") / (name + ".yaml"));
}

const Setting* find_preset(const Setting& presets, const std::string& name) {
  const auto found = std::ranges::find(presets.items, lowercase(name),
                                       [](const Setting& item) { return lowercase(item.key); });
  return found == presets.items.end() ? nullptr : &*found;
}

void add_keys(const std::string& section, const Setting& keys, GivenKeys& given) {
  for (Setting value : keys.items) {
    value.path = section + "." + value.key;
    given.try_emplace(value.path, Given{value, installed_data("presets")});
  }
}

void add_preset(const Setting& presets, const std::string& name, GivenKeys& given) {
  const Setting* preset = find_preset(presets, name);
  if (preset == nullptr) return;
  for (const Setting& section : preset->items) add_keys(section.key, section, given);
}

void add_feature_preset(const Setting& name, GivenKeys& given) {
  const Setting presets = read_presets("features");
  if (const Setting* preset = find_preset(presets, name.text)) {
    add_keys(std::string(kFeatureSection), *preset, given);
    return;
  }
  std::vector<std::string> names(presets.items.size());
  std::ranges::transform(presets.items, names.begin(), &Setting::key);
  name.reject("unknown preset " + quote(name.text) + "; " + suggest(name.text, names));
}

// A named model's file may have the `training` keys that it was made for.
void add_model_recipe(const std::string& name, GivenKeys& given) {
  const std::filesystem::path folder = installed_data("models");
  for (const std::string& known : installed_yaml_names(folder)) {
    if (lowercase(known) != lowercase(name)) continue;
    const Setting file = read_yaml_file(folder / (known + ".yaml"));
    if (const Setting* recipe = file.find("training")) add_keys("training", *recipe, given);
  }
}

}  // namespace

void add_presets(GivenKeys& given) {
  const auto text_of = [&](const std::string& key) -> std::string {
    const auto found = given.find(key);
    if (found == given.end() || found->second.value.is("None")) return "";
    return found->second.value.text;
  };
  const auto has_items = [&](const std::string& key) {
    return given.contains(key) && !given.at(key).value.items.empty();
  };
  if (const std::string key = feature_key("feature_extraction_name"); !text_of(key).empty()) {
    add_feature_preset(given.at(key).value, given);
  }
  const Setting tasks = read_presets("tasks");
  const std::string task = text_of("common.task_type");
  add_preset(tasks, task, given);
  add_model_recipe(text_of("training.model_name"), given);
  // What a closed form or other models have found needs no further training.
  if (lowercase(text_of("training.optimizer")) == "ridge" || has_items("model.members") ||
      has_items("training.teacher"))
    add_keys("training", parse_yaml_value("{training_epochs: 0}", "default", "training"), given);
  if (text_of("common.target_device").empty()) return;

  add_preset(read_presets("models"), text_of("training.model_name"), given);
  if (!given.contains("dataset.synthetic")) {
    add_preset(read_presets("datasets"), text_of("dataset.dataset_name"), given);
  }
  const Setting defaults = read_presets("target_device");
  if (const std::string scheduler = lowercase(text_of("training.lr_scheduler"));
      scheduler == "none" || scheduler == "constantlr" ||
      (scheduler.empty() && given.contains("training.lr_scheduler"))) {
    add_preset(defaults, "constant_rate", given);
  }
  add_preset(defaults, find_preset(defaults, task) == nullptr ? "classification" : task, given);
  add_preset(defaults, "every_task", given);
  add_preset(defaults, "keys", given);
}

}  // namespace trainhost
