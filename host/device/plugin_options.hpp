// The options that a plugin declares, and the config's values for them.
#pragma once

#include <string>
#include <vector>

#include "config/settings.hpp"
#include "device/library.hpp"

namespace trainhost {

struct OptionValue {
  std::string name;
  int64_t integer = 0;
  double real = 0;
  std::string text{};
};

// Reads the section that has the plugin's name, and no other. Rejects a key that the plugin does
// not declare, and a value that it does not allow.
std::vector<OptionValue> read_options(const Plugin& plugin, const PluginSections& sections);

// The plugin's options, as `--help` shows them.
std::string options_help(const Plugin& plugin);

}  // namespace trainhost
