// Sizes that follow from other sizes: `($input_length + 1) / 2`.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "config/setting.hpp"

namespace trainhost {

using Sizes = std::map<std::string, int64_t>;

// Replaces each value that has a `$` in it with the whole number that it comes to. It may use
// + - * and brackets, and / which rounds down. Nested layers are left for their own turn.
void evaluate_sizes(Setting& layer, const Sizes& sizes);

// Where the name that starts after the `$` at `dollar` ends.
size_t end_of_name(const std::string& text, size_t dollar);

}  // namespace trainhost
