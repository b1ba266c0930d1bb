// Runs a case beside PyTorch's values, in an order that narrows a fault down to few layers.
#pragma once

#include "commands/conformance/exercise.hpp"

namespace trainhost::conformance {

// Throws a Violation that names the batch's size, the tensor, and the ops and shapes to look at.
// `exercise` is fresh, and was made from the other three.
void compare_with_pytorch(const Device& device, const Case& model,
                          const sdk::CompileOptions& options, Exercise& exercise);

}  // namespace trainhost::conformance
