#include "model/composites.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "base/failure.hpp"
#include "base/installation.hpp"
#include "config/yaml.hpp"
#include "model/traced.hpp"

namespace trainhost {
namespace {

std::vector<Setting> items_of(const Setting& map, std::string_view key) {
  const Setting* found = map.find(key);
  return found == nullptr ? std::vector<Setting>() : found->items;
}

std::optional<Term> term_of(const Setting& map, std::string_view key) {
  const Setting* found = map.find(key);
  return found == nullptr ? std::nullopt : std::optional(parse_term(*found));
}

Argument read_argument(const Setting& setting) {
  // In the order of Argument::Type.
  static const std::vector<std::string> types{"integer", "integers", "spatial", "real",
                                              "reals",   "switch",   "word"};
  setting.as_map(std::vector<std::string>{"type", "default", "least", "most", "words"});
  const Setting* type = setting.find("type");
  if (type == nullptr) setting.reject("an argument needs a `type`");
  Argument argument{setting.key,
                    static_cast<Argument::Type>(std::ranges::find(types, type->as_choice(types)) -
                                                types.begin())};
  const double widest = argument.holds_reals() ? 3.4e38 : kMostSampleElements;
  const auto bound = [&](const char* key, double absent) {
    const Setting* given = setting.find(key);
    return given == nullptr ? absent : given->as_real({-widest, widest});
  };
  argument.bounds = {bound("least", -widest), bound("most", widest)};
  if (const Setting* usual = setting.find("default")) argument.default_value = usual->as_text();
  for (const Setting& word : items_of(setting, "words")) argument.words.push_back(word.as_text());
  return argument;
}

Composite::Variable read_variable(const Setting& setting) {
  setting.as_map(std::vector<std::string>{"shape", "centre", "spread", "if", "fitted"});
  const Term zero{Term::Kind::real, ""};
  return {setting.key,
          term_of(setting, "shape").value_or(Term()),
          term_of(setting, "centre").value_or(zero),
          term_of(setting, "spread").value_or(zero),
          term_of(setting, "if"),
          setting.find("fitted") != nullptr && setting.find("fitted")->as_switch()};
}

Composite read_composite(const std::string& name) {
  const Setting file = read_yaml_file(installed_data("ops") / (name + ".yaml"));
  file.as_map(std::vector<std::string>{"layer", "inputs", "variables", "arguments", "implied",
                                       "rank", "plain", "steps"});
  Composite composite{name};
  if (const auto row = std::ranges::find(layer_ops(), name, &Op::name); row != layer_ops().end()) {
    composite.layer = &*row;
    composite.arguments = row->arguments;
  }
  for (const Setting& input : items_of(file, "inputs")) composite.inputs.push_back(input.as_text());
  if (composite.inputs.empty()) composite.inputs = {"x"};
  for (const Setting& variable : items_of(file, "variables"))
    composite.variables.push_back(read_variable(variable));
  for (const Setting& argument : items_of(file, "arguments"))
    composite.arguments.push_back(read_argument(argument));
  for (const Setting& implied : items_of(file, "implied"))
    composite.implied.emplace_back(implied.key, parse_term(implied));
  composite.rank = term_of(file, "rank");
  composite.plain = term_of(file, "plain");
  composite.is_layer = file.find("layer") != nullptr && file.find("layer")->as_switch();
  if (file.find("steps") == nullptr) file.reject("a composite needs `steps:`");
  composite.steps = parse_steps(*file.find("steps"));
  return composite;
}

}  // namespace

const Composite* find_composite(const std::string& name) {
  static std::mutex mutex;
  static std::map<std::string, Composite> known;
  if (!std::ranges::binary_search(composite_names(), name)) return nullptr;
  const std::scoped_lock lock(mutex);
  if (!known.contains(name)) known.emplace(name, read_composite(name));
  return &known.at(name);
}

const std::vector<std::string>& composite_names() {
  static const std::vector<std::string> names = installed_yaml_names(installed_data("ops"));
  return names;
}

}  // namespace trainhost
