// scaled_dot_product_attention. An item is one head.
#include <trainhost/sdk/primitives.hpp>

#include <algorithm>

#include "native/stages/attention_head.hpp"
#include "native/stages/broadcasts.hpp"

namespace trainhost::cpu {
namespace {

class DotProductAttention final : public Stage {
 public:
  DotProductAttention(const Plan& plan, const Wiring& wiring)
      : Stage(plan, wiring),
        lanes_(plan.lanes),
        sizes_{wiring.out_shape().end()[-2], wiring.inputs.at(1).shape.end()[-2],
               wiring.in_shape().back(), wiring.out_shape().back(),
               static_cast<float>(wiring.node.real("scale"))},
        head_(plan, wiring, sizes_),
        broadcasts_(plan),
        each_(sizes_.queries * sizes_.value_features) {
    const std::span<const int64_t> heads = stack_of(wiring.out_shape());
    sdk::Shape scored(heads.size(), 1);  // the values alone may have more heads
    for (size_t i = 0; i < wiring.inputs.size(); ++i) {
      const std::span<const int64_t> own = stack_of(wiring.inputs[i].shape);
      broadcasts_.add(wiring.inputs[i], own, heads);
      for (size_t back = 1; i != 2 && back <= own.size(); ++back)
        scored.end()[-back] = std::max(scored.end()[-back], own[own.size() - back]);
    }
    scored_ = {heads, sdk::broadcast_strides(scored, heads)};
    if (wiring.inputs.size() > 3) {
      const sdk::Shape& mask = wiring.inputs[3].shape;
      mask_strides_ = sdk::broadcast_strides(std::span(mask).subspan(stack_of(mask).size()),
                                             sdk::Shape{sizes_.queries, sizes_.keys});
    }
    broadcasts_.cut(sdk::element_count(heads),
                    4 * (sizes_.queries + sizes_.keys) * (sizes_.features + sizes_.value_features));
    scratch_.output_gradient.fit(each_ * lanes_);
  }

  void forward(const Pass& pass) const override {
    for_heads(pass, false,
              [&](const Span& span, Place place, const Operands& in, const Operands& /*none*/) {
                head_.forward(pass, place, in, output(out_.raw(span).data));
                out_.written(pass, span);
              });
  }

  void backward(const Pass& pass) const override {
    for_heads(pass, true,
              [&](const Span& span, Place place, const Operands& in, const Operands& gradients) {
                float* given =
                    out_.gradient(pass, span, scratch_.output_gradient.data(pass.thread));
                head_.backward(pass, place, in, output(given), gradients, true);
              });
  }

 private:
  using Operands = AttentionHead::Operands;
  using Place = AttentionHead::Place;

  kernels::Matrix output(float* data) const {
    return {data, lanes_, sizes_.value_features * lanes_};
  }

  template <class Body>
  void for_heads(const Pass& pass, bool is_backward, const Body& body) const {
    broadcasts_.for_tiles(pass, is_backward, [&](Index block, Range items, const Excerpt* in) {
      for (Index item = items.first; item < items.end; ++item) {
        const auto query = in[0].matrices(item, lanes_, sizes_.features * lanes_);
        const auto key = in[1].matrices(item, lanes_, sizes_.features * lanes_);
        const auto value = in[2].matrices(item, lanes_, sizes_.value_features * lanes_);
        const auto mask = mask_strides_.empty() ? Excerpt::Matrices()
                                                : in[3].matrices(item, mask_strides_[1] * lanes_,
                                                                 mask_strides_[0] * lanes_);
        body(Span{block, item * each_, each_}, Place{block, scored_.element_at(item)},
             Operands{query.values, key.values, value.values, mask.values},
             Operands{query.gradient, key.gradient, value.gradient, mask.gradient});
      }
    });
  }

  Index lanes_;
  AttentionHead::Sizes sizes_;
  AttentionHead head_;
  Broadcasts broadcasts_;
  Index each_;               // elements of a head's output
  kernels::View scored_;     // from an item to its head among the scores
  sdk::Shape mask_strides_;  // along the queries and the keys, if there is a mask
};

}  // namespace

std::unique_ptr<Stage> make_dot_product_attention(Plan& plan, const Wiring& wiring) {
  return std::make_unique<DotProductAttention>(plan, wiring);
}

}  // namespace trainhost::cpu
