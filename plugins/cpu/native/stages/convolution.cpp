// conv1d. A tile is a run of output positions of one block, with all channels.
#include <algorithm>

#include "native/kernels/product.hpp"
#include "native/kernels/transpose.hpp"
#include "native/stages/stage.hpp"
#include "native/stages/weights.hpp"

namespace trainhost::cpu {
namespace {

// The most weights whose gradients, at a vector each, stay in the cache.
constexpr Index kWeightsByLane = 512;

class Convolution final : public Stage {
 public:
  Convolution(Plan& plan, const sdk::Node& node, const Activation& in, const Activation& out)
      : in_(in),
        out_(out),
        weights_(plan, node),
        scratch_(plan.scratch),
        taps_(node.integer("kernel_size")),
        stride_(node.integer("stride")),
        padding_(node.integer("padding")),
        halo_((taps_ - 1) / stride_),
        backward_extent_(std::max(out.length(), divide_up(padding_ + in.length(), stride_))),
        tile_(plan.tile_size(backward_extent_, (2 * in.channels() * stride_) + out.channels(), 4)),
        in_row_(plan.row_stride(((tile_ - 1) * stride_) + std::max(taps_, stride_))),
        out_row_(plan.row_stride(halo_ + tile_)),
        by_lane_(in.channels() * taps_ * out.channels() <= kWeightsByLane && out.length() >= 8) {
    scratch_.input.fit(in.channels() * in_row_);
    scratch_.input_gradient.fit(in.channels() * in_row_);
    scratch_.output_gradient.fit(out.channels() * out_row_);
    scratch_.weight_gradient.fit(by_lane_ ? lane_sums_size(plan.lanes)
                                          : tile_ * plan.lanes * weights_.stride());
  }

  void prepare(const Pass& pass) const override { weights_.round(pass); }

  void forward(const Pass& pass) const override {
    pass.for_tiles(out_.length(), tile_, [&](Index block, Range outputs) {
      const Region region{block, {0, out_.channels()}, outputs};
      const kernels::Rows result = out_.raw(region);
      kernels::multiply(
          {.left = weights_.weight(),
           .right = read_input(pass, block, outputs),
           .out = result.data,
           .rows = {.count = out_.channels(), .left = 1, .out = result.stride},
           .columns = {.count = outputs.size(), .right = stride_ * pass.lanes, .out = pass.lanes},
           .outer = {.count = taps_, .left = weights_.stride(), .right = pass.lanes},
           .inner = {.count = in_.channels(), .left = taps_ * weights_.stride(), .right = in_row_},
           .bias = weights_.bias()});
      out_.written(pass, region);
    });
  }

  void backward(const Pass& pass) const override {
    if (by_lane_) {
      std::fill_n(scratch_.weight_gradient.data(pass.thread), lane_sums_size(pass.lanes), 0.0F);
    }
    pass.for_tiles(backward_extent_, tile_, [&](Index block, Range tile) {
      float* rows = scratch_.output_gradient.data(pass.thread);
      out_.read_gradient(pass, {block, {0, out_.channels()}, {tile.first - halo_, tile.end}},
                         {rows, out_row_});
      const float* gradient = rows + (halo_ * pass.lanes);
      if (const Range outputs = tile.clipped_to({0, out_.length()}); outputs.size() > 0) {
        const float* input = read_input(pass, block, outputs);
        if (by_lane_) {
          add_lane_sums(pass, input, gradient, outputs.size());
        } else {
          add_weight_gradient(pass, input, gradient, outputs.size(), pass.samples_in(block));
        }
      }
      if (in_.needs_gradient()) write_input_gradient(pass, block, tile, gradient);
    });
    if (by_lane_) finish_lane_sums(pass);
  }

 private:
  const float* read_input(const Pass& pass, Index block, Range outputs) const {
    float* rows = scratch_.input.data(pass.thread);
    const Range inputs{(outputs.first * stride_) - padding_,
                       ((outputs.end - 1) * stride_) + taps_ - padding_};
    in_.read(pass, {block, {0, in_.channels()}, inputs}, {rows, in_row_});
    return rows;
  }

  // A tile writes the inputs from its first output's first tap up to the next tile's. Those a whole
  // number of strides apart (a phase) meet the same taps.
  void write_input_gradient(const Pass& pass, Index block, Range tile,
                            const float* gradient) const {
    float* rows = scratch_.input_gradient.data(pass.thread);
    for (Index phase = 0; phase < stride_; ++phase) {
      kernels::multiply(
          {.left = weights_.weight() + (std::min(phase, taps_ - 1) * weights_.stride()),
           .right = gradient,
           .out = rows + (phase * pass.lanes),
           .rows = {.count = in_.channels(), .left = taps_ * weights_.stride(), .out = in_row_},
           .columns = {.count = tile.size(), .right = pass.lanes, .out = stride_ * pass.lanes},
           .outer = {.count = divide_up(taps_ - phase, stride_),
                     .left = stride_ * weights_.stride(),
                     .right = -pass.lanes},
           .inner = {.count = out_.channels(), .left = 1, .right = out_row_}});
    }
    const Range inputs{(tile.first * stride_) - padding_, (tile.end * stride_) - padding_};
    in_.write_gradient(pass, {block, {0, in_.channels()}, inputs}, {rows, in_row_});
  }

  // A wide layer's weight gradient: the output channels take the samples' place in the lanes.
  void add_weight_gradient(const Pass& pass, const float* input, const float* gradient,
                           Index outputs, Index samples) const {
    const Index row = weights_.stride();
    float* by_sample = scratch_.weight_gradient.data(pass.thread);  // [position][sample][channel]
    kernels::transpose(gradient, out_row_, out_.channels(), outputs * pass.lanes, {by_sample, row});
    for (Index tap = 0; tap < taps_; ++tap) {
      kernels::multiply(
          {.left = input + (tap * pass.lanes),
           .right = by_sample,
           .out = weights_.weight_gradient(pass) + (tap * row),
           .rows = {.count = in_.channels(), .left = in_row_, .out = taps_ * row},
           .columns = weights_.output_vectors(pass),
           .outer = {.count = outputs, .left = stride_ * pass.lanes, .right = pass.lanes * row},
           .inner = {.count = samples, .left = 1, .right = row},
           .accumulate = true});
    }
    weights_.add_bias_gradient(pass, out_, by_sample, outputs * pass.lanes);
  }

  // A narrow layer has too few channels to fill the lanes. It keeps a vector of sums a weight,
  // [input channel][tap][output channel] and then the bias, and adds up the lanes at the end.
  Index lane_sums_size(Index lanes) const {
    return ((in_.channels() * taps_) + 1) * out_.channels() * lanes;
  }

  void add_lane_sums(const Pass& pass, const float* input, const float* gradient,
                     Index outputs) const {
    const Index row = out_.channels() * pass.lanes;
    float* sums = scratch_.weight_gradient.data(pass.thread);
    kernels::Axis columns{.count = in_.channels(), .right = in_row_, .out = taps_ * row};
    kernels::Axis calls{.count = taps_, .right = pass.lanes, .out = row};
    if (calls.count > columns.count) std::swap(calls, columns);
    kernels::LaneProduct product{
        .left = gradient,
        .rows = {.count = out_.channels(), .left = out_row_, .out = pass.lanes},
        .columns = columns,
        .inner = {.count = outputs, .left = pass.lanes, .right = stride_ * pass.lanes}};
    for (Index call = 0; call < calls.count; ++call) {
      product.right = input + (call * calls.right);
      product.out = sums + (call * calls.out);
      kernels::multiply_lanes(product);
    }
    if (weights_.bias_gradient(pass, out_) == nullptr) return;
    static constexpr float kOne = 1;
    kernels::multiply({.left = &kOne,
                       .right = gradient,
                       .out = sums + (in_.channels() * taps_ * row),
                       .columns = {.count = out_.channels(), .right = out_row_, .out = pass.lanes},
                       .inner = {.count = outputs, .right = pass.lanes},
                       .accumulate = true});
  }

  void finish_lane_sums(const Pass& pass) const {
    const float* sums = scratch_.weight_gradient.data(pass.thread);
    for (Index input = 0; input < in_.channels() * taps_; ++input) {
      kernels::add_lane_sums(sums, out_.channels(),
                             weights_.weight_gradient(pass) + (input * weights_.stride()));
      sums += out_.channels() * pass.lanes;
    }
    if (float* bias = weights_.bias_gradient(pass, out_)) {
      kernels::add_lane_sums(sums, out_.channels(), bias);
    }
  }

  const Activation& in_;
  const Activation& out_;
  Weights weights_;
  Scratch scratch_;
  Index taps_;
  Index stride_;
  Index padding_;
  Index halo_;             // earlier outputs that also read a tile's inputs
  Index backward_extent_;  // the outputs, and more if inputs lie past the last one's stride
  Index tile_;             // output positions
  Index in_row_;           // between channels, in scratch
  Index out_row_;
  bool by_lane_;
};

}  // namespace

std::unique_ptr<Stage> make_convolution(Plan& plan, const sdk::Node& node, const Activation& in,
                                        const Activation& out) {
  node.accept_only({"out_channels", "kernel_size", "stride", "padding", "dilation", "groups",
                    "bias", "weight_bits"});
  if (node.integer("dilation") != 1) node.decline("dilation is not supported");
  if (node.integer("groups") != 1) node.decline("groups are not supported");
  return std::make_unique<Convolution>(plan, node, in, out);
}

}  // namespace trainhost::cpu
