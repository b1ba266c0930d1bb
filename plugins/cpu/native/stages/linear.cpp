// A linear layer, or a product with one shared matrix.
#include <algorithm>

#include "native/stages/row_stage.hpp"
#include "native/stages/weights.hpp"

namespace trainhost::cpu {
namespace {

// On a flat input. A tile is a few blocks, which share each weight that is loaded. Threads share
// out the blocks and, of a wide layer, slices of the weights.
class Linear final : public Stage {
 public:
  Linear(Plan& plan, const Wiring& wiring)
      : Stage(plan, wiring),
        weights_(plan, wiring),
        in_stride_(plan.row_stride(in_->elements())),
        out_stride_(plan.row_stride(out_.elements())) {
    const bool is_wide = in_->elements() * out_.elements() > kWeightsInCache;
    tile_ = std::min<Index>(plan.max_blocks, is_wide ? 16 : 12);
    if (is_wide)
      slices_ = std::clamp<Index>(std::min(out_.elements() / 16, in_->channels()), 1, plan.threads);
    while (plan.threads % slices_ != 0) --slices_;
    scratch_.input.fit(tile_ * in_stride_);
    scratch_.input_gradient.fit(tile_ * in_stride_);
    scratch_.output_gradient.fit(tile_ * out_stride_);
    weights_.reserve(plan, tile_);
    if (slices_ > 1 && slices_ == plan.threads) weights_.share_gradient(plan, wiring);
  }

  bool crosses_blocks() const override { return slices_ > 1; }
  bool rectifies() const override { return out_.has_only_relu(); }
  bool prepares() const override { return weights_.are_rounded_together(); }
  void prepare(const Pass& pass) const override { weights_.round(pass); }

  void forward(const Pass& pass) const override {
    const Range outputs = slice(pass, divide_up(out_.channels(), pass.lanes))
                              .times(pass.lanes)
                              .clipped_to({0, out_.channels()});
    for_tiles(pass, [&](Range blocks) {
      const kernels::Matrix out{out_.raw(out_.whole(blocks.first)).data, pass.lanes,
                                out_.block_floats()};
      weights_.forward(pass, read(pass, blocks, {0, in_->channels()}), blocks.size(), out, false,
                       outputs, rectifies());
      out_.written(pass, out_.slabs(blocks, outputs));
    });
  }

  void backward(const Pass& pass) const override {
    const Range channels = slice(pass, in_->channels());
    const Range inputs = channels.times(in_->length());
    const kernels::Matrix result{scratch_.input_gradient.data(pass.thread), pass.lanes, in_stride_};
    for_tiles(pass, [&](Range blocks) {
      const kernels::Matrix gradient = read_gradient(pass, blocks);
      const float* by_sample = weights_.by_sample(pass, gradient, blocks.size());
      weights_.add_weight_gradient(pass, read(pass, blocks, channels), by_sample, blocks.size(),
                                   pass.samples_in(blocks.first), inputs);
      if (channels.first == 0 && !out_.cancels_bias(pass))
        weights_.add_bias_gradient(pass, by_sample, blocks.size());
      if (!in_.needs_gradient(pass)) return;
      weights_.backward(pass, gradient, blocks.size(), result, false, inputs);
      in_.write_region(pass, in_->slabs(blocks, channels),
                       in_->packed(result.from(inputs.first, 0).data, in_stride_));
    });
  }

 private:
  Range slice(const Pass& pass, Index count) const {
    return part_of(count, pass.thread % slices_, slices_);
  }

  template <class Body>
  void for_tiles(const Pass& pass, const Body& body) const {
    const Range mine = part_of(pass.blocks(), pass.thread / slices_, pass.threads / slices_);
    for (Index first = mine.first; first < mine.end; first += tile_)
      body(Range{first, std::min(first + tile_, mine.end)});
  }

  kernels::Matrix read(const Pass& pass, Range blocks, Range channels) const {
    if (float* stored = in_->stored_values(pass, blocks))
      return {stored, pass.lanes, in_->block_floats()};
    const kernels::Matrix input{scratch_.input.data(pass.thread), pass.lanes, in_stride_};
    in_->read(pass, in_->slabs(blocks, channels),
              in_->packed(input.from(channels.first * in_->length(), 0).data, in_stride_));
    return input;
  }

  kernels::Matrix read_gradient(const Pass& pass, Range blocks) const {
    if (float* stored = out_.stored_gradient(blocks))
      return {stored, pass.lanes, out_.block_floats()};
    float* gradient = scratch_.output_gradient.data(pass.thread);
    out_.read_gradient(pass, out_.slabs(blocks, {0, out_.channels()}),
                       out_.packed(gradient, out_stride_));
    return {gradient, pass.lanes, out_stride_};
  }

  Weights weights_;
  Index in_stride_;  // between blocks, in scratch
  Index out_stride_;
  Index tile_;  // blocks
  Index slices_ = 1;
};

// Along the last of several dimensions.
class RowLinear final : public RowStage {
 public:
  RowLinear(Plan& plan, const Wiring& wiring)
      : RowStage(plan, wiring, wiring.out.elements() / wiring.out_shape().back(), 6),
        weights_(plan, wiring) {
    weights_.reserve(plan, tile());
  }

  bool prepares() const override { return weights_.are_rounded_together(); }
  void prepare(const Pass& pass) const override { weights_.round(pass); }

 private:
  static kernels::Matrix rows_of(const Pass& pass, const float* data, Index size) {
    return {const_cast<float*>(data), pass.lanes, size * pass.lanes};
  }

  void compute(const Pass& pass, const Slab& in, float* out) const override {
    weights_.forward(pass, rows_of(pass, read(pass, in), weights_.inputs()), in.rows.size(),
                     rows_of(pass, out, weights_.outputs()));
  }

  void reverse(const Pass& pass, const Slab& in, float* gradient) const override {
    const Index count = in.rows.size();
    const kernels::Matrix given = rows_of(pass, gradient, weights_.outputs());
    weights_.add_gradients(pass, rows_of(pass, read(pass, in), weights_.inputs()), given, count,
                           pass.samples_in(in.block));
    if (!in_.needs_gradient(pass)) return;
    float* result = gradient_room(pass, in);
    weights_.backward(pass, given, count, rows_of(pass, result, weights_.inputs()));
    write_gradient(pass, in, result);
  }

  Weights weights_;
};

}  // namespace

std::unique_ptr<Stage> make_linear(Plan& plan, const Wiring& wiring) {
  if (wiring.out.elements() > wiring.out_shape().back())
    return std::make_unique<RowLinear>(plan, wiring);
  return std::make_unique<Linear>(plan, wiring);
}

}  // namespace trainhost::cpu
