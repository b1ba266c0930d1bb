#pragma once

#include <cstdint>

#include "native/kernels/layout.hpp"

namespace trainhost::cpu::kernels {

// One block: `logits` is a vector a class, and is replaced by `factor` times its gradient.
// Returns the sum of the samples' losses, which is NaN if any logit is not finite.
float cross_entropy(float* logits, Index classes, const int64_t* labels, Index samples,
                    float factor, float smoothing);

// One block of a regression. Each of these replaces `count` outputs by `factor` times their
// gradient, and returns the sum of their losses.
struct Errors {
  float* outputs = nullptr;
  const float* targets = nullptr;
  Index count = 0;
  Index samples = 0;
  float factor = 1;
};

float squared_error(const Errors& errors);
float absolute_error(const Errors& errors);
float huber(const Errors& errors, float delta);
float pinball(const Errors& errors, float level);
// The means are followed by as many values, whose softplus plus `eps` is the variance.
float gaussian_nll(const Errors& errors, float eps);
// The outputs are logits, and the targets from 0 to 1.
float binary_cross_entropy(const Errors& errors, float smoothing);
// The outputs are `count` logits for each class in turn, and a target is a class or else -1.
float step_cross_entropy(const Errors& errors, Index classes, float smoothing);

// The sum of |w| + w * w over `count` floats. Adds `factor` times its gradient.
double penalty(const float* weights, Index count, float factor, float* gradients);

}  // namespace trainhost::cpu::kernels
