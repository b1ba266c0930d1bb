// Pooling, over windows or whole channels.
#include "native/kernels/pooling.hpp"

#include <limits>

#include "native/stages/row_stage.hpp"
#include "native/stages/window.hpp"

namespace trainhost::cpu {
namespace {

using Kind = kernels::Pool::Kind;

Range padded(const Sweep& sweep) {
  return {-sweep.padding, sweep.inputs + sweep.padding};
}

class Pooling final : public RowStage {
 public:
  Pooling(const Plan& plan, const Wiring& wiring)
      : RowStage(plan, wiring, wiring.in_shape()[0]), window_(wiring) {
    if (wiring.node.op.starts_with("max")) kind_ = Kind::maximum;
    if (wiring.node.op == "global_max_pool") kind_ = Kind::shared_maximum;
    const Index size =
        tile() * padded(window_.down).size() * padded(window_.across).size() * plan.lanes;
    scratch_.input.fit(size);
    scratch_.input_gradient.fit(size);
  }

 private:
  void compute(const Pass& pass, const Slab& in, float* out) const override {
    kernels::pool(shape(in), read_padded(pass, in), out);
  }

  void reverse(const Pass& pass, const Slab& in, float* gradient) const override {
    if (!in_.needs_gradient(pass)) return;
    const kernels::Rows result = rows(pass, scratch_.input_gradient);
    kernels::unpool(shape(in), kind_ == Kind::average ? nullptr : read_padded(pass, in), gradient,
                    result.data);
    in_.write_region(pass, with_padding(in), result);
  }

  kernels::Pool shape(const Slab& in) const {
    const auto slide = [](const Sweep& sweep) {
      return kernels::Slide{sweep.taps, sweep.stride, padded(sweep).size(), sweep.outputs};
    };
    return {kind_, slide(window_.down), slide(window_.across), in.rows.size()};
  }

  Region with_padding(const Slab& in) const {
    return {in.block, in.rows, padded(window_.across), padded(window_.down), window_.across.inputs};
  }

  kernels::Rows rows(const Pass& pass, const Buffer<float>& buffer) const {
    const Index line = padded(window_.across).size() * pass.lanes;
    return {buffer.data(pass.thread), padded(window_.down).size() * line, line};
  }

  const float* read_padded(const Pass& pass, const Slab& in) const {
    const kernels::Rows to = rows(pass, scratch_.input);
    in_->read(pass, with_padding(in), to,
              kind_ == Kind::average ? 0 : -std::numeric_limits<float>::infinity());
    return to.data;
  }

  Window window_;
  Kind kind_ = Kind::average;
};

}  // namespace

std::unique_ptr<Stage> make_pooling(Plan& plan, const Wiring& wiring) {
  return std::make_unique<Pooling>(plan, wiring);
}

}  // namespace trainhost::cpu
