// Loading a config, and comparing two.
#pragma once

#include <span>

#include "config/settings.hpp"

namespace trainhost {

// `overrides` are "section.key=VALUE". Relative paths are taken from the file's folder, and those
// in overrides from the working directory. Warns once of all that is unused.
Config load_config(const std::filesystem::path& file, std::span<const std::string> overrides);
// The same for YAML that is in no file, whose relative paths start from the working directory.
// `usual_model` is the model of a config that names none.
Config parse_config(const std::string& yaml, std::span<const std::string> overrides,
                    const std::string& usual_model = "");

// For `inspect`: `file` is a config that need not name a model, or else the data itself.
Config load_data_config(const std::filesystem::path& file, std::span<const std::string> overrides);

// `name` is for messages.
ConfigValues config_values(const std::string& resolved, const std::string& name);

struct KeyChange {
  std::string key;
  std::string before;  // "unset" where there is no value
  std::string after;
};

// Leaves out the keys that trainhost has gained since `before` was written.
std::vector<KeyChange> changed_keys(const ConfigValues& before, const ConfigValues& after);

}  // namespace trainhost
