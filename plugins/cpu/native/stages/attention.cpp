// Multi-head self-attention, with its projections. A tile is one block.
#include <algorithm>
#include <cmath>

#include "native/stages/attention_head.hpp"
#include "native/stages/weights.hpp"

namespace trainhost::cpu {
namespace {

using kernels::Matrix;

// Matrices have a row for each feature, and a column for each position.
class Attention final : public Stage {
 public:
  Attention(Plan& plan, const Wiring& wiring)
      : Stage(plan, wiring),
        inward_(plan, wiring.node.variables.at(0), wiring.node.variables.at(1)),
        outward_(plan, wiring.node.variables.at(2), wiring.node.variables.at(3)),
        lanes_(plan.lanes),
        length_(in_->channels()),
        width_(in_->length()),
        head_(width_ / wiring.node.integer("num_heads")),
        attending_(plan, wiring,
                   {length_, length_, head_, head_, 1 / std::sqrt(static_cast<float>(head_))}),
        narrow_(plan.row_stride(width_)),
        wide_(plan.row_stride(4 * width_)),
        kept_(plan.arena.reserve<float>(Use::activations, plan.max_blocks * length_ * wide_)) {
    scratch_.input.fit(length_ * narrow_);
    scratch_.output_gradient.fit(length_ * narrow_);
    scratch_.input_gradient.fit(length_ * wide_);
    inward_.reserve(plan, length_);
    outward_.reserve(plan, length_);
  }

  void forward(const Pass& pass) const override {
    pass.for_blocks([&](Index block) {
      const Matrix kept = kept_of(block);
      inward_.forward(pass, read(pass, block), length_, kept);
      for (Index row = 0; row < width_; row += head_)
        attending_.forward(pass, {block, row / head_}, head_of(kept, row), part(kept, kMixed, row));
      outward_.forward(pass, part(kept, kMixed, 0), length_,
                       {out_.raw(out_.whole(block)).data, lanes_, width_ * lanes_});
      out_.written(pass, out_.whole(block));
    });
  }

  void backward(const Pass& pass) const override {
    const Matrix outer{scratch_.output_gradient.data(pass.thread), lanes_, narrow_};
    const Matrix inner{scratch_.input_gradient.data(pass.thread), lanes_, wide_};
    pass.for_blocks([&](Index block) {
      const Matrix kept = kept_of(block);
      out_.read_gradient(pass, out_.whole(block), {outer.data, narrow_});
      add_gradients(pass, block, outward_, part(kept, kMixed, 0), outer);
      if (attending_.is_causal()) std::fill_n(inner.data, length_ * wide_, 0.0F);
      outward_.backward(outer, length_, part(inner, kMixed, 0));
      for (Index row = 0; row < width_; row += head_)
        attending_.backward(pass, {block, row / head_}, head_of(kept, row),
                            part(inner, kMixed, row), head_of(inner, row), attending_.is_causal());
      add_gradients(pass, block, inward_, read(pass, block), inner);
      if (!in_.needs_gradient(pass)) return;
      inward_.backward(inner, length_, outer);
      in_.write_region(pass, in_->whole(block), {outer.data, narrow_});
    });
  }

 private:
  // What is kept for the backward pass, `width_` rows each.
  static constexpr Index kQuery = 0;
  static constexpr Index kKeys = 1;
  static constexpr Index kValues = 2;
  static constexpr Index kMixed = 3;

  Matrix kept_of(Index block) const {
    return Matrix{kept_.data(), lanes_, wide_}.from(0, block * length_);
  }
  Matrix part(const Matrix& all, Index which, Index row) const {
    return all.from((which * width_) + row, 0);
  }

  Matrix read(const Pass& pass, Index block) const {
    float* data = scratch_.input.data(pass.thread);
    in_->read(pass, in_->whole(block), {data, narrow_});
    return {data, lanes_, narrow_};
  }

  AttentionHead::Operands head_of(const Matrix& all, Index row) const {
    return {part(all, kQuery, row), part(all, kKeys, row), part(all, kValues, row)};
  }

  void add_gradients(const Pass& pass, Index block, const Weights& weights, const Matrix& in,
                     const Matrix& gradient) const {
    const float* by_sample = weights.by_sample(pass, gradient, length_);
    weights.add_weight_gradient(pass, in, by_sample, length_, pass.samples_in(block));
    weights.add_bias_gradient(pass, by_sample, length_);
  }

  Weights inward_;
  Weights outward_;
  Index lanes_;
  Index length_;
  Index width_;
  Index head_;  // features
  AttentionHead attending_;
  Index narrow_;  // between positions, in floats
  Index wide_;
  Buffer<float> kept_;
};

}  // namespace

std::unique_ptr<Stage> make_attention(Plan& plan, const Wiring& wiring) {
  return std::make_unique<Attention>(plan, wiring);
}

}  // namespace trainhost::cpu
