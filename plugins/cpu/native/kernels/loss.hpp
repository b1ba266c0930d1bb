#pragma once

#include <cstdint>

#include "native/kernels/layout.hpp"

namespace trainhost::cpu::kernels {

// One block: `logits` is a vector a class, and is replaced by `factor` times its gradient.
// Returns the sum of the samples' losses, which is NaN if any logit is not finite.
float cross_entropy(float* logits, Index classes, const int64_t* labels, Index samples,
                    float factor, float smoothing);

}  // namespace trainhost::cpu::kernels
