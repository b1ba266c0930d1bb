// The keys of a config before they are typed, and ModelZoo's layers of defaults below them.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "config/setting.hpp"

namespace trainhost {

// How the place of a key that was given with --set starts.
inline constexpr const char* kTyped = "--set ";

struct Given {
  Setting value;
  std::filesystem::path folder;  // that its relative paths start from
  bool overrides = false;
};

using GivenKeys = std::map<std::string, Given>;  // by "section.key"

// Adds what the feature preset, the task and the model imply, for the keys that are not given. With
// a target device, the model, the data set's name and ModelZoo's defaults follow, in that order.
void add_presets(GivenKeys& given);

}  // namespace trainhost
