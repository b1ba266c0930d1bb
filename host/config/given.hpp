// The keys of a config before they are typed, and ModelZoo's layers of defaults below them.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "config/setting.hpp"

namespace trainhost {

struct Given {
  Setting value;
  std::filesystem::path folder;  // that its relative paths start from
  bool overrides = false;
};

using GivenKeys = std::map<std::string, Given>;  // by "section.key"

// Adds what the feature preset, the data set's name, the model and a target device imply, in that
// order of precedence, for the keys that are not given.
void add_presets(GivenKeys& given);

}  // namespace trainhost
