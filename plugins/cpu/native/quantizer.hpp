// A fake_quantize node: its step, and the moving average of its input's largest magnitude. That is
// taken as the input is read, so it leaves out positions that a convolution or its pool skips.
#pragma once

#include <trainhost/sdk/quantization.hpp>

#include <algorithm>
#include <cmath>

#include "native/kernels/pointwise.hpp"
#include "native/plan.hpp"

namespace trainhost::cpu {

class Quantizer {
 public:
  Quantizer(Plan& plan, const sdk::Node& node)
      : variables_(plan.variables),
        levels_(sdk::activation_levels(node)),
        momentum_(static_cast<float>(node.real("momentum"))),
        step_(variables_.placement(node.variables.at(0)).offset),
        range_(variables_.placement(node.variables.at(1)).offset),
        peaks_(plan.arena.reserve<float>(Use::workspace, plan.lanes, plan.threads)) {}

  kernels::Grid grid(const Pass& pass) const {
    return {variables_.values()[step_], static_cast<float>(levels_.low),
            static_cast<float>(levels_.high),
            pass.step != nullptr ? peaks_.data(pass.thread) : nullptr};
  }

  // By one thread, once all have finished a training pass.
  void move_range(const Pass& pass) const {
    float peak = 0;
    for (Index thread = 0; thread < pass.threads; ++thread) {
      peak =
          std::max(peak, *std::max_element(peaks_.data(thread), peaks_.data(thread) + pass.lanes));
      std::fill_n(peaks_.data(thread), pass.lanes, 0.0F);
    }
    float& range = variables_.values()[range_];
    range = range == 0 ? peak : std::lerp(range, peak, momentum_);
  }

 private:
  const Variables& variables_;
  sdk::Levels levels_;
  float momentum_;
  Index step_;
  Index range_;
  Buffer<float> peaks_;  // a vector a thread
};

}  // namespace trainhost::cpu
