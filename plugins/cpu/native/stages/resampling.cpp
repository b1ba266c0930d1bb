// Upsampling and padding: each output position is a weighted sum of a few inputs.
#include <algorithm>

#include "native/kernels/moves.hpp"
#include "native/stages/row_stage.hpp"

namespace trainhost::cpu {
namespace {

using kernels::Tap;

// One dimension, as PyTorch computes it: in floats, without align_corners.
struct Mapping {
  enum class Kind : uint8_t { nearest, linear, constant, replicate };

  Index taps() const { return kind == Kind::linear ? 2 : 1; }

  Tap tap(Index output, Index which) const {
    const float scale = static_cast<float>(inputs) / static_cast<float>(outputs);
    const auto place = static_cast<float>(output);
    const auto inside = [&](Index input) { return std::clamp<Index>(input, 0, inputs - 1); };
    if (kind == Kind::nearest) return {inside(static_cast<Index>(place * scale)), 1};
    if (kind == Kind::linear) {
      const float source = std::max((scale * (place + 0.5F)) - 0.5F, 0.0F);
      const Index low = inside(static_cast<Index>(source));
      const float beyond = source - static_cast<float>(low);
      return {inside(low + which), which == 0 ? 1 - beyond : beyond};
    }
    const Index input = inside(output - before);
    return {input, kind == Kind::replicate || input == output - before ? 1.0F : 0.0F};
  }

  Kind kind = Kind::replicate;
  Index inputs = 1;
  Index outputs = 1;
  Index before = 0;  // of a padding
};

Mapping mapping_of(const Wiring& wiring, size_t dimension) {
  using enum Mapping::Kind;
  const sdk::Node& node = wiring.node;
  Mapping mapping{replicate, wiring.in_shape()[dimension], wiring.out_shape()[dimension]};
  if (node.op == "upsample") {
    mapping.kind = node.text("mode") == "nearest" ? nearest : linear;
  } else if (dimension + 1 == wiring.in_shape().size()) {
    mapping.kind = node.text("mode") == "constant" ? constant : replicate;
    mapping.before = node.integers("padding")[0];
  }
  return mapping;
}

class Resampling final : public RowStage {
 public:
  Resampling(Plan& plan, const Wiring& wiring)
      : RowStage(plan, wiring, wiring.in_shape().size() > 1 ? wiring.in_shape()[0] : 1),
        down_(wiring.in_shape().size() > 2 ? mapping_of(wiring, 1) : Mapping()),
        across_(mapping_of(wiring, wiring.in_shape().size() - 1)),
        taps_each_(down_.taps() * across_.taps()),
        taps_(plan.arena.reserve<Tap>(Use::workspace, outputs() * taps_each_)) {}

  void initialize() const override {
    for (Index i = 0; i < outputs() * taps_each_; ++i) {
      const Index output = i / taps_each_;
      const Tap line = down_.tap(output / across_.outputs, i % taps_each_ / across_.taps());
      const Tap position = across_.tap(output % across_.outputs, i % across_.taps());
      taps_.data()[i] = {(line.input * across_.inputs) + position.input,
                         line.weight * position.weight};
    }
  }

 private:
  Index outputs() const { return down_.outputs * across_.outputs; }

  kernels::Resampling shape(const Slab& in) const {
    return {taps_.data(), taps_each_, in.rows.size(), down_.inputs * across_.inputs, outputs()};
  }

  void compute(const Pass& pass, const Slab& in, float* out) const override {
    kernels::resample(shape(in), read(pass, in), out);
  }

  void reverse(const Pass& pass, const Slab& in, float* gradient) const override {
    if (!in_.needs_gradient(pass)) return;
    float* result = gradient_room(pass, in);
    kernels::resample_backward(shape(in), gradient, result);
    write_gradient(pass, in, result);
  }

  Mapping down_;
  Mapping across_;
  Index taps_each_;
  Buffer<Tap> taps_;
};

}  // namespace

std::unique_ptr<Stage> make_resampling(Plan& plan, const Wiring& wiring) {
  return std::make_unique<Resampling>(plan, wiring);
}

}  // namespace trainhost::cpu
