#include "device/plugin_options.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "config/yaml.hpp"

namespace trainhost {
namespace {

// A config's numbers are read as doubles, which hold every whole number up to this.
constexpr double kLargestWhole = 0x1p53;

std::vector<ThOption> declared_options(const Plugin& plugin) {
  if (plugin.options.set_options == nullptr) return {};
  std::vector<ThOption> options = sdk::elements_of<ThOption>(plugin.options.options);
  // A type that a later SDK has added keeps its default here.
  std::erase_if(options, [](const ThOption& option) {
    return option.type < TH_OPTION_SWITCH || option.type > TH_OPTION_CHOICE;
  });
  return options;
}

bool has_range(const ThOption& option) {
  return option.least != 0 || option.most != 0;
}

Bounds bounds_of(const ThOption& option) {
  const double limit = option.type == TH_OPTION_INTEGER ? kLargestWhole : 1e300;
  if (!has_range(option)) return {-limit, limit};
  return {std::clamp(option.least, -limit, limit), std::clamp(option.most, -limit, limit)};
}

std::vector<std::string> choices_of(const ThOption& option) {
  return words_of(sdk::text_of(option.choices));
}

OptionValue read_option(const ThOption& option, const Setting& given) {
  OptionValue value{given.key};
  const Bounds bounds = bounds_of(option);
  switch (option.type) {
    case TH_OPTION_SWITCH:
      value.integer = given.as_switch() ? 1 : 0;
      break;
    case TH_OPTION_INTEGER:
      value.integer =
          given.as_integer(static_cast<int64_t>(bounds.low), static_cast<int64_t>(bounds.high));
      break;
    case TH_OPTION_REAL:
      value.real = given.as_real(bounds);
      break;
    case TH_OPTION_CHOICE:
      value.text = given.as_choice(choices_of(option));
      break;
    default:
      value.text = given.as_text();
  }
  return value;
}

// "a whole number from 1 to 64 (default: 16)"
std::string describe_values(const ThOption& option) {
  const Bounds bounds = bounds_of(option);
  const std::string range =
      has_range(option) ? fmt::format(" from {} to {}", bounds.low, bounds.high) : "";
  const std::string_view text = sdk::text_of(option.default_text);
  switch (option.type) {
    case TH_OPTION_SWITCH:
      return fmt::format("true or false (default: {})", option.default_integer != 0);
    case TH_OPTION_INTEGER:
      return fmt::format("a whole number{} (default: {})", range, option.default_integer);
    case TH_OPTION_REAL:
      return fmt::format("a number{} (default: {})", range, option.default_real);
    case TH_OPTION_CHOICE:
      return fmt::format("one of {} (default: {})", fmt::join(choices_of(option), ", "), text);
    default:
      return fmt::format("text (default: {})", yaml_text(text));
  }
}

}  // namespace

std::vector<OptionValue> read_options(const Plugin& plugin, const PluginSections& sections) {
  if (!sections.contains(plugin.name)) return {};
  const Setting& section = sections.at(plugin.name);
  const std::vector<ThOption> options = declared_options(plugin);
  if (options.empty()) {
    section.items.front().reject(
        fmt::format("{} has no options; remove this key", plugin.path.string()));
  }
  std::vector<std::string> names(options.size());
  for (size_t i = 0; i < names.size(); ++i) names[i] = sdk::text_of(options[i].name);
  std::vector<OptionValue> values;
  for (const Setting& given : section.as_map(names)) {
    const ThOption& option = options[std::ranges::find(names, given.key) - names.begin()];
    // As with any key, Python's None asks for the default unless it is a choice.
    if (given.text != "None" || std::ranges::count(choices_of(option), "none") > 0)
      values.push_back(read_option(option, given));
  }
  return values;
}

std::string options_help(const Plugin& plugin) {
  const std::vector<ThOption> options = declared_options(plugin);
  if (options.empty()) return fmt::format("The {} plugin has no options of its own.", plugin.name);
  std::string text = fmt::format("Options of the {} plugin, for the config or --set:", plugin.name);
  for (const ThOption& option : options) {
    text +=
        fmt::format("\n  {}.{}.{}: {}\n      {}", kPluginSection, plugin.name,
                    sdk::text_of(option.name), describe_values(option), sdk::text_of(option.help));
  }
  return text;
}

}  // namespace trainhost
