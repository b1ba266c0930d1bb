// Checks the attributes with which an op is called. They may come from a model file.
#pragma once

#include <span>

#include "model/ops.hpp"

namespace trainhost {

// Throws TraceError for one that is unknown, of another type or out of bounds. Adds the defaults,
// gives a spatial one `window` numbers unless that is 0, and counts dimensions from the start of an
// input of this `rank`.
void check_attributes(std::span<const Argument> arguments, size_t window, size_t rank,
                      sdk::Attributes& attributes);

// A start may count from the end, and the length is by default all that is left.
void complete_slice(const sdk::Shape& input, sdk::Attributes& attributes);

}  // namespace trainhost
