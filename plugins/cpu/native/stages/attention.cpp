// Multi-head self-attention, with its projections. Each direction has three rounds: threads share
// the positions of the first projection, then the heads, and then the positions of the second.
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
        heads_(wiring.node.integer("num_heads")),
        head_(width_ / heads_),
        attending_(plan, wiring,
                   {length_, length_, head_, head_, 1 / std::sqrt(static_cast<float>(head_))}),
        narrow_(plan.row_stride(width_)),
        wide_(plan.row_stride(4 * width_)),
        tile_(plan.tile_size(length_, 8 * width_, 3)),
        kept_(plan.arena.reserve<float>(Use::activations, plan.max_blocks * length_ * wide_)),
        gradient_(plan.between_rounds) {
    gradient_.fit(plan.max_blocks * length_ * wide_);
    scratch_.input.fit(tile_ * narrow_);
    scratch_.output_gradient.fit(tile_ * narrow_);
    inward_.reserve(plan, tile_);
    outward_.reserve(plan, tile_);
  }

  Index rounds(bool /*is_backward*/) const override { return 3; }
  // Other layers lay out the memory between their rounds by other blocks.
  bool crosses_blocks() const override { return true; }

  void forward(const Pass& pass) const override {
    if (pass.round == 1) {
      return for_heads(pass, [&](Index block, Index head) {
        const Matrix kept = of_block(kept_, block);
        attending_.forward(pass, {block, head}, head_of(kept, head), part(kept, kMixed, head));
      });
    }
    for_tiles(pass, [&](const Region& region, const Matrix& kept, const Matrix& /*gradient*/) {
      const Index count = region.channels.size();
      if (pass.round == 0) return inward_.forward(pass, read(pass, region), count, kept);
      outward_.forward(pass, part(kept, kMixed, 0), count,
                       {out_.raw(region).data, lanes_, width_ * lanes_});
      out_.written(pass, region);
    });
  }

  void backward(const Pass& pass) const override {
    if (pass.round == 1) {
      return for_heads(pass, [&](Index block, Index head) {
        const Matrix inner = of_block(gradient_, block);
        attending_.backward(pass, {block, head}, head_of(of_block(kept_, block), head),
                            part(inner, kMixed, head), head_of(inner, head),
                            attending_.is_causal());
      });
    }
    const Matrix outer{scratch_.output_gradient.data(pass.thread), lanes_, narrow_};
    for_tiles(pass, [&](const Region& region, const Matrix& kept, const Matrix& inner) {
      const Index count = region.channels.size();
      if (pass.round == 0) {
        out_.read_gradient(pass, region, {outer.data, narrow_});
        outward_.add_gradients(pass, part(kept, kMixed, 0), outer, count,
                               pass.samples_in(region.block));
        if (attending_.is_causal()) std::fill_n(inner.data, count * wide_, 0.0F);
        return outward_.backward(pass, outer, count, part(inner, kMixed, 0));
      }
      inward_.add_gradients(pass, read(pass, region), inner, count, pass.samples_in(region.block));
      if (!in_.needs_gradient(pass)) return;
      inward_.backward(pass, inner, count, outer);
      in_.write_region(pass, region, {outer.data, narrow_});
    });
  }

 private:
  // What is kept for the backward pass, `width_` rows each.
  static constexpr Index kQuery = 0;
  static constexpr Index kKeys = 1;
  static constexpr Index kValues = 2;
  static constexpr Index kMixed = 3;

  Matrix of_block(const Buffer<float>& buffer, Index block) const {
    return Matrix{buffer.data(), lanes_, wide_}.from(0, block * length_);
  }
  Matrix part(const Matrix& all, Index which, Index head) const {
    return all.from((which * width_) + (head * head_), 0);
  }
  AttentionHead::Operands head_of(const Matrix& all, Index head) const {
    return {part(all, kQuery, head), part(all, kKeys, head), part(all, kValues, head)};
  }

  template <class Body>
  void for_heads(const Pass& pass, const Body& body) const {
    pass.for_tiles(heads_, 1, [&](Index block, Range head) { body(block, head.first); });
  }

  // Calls body(some positions, their columns of what is kept, and of its gradient).
  template <class Body>
  void for_tiles(const Pass& pass, const Body& body) const {
    pass.for_tiles(length_, tile_, [&](Index block, Range positions) {
      body(in_->slab(block, positions), of_block(kept_, block).from(0, positions.first),
           of_block(gradient_, block).from(0, positions.first));
    });
  }

  Matrix read(const Pass& pass, const Region& region) const {
    float* data = scratch_.input.data(pass.thread);
    in_->read(pass, region, {data, narrow_});
    return {data, lanes_, narrow_};
  }

  Weights inward_;
  Weights outward_;
  Index lanes_;
  Index length_;
  Index width_;
  Index heads_;
  Index head_;  // features
  AttentionHead attending_;
  Index narrow_;  // between positions, in floats
  Index wide_;
  Index tile_;  // positions
  Buffer<float> kept_;
  Buffer<float> gradient_;  // of what is kept
};

}  // namespace

std::unique_ptr<Stage> make_attention(Plan& plan, const Wiring& wiring) {
  return std::make_unique<Attention>(plan, wiring);
}

}  // namespace trainhost::cpu
