// Multi-head self-attention. A tile is one block. The scores are computed for a few queries at a
// time, and again in the backward pass, so that memory grows with the length and not its square.
#include <algorithm>
#include <cmath>

#include "native/kernels/normalize.hpp"
#include "native/stages/stage.hpp"
#include "native/stages/weights.hpp"

namespace trainhost::cpu {
namespace {

using kernels::Matrix;
using kernels::multiply_lanes;

constexpr Index kQueries = 16;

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
        scale_(1 / std::sqrt(static_cast<float>(head_))),
        narrow_(plan.row_stride(width_)),
        wide_(plan.row_stride(4 * width_)),
        scores_row_(plan.row_stride(length_)),
        kept_(plan.arena.reserve<float>(Use::activations, plan.max_blocks * length_ * wide_)) {
    scratch_.input.fit(length_ * narrow_);
    scratch_.output_gradient.fit(length_ * narrow_);
    scratch_.input_gradient.fit(length_ * wide_);
    scratch_.work.fit(2 * kQueries * scores_row_);
    inward_.reserve(plan, length_);
    outward_.reserve(plan, length_);
  }

  void forward(const Pass& pass) const override {
    pass.for_blocks([&](Index block) {
      const Matrix kept = kept_of(block);
      inward_.forward(pass, read(pass, block), length_, kept);
      for_queries(pass, kept, [&](Index row, Range queries, const Matrix& weights) {
        multiply_lanes({part(kept, kValues, row), weights,
                        part(kept, kMixed, row).from(0, queries.first), head_, length_,
                        queries.size()});
      });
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
      outward_.backward(outer, length_, part(inner, kMixed, 0));
      for_queries(pass, kept, [&](Index row, Range queries, const Matrix& weights) {
        reverse(kept.from(row, 0), inner.from(row, 0), queries, weights);
      });
      add_gradients(pass, block, inward_, read(pass, block), inner);
      if (!in_->needs_gradient(pass)) return;
      inward_.backward(inner, length_, outer);
      in_.write_gradient(pass, in_->whole(block), {outer.data, narrow_});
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

  // Calls body(a head's first row, some queries, their weights as [key][query]).
  template <class Body>
  void for_queries(const Pass& pass, const Matrix& kept, const Body& body) const {
    const Matrix weights{scratch_.work.data(pass.thread), lanes_, scores_row_};
    for (Index row = 0; row < width_; row += head_) {
      for (Index first = 0; first < length_; first += kQueries) {
        const Range queries{first, std::min(first + kQueries, length_)};
        multiply_lanes({part(kept, kKeys, row).transposed(), part(kept, kQuery, row).from(0, first),
                        weights, length_, head_, queries.size()});
        for (Index q = 0; q < queries.size(); ++q)
          kernels::softmax(length_, scale_, weights.from(0, q).data);
        body(row, queries, weights);
      }
    }
  }

  // `kept` and its `gradient` start at a head's first row.
  void reverse(const Matrix& kept, const Matrix& gradient, Range queries,
               const Matrix& weights) const {
    const Index count = queries.size();
    const bool adds = queries.first > 0;
    const Matrix of_mixed = part(gradient, kMixed, 0).from(0, queries.first);
    const Matrix of_scores = weights.from(0, kQueries);
    multiply_lanes(
        {of_mixed, weights.transposed(), part(gradient, kValues, 0), head_, count, length_, adds});
    multiply_lanes(
        {part(kept, kValues, 0).transposed(), of_mixed, of_scores, length_, head_, count});
    for (Index q = 0; q < count; ++q)
      kernels::softmax_backward(length_, scale_, weights.from(0, q).data,
                                of_scores.from(0, q).data);
    multiply_lanes(
        {part(kept, kKeys, 0), of_scores, gradient.from(0, queries.first), head_, length_, count});
    multiply_lanes({kept.from(0, queries.first), of_scores.transposed(), part(gradient, kKeys, 0),
                    head_, count, length_, adds});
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
  float scale_;
  Index narrow_;  // between positions, in floats
  Index wide_;
  Index scores_row_;
  Buffer<float> kept_;
};

}  // namespace

std::unique_ptr<Stage> make_attention(Plan& plan, const Wiring& wiring) {
  return std::make_unique<Attention>(plan, wiring);
}

}  // namespace trainhost::cpu
