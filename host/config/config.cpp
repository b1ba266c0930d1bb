#include "config/config.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "base/suggestion.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "config/consistency.hpp"
#include "config/given.hpp"
#include "config/keys.hpp"
#include "config/unused_keys.hpp"
#include "config/yaml.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;

// Keys of which a config needs exactly one.
using Alternatives = std::vector<std::string>;

std::vector<std::string> sections() {
  std::vector<std::string> names;
  for (const Key& key : config_keys()) {
    if (names.empty() || names.back() != key.section()) names.push_back(key.section());
  }
  names.emplace_back(kPluginSection);
  return names;
}

// Looks in the key's own section first, then for the same key in another.
std::string advice_for(const std::string& section, const std::string& leaf) {
  std::vector<std::string> leaves;
  for (const Key& key : config_keys()) {
    if (key.leaf() == leaf) return fmt::format("did you mean {}?", key.name);
    if (key.section() == section) leaves.push_back(key.leaf());
  }
  if (section.empty()) return suggest(leaf, sections());
  if (leaves.empty()) return suggest(section, sections());
  static const std::map<std::string, std::string> habits{{"lr", "learning_rate"},
                                                         {"epochs", "training_epochs"},
                                                         {"max_epochs", "training_epochs"},
                                                         {"num_epochs", "training_epochs"}};
  return suggest(habits.contains(leaf) ? habits.at(leaf) : leaf, leaves);
}

// Moves the keys that ModelZoo alone has a use for to `config.unused`, and rejects unknown ones.
void sort_out_keys(GivenKeys& given, Config& config) {
  const bool is_modelzoo = given.contains("common.target_device");
  for (const auto& [name, entry] : given) {
    if (find_key(name) != nullptr) continue;
    const std::optional<std::string> reason = reason_unused(name, is_modelzoo);
    if (!reason) {
      const size_t dot = name.find('.');
      reject("{}: unknown key {}; {}", entry.value.where, name,
             advice_for(dot == std::string::npos ? "" : name.substr(0, dot), name.substr(dot + 1)));
    }
    if (!entry.value.is("")) config.unused[*reason].push_back(name);
  }
  std::erase_if(given, [](const auto& entry) { return find_key(entry.first) == nullptr; });
}

GivenKeys keys_in(const Setting& root, const fs::path& folder) {
  if (root.kind != Setting::Kind::map)
    root.reject_as_not("sections such as dataset: and training:");
  GivenKeys given;
  for (const Setting& section : root.items) {
    if (std::ranges::count(sections(), section.key) == 0 &&
        !reason_unused(section.key + ".", true)) {
      reject("{}: unknown section {}; {}", section.where, section.key, advice_for("", section.key));
    }
    if (section.kind != Setting::Kind::map && section.kind != Setting::Kind::null) {
      section.reject_as_not("indented lines of `key: value`");
    }
    for (const Setting& value : section.items) {
      given[value.path] = {value, folder};
    }
  }
  return given;
}

GivenKeys read_file(const fs::path& file) {
  return keys_in(read_yaml_file(file), fs::absolute(file).parent_path());
}

void apply_override(const std::string& assignment, GivenKeys& given) {
  const std::string where = kTyped + without_secrets(assignment);
  const size_t equals = assignment.find('=');
  if (equals == std::string::npos) reject("{}: expected section.key=VALUE", where);
  const std::string path(trimmed(assignment.substr(0, equals)));
  const size_t inner = path.find('.', path.find('.') + 1);
  const std::string name = path.substr(0, inner);
  Setting value = parse_yaml_value(assignment.substr(equals + 1), where, path);
  Given& entry = given[name];
  entry.overrides = true;
  // Setting another augmenter must not move a background that the file names.
  const bool keeps_paths = name == "training.augment_config" && inner != std::string::npos &&
                           path.substr(inner + 1) != "Background";
  if (!keeps_paths) entry.folder = fs::current_path();
  if (inner == std::string::npos) {
    entry.value = std::move(value);
    return;
  }
  // One key within a map, such as dataset.synthetic.samples.
  if (is_plugin_key(name) && entry.value.kind == Setting::Kind::null)
    entry.value = parse_yaml_value("{}", where, name);
  if (entry.value.kind != Setting::Kind::map) reject("{}: set {} as a whole", where, name);
  value.key = path.substr(inner + 1);
  std::erase_if(entry.value.items, [&](const Setting& item) { return item.key == value.key; });
  entry.value.items.push_back(std::move(value));
}

void name_a_model(const std::string& name, GivenKeys& given) {
  const auto task = given.find("common.task_type");
  // The other usual models give one answer for a whole sample.
  const bool labels_steps =
      task != given.end() && task_of(lowercase(task->second.value.text)).labels_steps();
  if (std::ranges::none_of(model_keys(), [&](const auto& key) { return given.contains(key); }))
    apply_override("training.model_name=" + (labels_steps ? "tcn_steps" : name), given);
}

// Python users write None, which is a value only where the key has a choice of that name.
bool asks_for_default(const std::pair<const std::string, Given>& entry) {
  const Setting& value = entry.second.value;
  return value.kind == Setting::Kind::null || value.is("") ||
         (value.text == "None" &&
          std::ranges::count(find_key(entry.first)->type.accepts.words, "none") == 0);
}

// One that --set gives replaces one in the file.
void choose_alternative(const fs::path& file, const Alternatives& keys, GivenKeys& given) {
  const std::string* chosen = nullptr;
  for (const std::string& key : keys) {
    if (!given.contains(key)) continue;
    if (chosen != nullptr && given.at(*chosen).overrides == given.at(key).overrides) {
      given.at(key).value.reject(
          fmt::format("{} is also set, at {}; keep one", *chosen, given.at(*chosen).value.where));
    }
    const bool wins = chosen == nullptr || given.at(key).overrides;
    if (chosen != nullptr) given.erase(wins ? *chosen : key);
    if (wins) chosen = &key;
  }
  if (chosen == nullptr) {
    reject("{}: {} is missing; set it, or {}", file.string(), keys[0],
           fmt::join(std::span(keys).subspan(1), " or "));
  }
}

void read_keys(GivenKeys& given, Config& config) {
  std::string section;
  for (const Key& key : config_keys()) {
    if (given.contains(key.name)) {
      config.places[key.name] = given.at(key.name).value.where;
    } else if (!key.default_value.empty()) {
      given[key.name] = {parse_yaml_value(key.default_value, "default", key.name),
                         fs::current_path()};
    } else {
      continue;
    }
    const Given& entry = given.at(key.name);
    const std::string yaml = key.type.read(entry.value, entry.folder, config);
    if (key.section() != section) config.resolved += (section = key.section()) + ":\n";
    config.resolved +=
        fmt::format("  {}:{}{}\n", key.leaf(), yaml.starts_with('\n') ? "" : " ", yaml);
  }
}

void read_plugin_sections(const GivenKeys& given, Config& config) {
  std::string lines;
  for (const auto& [name, entry] : given) {
    if (!is_plugin_key(name)) continue;
    config.places[name] = entry.value.where;
    const std::string yaml = plugin_key().type.read(entry.value, entry.folder, config);
    if (yaml != "{}")
      lines += fmt::format("  {}: {}\n", yaml_text(name.substr(name.find('.') + 1)), yaml);
  }
  if (!lines.empty()) config.resolved += fmt::format("{}:\n{}", kPluginSection, lines);
}

void warn_of_unused(const Config& config) {
  std::string lines;
  for (const auto& [reason, names] : config.unused) {
    lines += fmt::format("\n  {} ({})", fmt::join(names, ", "), reason);
  }
  if (!lines.empty())
    logger().warn("{}: these have no effect here:{}", config.file.string(), lines);
}

Config resolve(const fs::path& file, GivenKeys given) {
  Config config;
  config.file = file;
  // This comes before the presets, so that a model that --set replaces brings none.
  for (const std::string& key : std::span(model_keys()).subspan(1)) {
    if (given.contains(key) && given.at(key).overrides && !asks_for_default(*given.find(key)) &&
        given.contains("training.model_name") && !given.at("training.model_name").overrides)
      given.erase("training.model_name");
  }
  add_presets(given);
  sort_out_keys(given, config);
  std::erase_if(given, asks_for_default);
  choose_alternative(file, {"dataset.input_data_path", "dataset.synthetic"}, given);
  choose_alternative(file, model_keys(), given);
  read_keys(given, config);
  read_plugin_sections(given, config);
  make_consistent(config);
  warn_of_unused(config);
  return config;
}

}  // namespace

Config load_config(const fs::path& file, std::span<const std::string> overrides) {
  GivenKeys given = read_file(file);
  for (const std::string& assignment : overrides) apply_override(assignment, given);
  return resolve(file, std::move(given));
}

Config parse_config(const std::string& yaml, std::span<const std::string> overrides,
                    const std::string& usual_model) {
  Draft draft = Draft::of_text(yaml);
  for (const std::string& assignment : overrides) draft.set(assignment);
  return draft.resolve(usual_model);
}

Config load_data_config(const fs::path& file, std::span<const std::string> overrides) {
  Draft draft = Draft::of_file(file);
  for (const std::string& assignment : overrides) draft.set(assignment);
  return draft.resolve("mlp");
}

Draft Draft::of_file(const fs::path& file) {
  const std::string ending = lowercase(file.extension().string());
  const bool is_config = (ending == ".yaml" || ending == ".yml") && !is_url(file.string());
  Draft draft(without_secrets(file.string()), is_config ? read_file(file) : GivenKeys());
  if (!is_config) draft.set("dataset.input_data_path=" + yaml_text(file.string()));
  return draft;
}

Draft Draft::of_text(const std::string& yaml) {
  constexpr const char* kName = "config";
  return {kName, keys_in(parse_yaml_value(yaml, kName, ""), fs::current_path())};
}

void Draft::set(const std::string& assignment) {
  apply_override(assignment, given_);
}

void Draft::set(const ConfigValues& values) {
  for (const auto& [key, value] : values) set(fmt::format("{}={}", key, value));
}

const Setting* Draft::find(const std::string& key) const {
  const auto found = given_.find(key);
  const bool is_given =
      found != given_.end() && find_key(key) != nullptr && !asks_for_default(*found);
  return is_given && !found->second.value.is("auto") ? &found->second.value : nullptr;
}

ConfigValues Draft::values() const {
  ConfigValues values;
  for (const auto& [key, entry] : given_) {
    if (find(key) != nullptr) values[key] = yaml_flow(entry.value);
  }
  return values;
}

Config Draft::resolve(const std::string& usual_model) const {
  GivenKeys given = given_;
  if (!usual_model.empty()) name_a_model(usual_model, given);
  return trainhost::resolve(file_, std::move(given));
}

const std::vector<std::string>& model_keys() {
  static const Alternatives keys{"training.model_name", "model.layers", "model.path",
                                 "model.members"};
  return keys;
}

ConfigValues config_values(const std::string& resolved, const std::string& name) {
  ConfigValues values;
  for (const Setting& section : parse_yaml(resolved, name).items) {
    for (const Setting& value : section.items) values[value.path] = yaml_flow(value);
  }
  return values;
}

std::vector<KeyChange> changed_keys(const ConfigValues& before, const ConfigValues& after) {
  std::vector<KeyChange> changes;
  const auto compare = [&](const std::string& name) {
    const auto in = [&](const ConfigValues& values) {
      return values.contains(name) ? values.at(name) : "unset";
    };
    if (in(before) != in(after)) changes.push_back({name, in(before), in(after)});
  };
  for (const Key& key : config_keys()) {
    if (before.contains(key.name) || key.default_value.empty()) compare(key.name);
  }
  ConfigValues either = before;
  either.insert(after.begin(), after.end());
  for (const auto& [name, value] : either) {
    if (is_plugin_key(name)) compare(name);
  }
  return changes;
}

}  // namespace trainhost
