// Copies, activation functions, sums and position embeddings.
#include <map>
#include <optional>

#include "native/kernels/functions.hpp"
#include "native/kernels/moves.hpp"
#include "native/stages/slab_stage.hpp"

namespace trainhost::cpu {
namespace {

class Function final : public SlabStage {
 public:
  Function(const Plan& plan, const Wiring& wiring, std::optional<kernels::Function> function)
      : SlabStage(plan, wiring), function_(function) {}

 private:
  void compute(const Pass& pass, const Region& in, float* out) const override {
    read(pass, in, out);
    if (function_) kernels::apply(*function_, elements(in), out);
  }

  void reverse(const Pass& pass, const Region& in, float* gradient) const override {
    if (function_) kernels::apply_slope(*function_, elements(in), read(pass, in), gradient);
    write_gradient(pass, in, gradient);
  }

  std::optional<kernels::Function> function_;
};

class Sum final : public SlabStage {
 public:
  Sum(const Plan& plan, const Wiring& wiring)
      : SlabStage(plan, wiring),
        other_(wiring.inputs.at(1)),
        sign_(wiring.node.op == "add" ? 1 : -1) {}

 private:
  void compute(const Pass& pass, const Region& in, float* out) const override {
    read(pass, in, out);
    float* other = scratch_.input.data(pass.thread);
    other_->read(pass, in, other_->packed(other));
    kernels::copy_matrix({other, 0, pass.lanes}, 1, elements(in), {out, 0, pass.lanes}, sign_,
                         true);
  }

  void reverse(const Pass& pass, const Region& in, float* gradient) const override {
    write_gradient(pass, in, gradient);
    if (!other_->needs_gradient(pass)) return;
    const kernels::Matrix row{gradient, 0, pass.lanes};
    if (sign_ < 0) kernels::copy_matrix(row, 1, elements(in), row, sign_);
    other_.write_gradient(pass, in, other_->packed(gradient));
  }

  Operand other_;
  float sign_;
};

// Its channels are the positions. Like any weight, its own is kept transposed.
class PositionEmbedding final : public SlabStage {
 public:
  PositionEmbedding(const Plan& plan, const Wiring& wiring)
      : SlabStage(plan, wiring),
        variables_(plan.variables),
        weight_(variables_.placement(wiring.node.variables.at(0))) {}

 private:
  Index offset(const Region& in, Index feature) const {
    return weight_.offset + (feature * weight_.stride) + in.channels.first;
  }

  void compute(const Pass& pass, const Region& in, float* out) const override {
    read(pass, in, out);
    for (Index feature = 0; feature < weight_.fan_in; ++feature) {
      kernels::add_to_lanes(variables_.values() + offset(in, feature), in.channels.size(),
                            weight_.fan_in * pass.lanes, out + (feature * pass.lanes));
    }
  }

  void reverse(const Pass& pass, const Region& in, float* gradient) const override {
    for (Index feature = 0; feature < weight_.fan_in; ++feature) {
      kernels::add_lane_sums(gradient + (feature * pass.lanes), in.channels.size(),
                             weight_.fan_in * pass.lanes,
                             variables_.gradients(pass.thread) + offset(in, feature));
    }
    write_gradient(pass, in, gradient);
  }

  const Variables& variables_;
  Placement weight_;
};

}  // namespace

std::unique_ptr<Stage> make_copy(Plan& plan, const Wiring& wiring) {
  return std::make_unique<Function>(plan, wiring, std::nullopt);
}

std::unique_ptr<Stage> make_function(Plan& plan, const Wiring& wiring) {
  using enum kernels::Function::Kind;
  static const std::map<std::string_view, kernels::Function::Kind> kinds{
      {"elu", elu},     {"gelu", gelu},       {"hardswish", hardswish}, {"leaky_relu", leaky_relu},
      {"relu6", relu6}, {"sigmoid", sigmoid}, {"silu", silu},           {"softplus", softplus},
      {"tanh", tanh}};
  const sdk::Node& node = wiring.node;
  kernels::Function function{kinds.at(node.op)};
  if (function.kind == elu) function.parameter = static_cast<float>(node.real("alpha"));
  if (function.kind == leaky_relu)
    function.parameter = static_cast<float>(node.real("negative_slope"));
  return std::make_unique<Function>(plan, wiring, function);
}

std::unique_ptr<Stage> make_sum(Plan& plan, const Wiring& wiring) {
  return std::make_unique<Sum>(plan, wiring);
}

std::unique_ptr<Stage> make_position_embedding(Plan& plan, const Wiring& wiring) {
  return std::make_unique<PositionEmbedding>(plan, wiring);
}

}  // namespace trainhost::cpu
