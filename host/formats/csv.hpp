// One series from one CSV file: a row a time step, and a column a channel.
#pragma once

#include <string>
#include <string_view>

#include "config/config.hpp"
#include "formats/series.hpp"

namespace trainhost {

// `text` comes from decode_text; `name` is for messages. With `has_label`, a column holds each
// row's class.
Series parse_csv(std::string_view text, const std::string& name, const Config& config,
                 bool has_label = false);

}  // namespace trainhost
