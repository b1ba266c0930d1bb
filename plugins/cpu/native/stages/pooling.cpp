// Pooling, of which a global average and a plain copy are the two extremes. A tile is a few whole
// channels of one block.
#include "native/kernels/pooling.hpp"

#include <algorithm>
#include <limits>

#include "native/stages/stage.hpp"

namespace trainhost::cpu {
namespace {

struct Window {
  bool maximum = false;
  Index size = 1;
  Index stride = 1;
  Index padding = 0;
};

class Pooling final : public Stage {
 public:
  Pooling(const Plan& plan, Window window, const Activation& in, const Activation& out)
      : in_(in),
        out_(out),
        scratch_(plan.scratch),
        window_(window),
        inputs_{-window.padding, in.length() + window.padding},
        outputs_(out.elements() / in.channels()),
        tile_(plan.tile_size(in.channels(), 4 * ((2 * inputs_.size()) + outputs_), 1)) {
    scratch_.input.fit(tile_ * inputs_.size() * plan.lanes);
    scratch_.input_gradient.fit(tile_ * inputs_.size() * plan.lanes);
    scratch_.output_gradient.fit(tile_ * outputs_ * plan.lanes);
  }

  void forward(const Pass& pass) const override {
    pass.for_tiles(in_.channels(), tile_, [&](Index block, Range channels) {
      const Region region = output_region(block, channels);
      kernels::pool(shape(channels), read_input(pass, block, channels),
                    {out_.raw(region).data, outputs_ * pass.lanes});
      out_.written(pass, region);
    });
  }

  void backward(const Pass& pass) const override {
    if (!in_.needs_gradient()) return;
    pass.for_tiles(in_.channels(), tile_, [&](Index block, Range channels) {
      float* gradient = scratch_.output_gradient.data(pass.thread);
      out_.read_gradient(pass, output_region(block, channels),
                         {gradient, out_.length() * pass.lanes});
      const kernels::Rows result{scratch_.input_gradient.data(pass.thread),
                                 inputs_.size() * pass.lanes};
      kernels::unpool(shape(channels),
                      window_.maximum ? read_input(pass, block, channels) : kernels::Rows(),
                      {gradient, outputs_ * pass.lanes}, result);
      in_.write_gradient(pass, {block, channels, inputs_}, result);
    });
  }

 private:
  kernels::Pool shape(Range channels) const {
    return {window_.maximum, window_.size,   window_.stride,
            channels.size(), inputs_.size(), outputs_};
  }

  // The same memory either way, but a flattened output has a channel an element.
  Region output_region(Index block, Range channels) const {
    const Index factor = out_.channels() / in_.channels();
    return {block, {channels.first * factor, channels.end * factor}, {0, out_.length()}};
  }

  kernels::Rows read_input(const Pass& pass, Index block, Range channels) const {
    const kernels::Rows rows{scratch_.input.data(pass.thread), inputs_.size() * pass.lanes};
    in_.read(pass, {block, channels, inputs_}, rows,
             window_.maximum ? -std::numeric_limits<float>::infinity() : 0);
    return rows;
  }

  const Activation& in_;
  const Activation& out_;
  Scratch scratch_;
  Window window_;
  Range inputs_;   // with the padding
  Index outputs_;  // for each input channel
  Index tile_;     // input channels
};

}  // namespace

std::unique_ptr<Stage> make_pooling(Plan& plan, const sdk::Node& node, const Activation& in,
                                    const Activation& out) {
  if (node.op == "global_avg_pool") {
    node.accept_only({});
    return std::make_unique<Pooling>(plan, Window{.size = in.length()}, in, out);
  }
  node.accept_only({"kernel_size", "stride", "padding"});
  const Window window{node.op == "max_pool1d", node.integer("kernel_size"), node.integer("stride"),
                      node.integer("padding")};
  return std::make_unique<Pooling>(plan, window, in, out);
}

std::unique_ptr<Stage> make_copy(Plan& plan, const Activation& in, const Activation& out) {
  return std::make_unique<Pooling>(plan, Window(), in, out);
}

}  // namespace trainhost::cpu
