// The losses. Each turns the outputs into their gradients, in place.
#pragma once

#include "fused/phases/activation.hpp"

namespace trainhost::cuda::fused {

// One member's outputs for one sample.
struct Outputs {
  float* floats;
  const Matrix& matrix;
  int sample;
  int first;

  TH_KERNEL float& operator[](int output) const {
    return floats[float_place(matrix, sample, first + output)];
  }
};

TH_KERNEL float cross_entropy(const Loss& loss, const Outputs& y, int label, float factor) {
  const int classes = loss.outputs;
  const float smoothing = loss.coefficient;
  float top = y[0];
  TH_UNROLL(1)
  for (int i = 1; i < classes; ++i) top = fmaxf(top, y[i]);
  float exponentials = 0;
  float logits = 0;
  TH_UNROLL(1)
  for (int i = 0; i < classes; ++i) {
    exponentials += expf(y[i] - top);
    logits += y[i] - top;
  }
  const float spread = smoothing / static_cast<float>(classes);
  float value = logf(exponentials) - ((1 - smoothing) * (y[label] - top));
  if (smoothing > 0) value -= spread * logits;
  TH_UNROLL(1)
  for (int i = 0; i < classes; ++i)
    y[i] = factor * ((expf(y[i] - top) / exponentials) - spread - (i == label ? 1 - smoothing : 0));
  return value;
}

TH_KERNEL float sign_of(float x) {
  return x > 0 ? 1.0F : (x < 0 ? -1.0F : 0.0F);
}

// The loss of one element of the target. `stride` is the number of those.
TH_KERNEL float real_loss(const Loss& loss, const Outputs& y, int stride, float target,
                          const float* levels, float factor) {
  const float error = y[0] - target;
  if (loss.kind == Loss::Kind::quantile) {
    const float share = 1 / static_cast<float>(loss.copies);
    float value = 0;
    TH_UNROLL(1)
    for (int i = 0; i < loss.copies; ++i) {
      const float excess = target - y[i * stride];
      const float slope = levels[i] - (excess < 0 ? 1.0F : 0.0F);
      value += slope * excess;
      y[i * stride] = -factor * share * slope;
    }
    return value * share;
  }
  if (loss.kind == Loss::Kind::gaussian_nll) {
    const float variance = softplus(y[stride]) + loss.coefficient;
    const float surprise = error * error / variance;
    y[0] = factor * error / variance;
    y[stride] = factor * logistic(y[stride]) * (1 - surprise) / (2 * variance);
    return (surprise + logf(variance)) / 2;
  }
  if (loss.kind == Loss::Kind::mse) {
    y[0] = factor * 2 * error;
    return error * error;
  }
  if (loss.kind == Loss::Kind::mae) {
    y[0] = factor * sign_of(error);
    return fabsf(error);
  }
  const float within = fminf(fabsf(error), loss.coefficient);
  y[0] = factor * sign_of(error) * within;
  return within * (fabsf(error) - (within / 2));
}

// A sample's parts share out the elements of its target, for each member.
template <class Block>
TH_KERNEL void run_loss(Block& block) {
  const Layout& layout = block.layout();
  const Loss& loss = layout.loss;
  const int elements = layout.target_floats;
  const float share = 1 / static_cast<float>(elements);
  block.template reduce<Sum>(
      block.samples_of(block.index), loss.log_parts,
      [&](int sample, int first) {
        const float factor = block.step().loss_factor * share;
        Quads<1> sum{};
        TH_UNROLL(1)
        for (int i = first; i < loss.members * elements; i += 1 << loss.log_parts) {
          const int member = layout.by_target_floats(i);
          const int element = i - (member * elements);
          const float target =
              block.template at<float>(loss.targets)[(sample * elements) + element];
          const Outputs y{block.template at<float>(layout.output.values), layout.output, sample,
                          (member * loss.outputs) + element};
          sum[0][0] += loss.kind == Loss::Kind::cross_entropy
                           ? cross_entropy(loss, y, static_cast<int>(target), factor)
                           : real_loss(loss, y, elements, target,
                                       block.template in_model<float>(loss.levels), factor);
        }
        return sum;
      },
      [&](int sample, const Quads<1>& sum) {
        block.template at<float>(loss.losses)[sample] = sum[0][0] * share;
      });
}

}  // namespace trainhost::cuda::fused
