#include "native/stages/attention_head.hpp"

#include <algorithm>

#include "native/kernels/moves.hpp"
#include "native/kernels/normalize.hpp"
#include "native/kernels/product.hpp"

namespace trainhost::cpu {
namespace {

constexpr Index kQueries = 16;

}  // namespace

AttentionHead::AttentionHead(const Plan& plan, const Wiring& wiring, const Sizes& sizes)
    : sizes_(sizes),
      is_causal_(wiring.node.integer_or("causal", 0) != 0),
      row_(plan.row_stride(sizes.keys)),
      work_(plan.scratch.work) {
  if (sdk::draws(wiring.node))
    dropout_.emplace(wiring.program, wiring.node_index, wiring.node.real("dropout"));
  work_.fit(3 * kQueries * row_);
}

AttentionHead::Scores AttentionHead::score(const Pass& pass, Place place, const Operands& in,
                                           Index first_query) const {
  const Range queries{first_query, std::min(first_query + kQueries, sizes_.queries)};
  const Index keys = is_causal_ ? std::min(sizes_.keys, queries.end) : sizes_.keys;
  const kernels::Matrix weights{work_.data(pass.thread), pass.lanes, row_};
  const bool drops = dropout_ && pass.step != nullptr;
  const kernels::Matrix kept = weights.from(0, drops ? 2 * kQueries : 0);
  kernels::multiply_lanes({in.key.transposed(), in.query.from(0, first_query), weights, keys,
                           sizes_.features, queries.size()});
  float scale = sizes_.scale;
  if (in.mask.data != nullptr || scale <= 0)
    kernels::copy_matrix(weights, keys, queries.size(), weights, std::exchange(scale, 1));
  if (in.mask.data != nullptr)
    kernels::copy_matrix(in.mask.from(0, first_query), keys, queries.size(), weights, 1, true);
  for (Index q = 0; q < queries.size(); ++q) {
    float* row = weights.from(0, q).data;
    const Index seen = is_causal_ ? std::min(keys, first_query + q + 1) : keys;
    kernels::softmax({seen, pass.lanes, scale}, row, row);
    std::fill(row + (seen * pass.lanes), row + (keys * pass.lanes), 0.0F);
    if (!drops) continue;
    const kernels::Dropout dropout = dropout_->from(
        pass, place.block, ((place.head * sizes_.queries) + first_query + q) * sizes_.keys);
    kernels::activate({.values = row, .channels = 1, .count = keys, .samples = pass.lanes},
                      {.dropout = &dropout}, {}, {kept.from(0, q).data});
  }
  return {queries, keys, weights, kept};
}

void AttentionHead::forward(const Pass& pass, Place place, const Operands& in,
                            const kernels::Matrix& out) const {
  for (Index first = 0; first < sizes_.queries; first += kQueries) {
    const Scores scores = score(pass, place, in, first);
    kernels::multiply_lanes({in.value, scores.kept, out.from(0, first), sizes_.value_features,
                             scores.keys, scores.queries.size()});
  }
}

void AttentionHead::backward(const Pass& pass, Place place, const Operands& in,
                             const kernels::Matrix& given, const Operands& gradients,
                             bool adds) const {
  using kernels::multiply_lanes;
  const bool learns_mask = gradients.mask.data != nullptr;
  for (Index first = 0; first < sizes_.queries; first += kQueries) {
    const auto [queries, keys, weights, kept] = score(pass, place, in, first);
    const Index count = queries.size();
    const kernels::Matrix of_out = given.from(0, first);
    const kernels::Matrix of_scores = weights.from(0, kQueries);
    if (gradients.value.data != nullptr)
      multiply_lanes({of_out, kept.transposed(), gradients.value, sizes_.value_features, count,
                      keys, adds || first > 0});
    multiply_lanes({in.value.transposed(), of_out, of_scores, keys, sizes_.value_features, count});
    for (Index q = 0; q < count; ++q)
      kernels::softmax_backward({keys, pass.lanes, learns_mask ? 1 : sizes_.scale},
                                weights.from(0, q).data, kept.from(0, q).data,
                                of_scores.from(0, q).data);
    if (learns_mask) {
      kernels::copy_matrix(of_scores, keys, count, gradients.mask.from(0, first), 1, true);
      kernels::copy_matrix(of_scores, keys, count, of_scores, sizes_.scale);
    }
    if (gradients.query.data != nullptr)
      multiply_lanes(
          {in.key, of_scores, gradients.query.from(0, first), sizes_.features, keys, count, adds});
    if (gradients.key.data != nullptr)
      multiply_lanes({in.query.from(0, first), of_scores.transposed(), gradients.key,
                      sizes_.features, count, keys, adds || first > 0});
  }
}

}  // namespace trainhost::cpu
