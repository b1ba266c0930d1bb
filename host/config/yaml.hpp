// Between YAML text and Settings.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "config/setting.hpp"

namespace trainhost {

// All reject bad syntax, a duplicate key, a second document, and input past the limits in
// docs/configuration.md.
Setting read_yaml_file(const std::filesystem::path& path);
// Places are "NAME:LINE".
Setting parse_yaml(const std::string& text, const std::string& name);
// One key's value from elsewhere than a file: its place is just `where`.
Setting parse_yaml_value(const std::string& text, const std::string& where,
                         const std::string& path);

// Each of these writes one line, which reads back the same here and by PyYAML.
std::string yaml_text(std::string_view text);
std::string yaml_real(double value);
std::string yaml_flow(const Setting& setting);

}  // namespace trainhost
