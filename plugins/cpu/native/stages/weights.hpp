// The weight and the optional bias of a product, and its three uses as a matrix.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <optional>

#include "native/kernels/product.hpp"
#include "native/stages/stage.hpp"

namespace trainhost::cpu {

class Weights {
 public:
  // Of a convolution or a linear layer.
  Weights(Plan& plan, const Wiring& wiring);
  Weights(const Plan& plan, int32_t weight, int32_t bias);

  // While planning a stage whose threads write apart from each other in the weight's gradient.
  void share_gradient(Plan& plan, const Wiring& wiring) {
    shares_gradient_ =
        wiring.weights.empty() && plan.variables.share_gradient(wiring.node.variables.at(0));
  }

  bool are_rounded_together() const { return highest_level_ > 0 && !rounds_alone_; }
  // Of quantized weights: rounds this thread's share, for a later phase. In a plan of one phase,
  // each thread has a copy of them all.
  void round(const Pass& pass) const;

  Index inputs() const { return weight_.fan_in; }
  Index outputs() const { return weight_.outputs; }
  // Between the weights of one input and of the next; an input's outputs are side by side.
  Index stride() const { return weight_.stride; }
  const float* weight(const Pass& pass) const {
    return highest_level_ > 0 ? rounded_.data(rounds_alone_ ? pass.thread : 0)
                              : variables_.values() + weight_.offset;
  }
  const float* bias() const { return bias_ ? variables_.values() + *bias_ : nullptr; }
  float* weight_gradient(const Pass& pass) const {
    return variables_.gradients(shares_gradient_ ? 0 : pass.thread) + weight_.offset;
  }
  float* bias_gradient(const Pass& pass) const {
    return bias_ ? variables_.gradients(pass.thread) + *bias_ : nullptr;
  }
  // The outputs as the columns of a product.
  kernels::Axis output_vectors(const Pass& pass) const {
    return {.count = divide_up(outputs(), pass.lanes), .right = pass.lanes, .out = pass.lanes};
  }

  // The matrices have a row for each input or output, of which `part` are computed: by default,
  // all. With `accumulate`, the result is added to what is there, and the bias is not. All need
  // `reserve`.
  void forward(const Pass& pass, const kernels::Matrix& in, Index columns,
               const kernels::Matrix& out, bool accumulate = false, std::optional<Range> part = {},
               bool rectifies = false) const;
  void backward(const Pass& pass, const kernels::Matrix& gradient, Index columns,
                const kernels::Matrix& out, bool accumulate = false,
                std::optional<Range> part = {}) const;

  // The parameters' gradients are sums over the samples, so the outputs take their place in the
  // lanes. This turns a gradient into [column][sample][stride()], in the scratch that `reserve`
  // fits.
  void reserve(const Plan& plan, Index columns) const;
  const float* by_sample(const Pass& pass, const kernels::Matrix& gradient, Index columns) const;
  // No column has more than `samples`.
  void add_weight_gradient(const Pass& pass, const kernels::Matrix& in, const float* by_sample,
                           Index columns, Index samples, std::optional<Range> part = {}) const;
  void add_bias_gradient(const Pass& pass, const float* by_sample, Index columns) const;
  // All three.
  void add_gradients(const Pass& pass, const kernels::Matrix& in, const kernels::Matrix& gradient,
                     Index columns, Index samples) const {
    const float* turned = by_sample(pass, gradient, columns);
    add_weight_gradient(pass, in, turned, columns, samples);
    add_bias_gradient(pass, turned, columns);
  }

 private:
  // With the outputs in the lanes.
  void forward_few(const Pass& pass, const kernels::Matrix& in, Index columns,
                   const kernels::Matrix& out, Range rows, bool rectifies) const;

  const Variables& variables_;
  Buffer<float> by_sample_;
  Placement weight_;
  std::optional<Index> bias_;
  bool shares_gradient_ = false;
  float highest_level_ = 0;  // unless they are quantized
  bool rounds_alone_ = false;
  Index steps_ = 0;
  Buffer<float> rounded_;
};

}  // namespace trainhost::cpu
