#pragma once

#include <trainhost/sdk/program.hpp>

#include <optional>

#include "native/activation.hpp"
#include "native/kernels/product.hpp"
#include "native/plan.hpp"

namespace trainhost::cpu {

// The weight and the optional bias of a convolution or a linear layer.
class Weights {
 public:
  Weights(Plan& plan, const sdk::Node& node)
      : variables_(plan.variables),
        weight_(variables_.placement(node.variables.at(0))),
        highest_level_(static_cast<float>(sdk::highest_weight_level(node))),
        steps_(variables_.placement(node.variables.back()).offset),
        rounded_(plan.arena.reserve<float>(
            Use::workspace, highest_level_ > 0 ? weight_.fan_in * weight_.stride : 0)) {
    if (node.integer("bias") != 0) bias_ = variables_.placement(node.variables.at(1)).offset;
  }

  // Of quantized weights: rounds this thread's share. A barrier must follow.
  void round(const Pass& pass) const {
    if (highest_level_ == 0) return;
    const Range rows = pass.share(weight_.fan_in);
    const Index start = rows.first * stride();
    kernels::round_weights(variables_.values() + weight_.offset + start,
                           variables_.values() + steps_, rows.size(), stride(), highest_level_,
                           rounded_.data() + start);
  }

  // Between the weights of one input and of the next; an input's outputs are side by side.
  Index stride() const { return weight_.stride; }
  const float* weight() const {
    return highest_level_ > 0 ? rounded_.data() : variables_.values() + weight_.offset;
  }
  const float* bias() const { return bias_ ? variables_.values() + *bias_ : nullptr; }

  float* weight_gradient(const Pass& pass) const {
    return variables_.gradients(pass.thread) + weight_.offset;
  }
  // Null where there is nothing to add to it.
  float* bias_gradient(const Pass& pass, const Activation& out) const {
    return bias_ && !out.cancels_bias(pass) ? variables_.gradients(pass.thread) + *bias_ : nullptr;
  }

  // Adds up `count` rows of outputs, stride() apart, into the bias's gradient.
  void add_bias_gradient(const Pass& pass, const Activation& out, const float* rows,
                         Index count) const {
    static constexpr float kOne = 1;
    float* gradient = bias_gradient(pass, out);
    if (gradient == nullptr) return;
    kernels::multiply({.left = &kOne,
                       .right = rows,
                       .out = gradient,
                       .columns = output_vectors(pass),
                       .inner = {.count = count, .right = stride()},
                       .accumulate = true});
  }

  // The outputs as the columns of a product.
  kernels::Axis output_vectors(const Pass& pass) const {
    return {
        .count = divide_up(weight_.outputs, pass.lanes), .right = pass.lanes, .out = pass.lanes};
  }

 private:
  const Variables& variables_;
  Placement weight_;
  float highest_level_;  // 0 if they are not quantized
  Index steps_;
  Buffer<float> rounded_;
  std::optional<Index> bias_;
};

}  // namespace trainhost::cpu
