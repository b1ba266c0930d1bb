#include "config/config.hpp"

#include <algorithm>

#include "config/keys.hpp"
#include "config/yaml.hpp"
#include "failure.hpp"
#include "text/suggestion.hpp"
#include "text/text.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;

struct Given {
  Setting value;
  fs::path folder;  // that its relative paths start from
  bool overrides = false;
};
using GivenKeys = std::map<std::string, Given>;

// Pairs of which a config needs exactly one.
const std::array<std::array<std::string, 2>, 2>& alternatives() {
  static const std::array<std::array<std::string, 2>, 2> pairs{
      {{"dataset.input_data_path", "dataset.synthetic"}, {"training.model_name", "model.layers"}}};
  return pairs;
}

std::vector<std::string> sections() {
  std::vector<std::string> names;
  for (const Key& key : config_keys()) {
    if (names.empty() || names.back() != key.section()) names.push_back(key.section());
  }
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
                                                         {"max_epochs", "training_epochs"},
                                                         {"num_epochs", "training_epochs"}};
  return suggest(habits.contains(leaf) ? habits.at(leaf) : leaf, leaves);
}

void check_known(const std::string& name, const std::string& where) {
  if (std::ranges::count(config_keys(), name, &Key::name) > 0) return;
  const size_t dot = name.find('.');
  reject("{}: unknown key {}; {}", where, name,
         advice_for(dot == std::string::npos ? "" : name.substr(0, dot), name.substr(dot + 1)));
}

GivenKeys read_file(const fs::path& file) {
  const Setting root = read_yaml_file(file);
  if (root.kind != Setting::Kind::map)
    root.reject_as_not("sections such as dataset: and training:");
  GivenKeys given;
  for (const Setting& section : root.items) {
    if (std::ranges::count(sections(), section.key) == 0) {
      reject("{}: unknown section {}; {}", section.where, section.key, advice_for("", section.key));
    }
    if (section.kind != Setting::Kind::map && section.kind != Setting::Kind::null) {
      section.reject_as_not("indented lines of `key: value`");
    }
    for (const Setting& value : section.items) {
      check_known(value.path, value.where);
      given[value.path] = {value, fs::absolute(file).parent_path()};
    }
  }
  return given;
}

void apply_override(const std::string& assignment, GivenKeys& given) {
  const std::string where = "--set " + assignment;
  const size_t equals = assignment.find('=');
  if (equals == std::string::npos) reject("{}: expected section.key=VALUE", where);
  const std::string path(trimmed(assignment.substr(0, equals)));
  const size_t inner = path.find('.', path.find('.') + 1);
  const std::string name = path.substr(0, inner);
  check_known(name, where);
  Setting value = parse_yaml_value(assignment.substr(equals + 1), where, path);
  Given& entry = given[name];
  entry.overrides = true;
  entry.folder = fs::current_path();
  if (inner == std::string::npos) {
    entry.value = std::move(value);
    return;
  }
  // One key within a map, such as dataset.synthetic.samples.
  if (entry.value.kind != Setting::Kind::map) reject("{}: set {} as a whole", where, name);
  value.key = path.substr(inner + 1);
  std::erase_if(entry.value.items, [&](const Setting& item) { return item.key == value.key; });
  entry.value.items.push_back(std::move(value));
}

void choose_alternatives(const fs::path& file, GivenKeys& given) {
  for (const auto& [first, second] : alternatives()) {
    if (!given.contains(first) && !given.contains(second)) {
      reject("{}: {} is missing; set it, or {}", file.string(), first, second);
    }
    if (!given.contains(first) || !given.contains(second)) continue;
    if (given.at(first).overrides == given.at(second).overrides) {
      given.at(second).value.reject(
          fmt::format("{} is also set, at {}; keep one", first, given.at(first).value.where));
    }
    given.erase(given.at(first).overrides ? second : first);
  }
}

}  // namespace

void Config::settle(const std::string& leaf, const std::string& value) {
  const std::string line = fmt::format("\n  {}: auto\n", leaf);
  resolved.replace(resolved.find(line), line.size(), fmt::format("\n  {}: {}\n", leaf, value));
}

void Config::reject(const std::string& key, const std::string& problem) const {
  trainhost::reject("{}: {}: {}", places.contains(key) ? places.at(key) : file.string(), key,
                    problem);
}

Config load_config(const fs::path& file, std::span<const std::string> overrides) {
  GivenKeys given = read_file(file);
  for (const std::string& assignment : overrides) apply_override(assignment, given);
  std::erase_if(given, [](const auto& entry) {
    return entry.second.value.kind == Setting::Kind::null || entry.second.value.is("");
  });
  choose_alternatives(file, given);

  Config config;
  config.file = file;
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
  return config;
}

}  // namespace trainhost
