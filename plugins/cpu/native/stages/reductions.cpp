// Sums, means, maxima and softmax along some dimensions. The rows are the dimensions before them.
#include <trainhost/sdk/primitives.hpp>

#include <algorithm>
#include <limits>

#include "native/kernels/functions.hpp"
#include "native/kernels/moves.hpp"
#include "native/kernels/normalize.hpp"
#include "native/kernels/views.hpp"
#include "native/stages/row_stage.hpp"

namespace trainhost::cpu {
namespace {

class Reduction final : public RowStage {
 public:
  Reduction(const Plan& plan, const Wiring& wiring)
      : RowStage(plan, wiring,
                 sdk::around_dim(wiring.in_shape(), wiring.node.integers("dims")[0]).outer),
        view_(wiring.in_shape(), sdk::broadcast_strides(wiring.out_shape(), wiring.in_shape())),
        is_maximum_(wiring.node.op == "amax") {
    if (wiring.node.op == "mean")
      factor_ = static_cast<float>(out_.elements()) / static_cast<float>(in_.elements());
    if (is_maximum_) scratch_.work.fit(input_of({0, {0, tile()}}).count * plan.lanes);
  }

  bool reads_output() const override { return is_maximum_; }

 private:
  void scale(const Pass& pass, Index count, float* values) const {
    const kernels::Matrix row{values, 0, pass.lanes};
    if (factor_ != 1) kernels::copy_matrix(row, 1, count, row, factor_);
  }

  void compute(const Pass& pass, const Slab& slab, float* out) const override {
    const Index results = output_of(slab).count;
    std::fill_n(out, results * pass.lanes,
                is_maximum_ ? -std::numeric_limits<float>::infinity() : 0);
    kernels::fold(is_maximum_ ? kernels::Fold::maximum : kernels::Fold::add, view_, 0,
                  input_of(slab).count, read(pass, slab), out);
    scale(pass, results, out);
  }

  void reverse(const Pass& pass, const Slab& slab, float* gradient) const override {
    using enum kernels::Function;
    if (!in_.needs_gradient(pass)) return;
    const Index count = input_of(slab).count;
    const Index results = output_of(slab).count;
    float* result = gradient_room(pass, slab);
    float* is_highest = scratch_.work.data(pass.thread);
    if (is_maximum_) {  // equal maxima share the gradient
      kernels::expand(view_, 0, count, out_.raw(output_of(slab)).data, is_highest);
      kernels::apply({equal, count, {read(pass, slab), is_highest}}, is_highest);
      std::fill_n(result, results * pass.lanes, 0.0F);
      kernels::fold(kernels::Fold::add, view_, 0, count, is_highest, result);
      kernels::apply({divide, results, {gradient, result}}, gradient);
    }
    scale(pass, results, gradient);
    kernels::expand(view_, 0, count, gradient, result);
    if (is_maximum_) kernels::apply({multiply, count, {result, is_highest}}, result);
    write_gradient(pass, slab, result);
  }

  kernels::View view_;  // from the input's elements to the output's
  bool is_maximum_;
  float factor_ = 1;
};

class Softmax final : public RowStage {
 public:
  Softmax(const Plan& plan, const Wiring& wiring, sdk::AroundDim around)
      : RowStage(plan, wiring, around.outer), shape_{around.size, around.inner * plan.lanes} {}

  bool reads_output() const override { return true; }

 private:
  // Calls body(its first float) for each softmax.
  template <class Body>
  void for_each(const Pass& pass, const Slab& slab, const Body& body) const {
    for (Index row = 0; row < slab.rows.size(); ++row) {
      for (Index i = 0; i < shape_.step; i += pass.lanes)
        body((row * shape_.size * shape_.step) + i);
    }
  }

  void compute(const Pass& pass, const Slab& slab, float* out) const override {
    const float* in = read(pass, slab);
    for_each(pass, slab, [&](Index at) { kernels::softmax(shape_, in + at, out + at); });
  }

  void reverse(const Pass& pass, const Slab& slab, float* gradient) const override {
    const float* out = out_.raw(output_of(slab)).data;
    for_each(pass, slab, [&](Index at) {
      kernels::softmax_backward(shape_, out + at, out + at, gradient + at);
    });
    write_gradient(pass, slab, gradient);
  }

  kernels::Softmax shape_;
};

}  // namespace

std::unique_ptr<Stage> make_reduction(Plan& plan, const Wiring& wiring) {
  return std::make_unique<Reduction>(plan, wiring);
}

std::unique_ptr<Stage> make_softmax(Plan& plan, const Wiring& wiring) {
  return std::make_unique<Softmax>(plan, wiring,
                                   sdk::around_dim(wiring.in_shape(), wiring.node.integer("dim")));
}

}  // namespace trainhost::cpu
