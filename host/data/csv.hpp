// One series from one CSV file: a row a time step, and a column a channel.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.hpp"

namespace trainhost {

struct Series {
  int64_t channels = 0;
  int64_t length = 0;
  std::vector<float> values;       // [channel][length]
  std::vector<std::string> names;  // empty without a header
  std::vector<std::string> notes;  // what was left out, or looks wrong
};

// `text` comes from decode_text; `name` is for messages.
Series parse_csv(std::string_view text, const std::string& name, const Config& config);

}  // namespace trainhost
