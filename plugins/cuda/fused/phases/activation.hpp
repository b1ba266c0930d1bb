// The activation functions, as PyTorch has them. A NaN stays a NaN.
#pragma once

#include "fused/phases/block.hpp"

namespace trainhost::cuda::fused {

TH_KERNEL float logistic(float x) {
  return 1 / (1 + expf(-x));
}

TH_KERNEL float softplus(float x) {
  return x > 20 ? x : log1pf(expf(x));
}

struct ValueAndSlope {
  float value;
  float slope;
};

TH_KERNEL ValueAndSlope evaluate(Activation activation, float x) {
  constexpr float kInverseRootTwo = 0.70710678F;
  constexpr float kNormalPeak = 0.39894228F;
  const float a = activation.coefficient;
  switch (activation.function) {
    case Function::relu6:
      return {x < 0 ? 0 : (x > 6 ? 6 : x), x > 0 && x < 6 ? 1.0F : 0.0F};
    case Function::leaky_relu:
      return {x > 0 ? x : a * x, x > 0 ? 1 : a};
    case Function::elu:
      return x > 0 ? ValueAndSlope{x, 1} : ValueAndSlope{a * expm1f(x), a * expf(x)};
    case Function::gelu: {
      const float below = (1 + erff(x * kInverseRootTwo)) / 2;
      return {x * below, below + (x * kNormalPeak * expf(-x * x / 2))};
    }
    case Function::silu: {
      const float gate = logistic(x);
      return {x * gate, gate * (1 + (x * (1 - gate)))};
    }
    case Function::hardswish:
      if (x <= -3) return {0, 0};
      return x < 3 ? ValueAndSlope{x * (x + 3) / 6, (x / 3) + 0.5F} : ValueAndSlope{x, 1};
    case Function::softplus:
      return {softplus(x), logistic(x)};
    case Function::tanh: {
      const float y = tanhf(x);
      return {y, 1 - (y * y)};
    }
    case Function::sigmoid: {
      const float y = logistic(x);
      return {y, y * (1 - y)};
    }
    default:
      return {x, 1};
  }
}

// Applies `function` to the lanes in a loop, which keeps rare functions' code short. The lanes move
// along, since an index that varies would put the quad in slow memory.
template <class Rare>
TH_KERNEL Quad lane_after_lane(Quad x, const Rare& function) {
  TH_UNROLL(1)
  for (int j = 0; j < 4; ++j) x = {{x[1], x[2], x[3], function(j, x[0])}};
  return x;
}

// `channels` counts from the quad's first. The lanes past them stay 0.
TH_KERNEL Quad activate(Activation activation, Quad x, int channels) {
  if (activation.function == Function::identity) return x;
  if (activation.function == Function::relu)
    return by_lane([&](int j) { return x[j] < 0 ? 0 : x[j]; });
  return lane_after_lane(
      x, [&](int j, float lane) { return j < channels ? evaluate(activation, lane).value : 0; });
}

TH_KERNEL Quad gradient_before(Activation activation, Quad x, Quad gradient) {
  if (activation.function == Function::identity) return gradient;
  if (activation.function == Function::relu)
    return by_lane([&](int j) { return x[j] <= 0 ? 0 : gradient[j]; });
  return gradient * lane_after_lane(
                        x, [&](int /*j*/, float lane) { return evaluate(activation, lane).slope; });
}

template <class Block>
TH_KERNEL void activation_forward(Block& block, const Stage& stage) {
  block.each(block.quads(stage.in), [&](int item) {
    block.at(stage.out.values)[item] =
        activate(stage.activation, block.at(stage.in.values)[item],
                 stage.in.channels - (4 * Cell(stage.in, item).quad));
  });
}

template <class Block>
TH_KERNEL void activation_backward(Block& block, const Stage& stage) {
  block.each(block.quads(stage.in), [&](int item) {
    store(block.at(stage.in.gradients)[item],
          gradient_before(stage.activation, block.at(stage.in.values)[item],
                          block.at(stage.out.gradients)[item]),
          stage.adds_to_gradient);
  });
}

}  // namespace trainhost::cuda::fused
