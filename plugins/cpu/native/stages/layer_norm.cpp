#include <algorithm>
#include <limits>

#include "native/kernels/moves.hpp"
#include "native/kernels/normalize.hpp"
#include "native/stages/row_stage.hpp"

namespace trainhost::cpu {
namespace {

class LayerNorm final : public RowStage {
 public:
  LayerNorm(const Plan& plan, const Wiring& wiring)
      : RowStage(plan, wiring, wiring.out.elements() / wiring.in_shape().back()),
        variables_(plan.variables),
        size_(wiring.in_shape().back()),
        weight_(variables_.placement(wiring.node.variables.at(0)).offset),
        bias_(variables_.placement(wiring.node.variables.at(1)).offset),
        eps_(std::max(static_cast<float>(wiring.node.real("eps")),
                      std::numeric_limits<float>::min())) {
    scratch_.work.fit(2 * size_ * plan.lanes);
  }

  void backward(const Pass& pass) const override {
    float* sums = scratch_.work.data(pass.thread);
    std::fill_n(sums, 2 * size_ * pass.lanes, 0.0F);
    RowStage::backward(pass);
    float* gradients = variables_.gradients(pass.thread);
    kernels::add_lane_sums(sums, size_, pass.lanes, gradients + weight_);
    kernels::add_lane_sums(sums + (size_ * pass.lanes), size_, pass.lanes, gradients + bias_);
  }

 private:
  kernels::LayerNorm norm() const {
    return {size_, eps_, variables_.values() + weight_, variables_.values() + bias_};
  }

  void compute(const Pass& pass, const Slab& in, float* out) const override {
    in_.read(pass, input_of(in), {out});
    kernels::layer_norm(norm(), in.rows.size(), out);
  }

  void reverse(const Pass& pass, const Slab& in, float* gradient) const override {
    kernels::layer_norm_backward(norm(), in.rows.size(), read(pass, in), gradient,
                                 scratch_.work.data(pass.thread));
    write_gradient(pass, in, gradient);
  }

  const Variables& variables_;
  Index size_;
  Index weight_;
  Index bias_;
  float eps_;
};

}  // namespace

std::unique_ptr<Stage> make_layer_norm(Plan& plan, const Wiring& wiring) {
  return std::make_unique<LayerNorm>(plan, wiring);
}

}  // namespace trainhost::cpu
