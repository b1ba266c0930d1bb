#include "commands/sweep/space.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/installation.hpp"
#include "base/suggestion.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "config/keys.hpp"
#include "config/yaml.hpp"
#include "model/zoo.hpp"

namespace trainhost {
namespace {

constexpr const char* kForms =
    "a list of values, or a range such as {min: 0.0001, max: 0.1, scale: log}";

const Key& key_of(const Setting& parameter) {
  // One key within a map, such as dataset.synthetic.samples, is the map's.
  const std::string name =
      parameter.key.substr(0, parameter.key.find('.', parameter.key.find('.') + 1));
  if (const Key* key = find_key(name); key != nullptr && key->section() != "sweep") return *key;
  std::vector<std::string> names;
  for (const Key& key : config_keys()) {
    if (key.leaf() == name) parameter.reject(fmt::format("did you mean {}?", key.name));
    names.push_back(key.name);
  }
  const std::optional<std::string> near = nearest(name, names);
  parameter.reject(near && *near != name
                       ? fmt::format("there is no such key; did you mean {}?", *near)
                       : "this is no key to vary; write one such as training.learning_rate");
}

// Checks a value now, so that a slip does not show hours into the sweep. Returns the value as --set
// takes it: a path is then whole, since --set would start it from another folder.
std::string checked(const Config& config, const Key& key, const std::string& name,
                    const Setting& value) {
  if (name != key.name || value.kind == Setting::Kind::null || value.is("") || value.text == "None")
    return yaml_flow(value);
  Config scratch;
  scratch.places[name] = value.where;
  const std::filesystem::path folder = value.where.starts_with("--set ")
                                           ? std::filesystem::current_path()
                                           : std::filesystem::absolute(config.file).parent_path();
  const std::string resolved = key.type.read(value, folder, scratch);
  if (name == "training.model_name") choose_model(scratch, installed_data("models"));
  const Accepts::Kind kind = key.type.accepts.kind;
  const bool may_hold_path =
      (kind == Accepts::Kind::path && !is_url(value.text)) || kind == Accepts::Kind::anything;
  return may_hold_path && value.kind != Setting::Kind::list ? resolved : yaml_flow(value);
}

void read_range(const Config& config, const Setting& parameter, const Key& key,
                Dimension& dimension) {
  parameter.as_map(std::vector<std::string>{"min", "max", "scale"});
  const Setting* low = parameter.find("min");
  const Setting* high = parameter.find("max");
  if (low == nullptr || high == nullptr) parameter.reject_as_not(kForms);
  const Setting* scale = parameter.find("scale");
  dimension.is_logarithmic =
      scale != nullptr && scale->as_choice(std::vector<std::string>{"linear", "log"}) == "log";
  dimension.is_whole = key.type.accepts.kind == Accepts::Kind::whole;
  dimension.low = low->as_real({dimension.is_logarithmic ? 0 : -1e15, 1e15, true});
  dimension.high = high->as_real({dimension.low, 1e15, true});
  for (const Setting* end : {low, high}) checked(config, key, dimension.key, *end);
}

}  // namespace

size_t Dimension::choice_at(double position) const {
  return std::min(static_cast<size_t>(position * static_cast<double>(choices.size())),
                  choices.size() - 1);
}

std::string Dimension::value_at(double position) const {
  if (!choices.empty()) return choices[choice_at(position)];
  const double end = is_whole ? high + 1 : high;
  const double value =
      is_logarithmic ? low * std::pow(end / low, position) : std::lerp(low, end, position);
  if (is_whole) return fmt::format("{:.0f}", std::clamp(std::floor(value), low, high));
  // Four digits of the range, or of the value: more would only clutter the table.
  const double size = is_logarithmic ? 1 : std::max(1.0, std::abs(value) / (high - low));
  const std::string rounded = fmt::format("{:.{}g}", value, 4 + static_cast<int>(std::log10(size)));
  return yaml_real(std::clamp(parse_real(rounded).value_or(value), low, high));
}

std::vector<Dimension> read_space(const Config& config) {
  if (!config.sweep_parameters || config.sweep_parameters->items.empty()) {
    config.reject("sweep.parameters",
                  "say what to vary, such as {training.learning_rate: [0.001, 0.01]}");
  }
  std::vector<Dimension> space;
  for (const Setting& parameter : config.sweep_parameters->items) {
    const Key& key = key_of(parameter);
    Dimension& dimension = space.emplace_back(Dimension{parameter.key});
    if (parameter.kind == Setting::Kind::map) {
      if (config.sweep_method == "grid")
        parameter.reject("a grid needs a list of values; list some, or set sweep.method: tpe");
      read_range(config, parameter, key, dimension);
      continue;
    }
    if (parameter.kind != Setting::Kind::list || parameter.items.empty())
      parameter.reject_as_not(kForms);
    for (const Setting& choice : parameter.items) {
      std::string value = checked(config, key, dimension.key, choice);
      if (std::ranges::count(dimension.choices, value) > 0)
        choice.reject("this value is listed twice");
      dimension.choices.push_back(std::move(value));
    }
  }
  return space;
}

int64_t grid_size(const std::vector<Dimension>& space) {
  int64_t size = 1;
  for (const Dimension& dimension : space)
    size = std::min(size * std::ssize(dimension.choices), int64_t{1} << 40);
  return size;
}

}  // namespace trainhost
