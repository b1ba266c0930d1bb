// The table in a text file with separators between its cells.
#pragma once

#include <string>
#include <string_view>

#include "config/settings.hpp"
#include "formats/table.hpp"

namespace trainhost {

// `text` comes from decode_text; `name` is for messages.
Table parse_csv(std::string_view text, const std::string& name, const FormatSettings& config);

}  // namespace trainhost
