#include "native/stages/broadcasts.hpp"

#include <trainhost/sdk/primitives.hpp>

#include <algorithm>
#include <numeric>

namespace trainhost::cpu {

void Broadcasts::add(const Operand& operand, std::span<const int64_t> own,
                     std::span<const int64_t> whole) {
  const sdk::Shape strides = sdk::broadcast_strides(own, whole);
  size_t shared = 0;  // the leading dimensions that are not broadcast
  while (shared < whole.size() && (strides[shared] != 0 || whole[shared] == 1)) ++shared;
  members_.push_back({operand, kernels::View(whole, strides),
                      operand.elements() / sdk::element_count(own),
                      sdk::element_count(whole.subspan(shared)),
                      operand.elements() / sdk::element_count(whole.first(shared))});
}

void Broadcasts::cut(Index items, Index vectors) {
  Index multiple = 1;
  Index least = 1;  // so that reading an operand costs no more than its tile
  for (const Member& member : members_) {
    if (member.operand.learns && member.operand.activation != nullptr)
      multiple = std::lcm(multiple, member.period);
    least = std::max(least, member.share / member.unit);
  }
  items_ = items;
  tile_ = std::max(plan_.tile_size(items / multiple, vectors * multiple, 1) * multiple,
                   round_up(least, multiple));
  Index floats = 0;
  for (Member& member : members_) {
    const Index periods = (tile_ / member.period) + (tile_ % member.period == 0 ? 0 : 2);
    member.scratch = floats;
    floats += plan_.row_stride(std::min(periods * member.share, member.operand.elements()));
  }
  plan_.scratch.input.fit(floats);
  plan_.scratch.input_gradient.fit(floats);
}

Excerpt Broadcasts::open(const Pass& pass, const Member& member, Index block, Range items,
                         bool with_gradient) const {
  const Span span = member.span(block, items);
  const Scratch& scratch = plan_.scratch;
  Excerpt excerpt{
      &member.view, items.first / member.period * member.period, member.unit * pass.lanes,
      member.operand.values(pass, span, scratch.input.data(pass.thread) + member.scratch), nullptr};
  if (with_gradient && member.operand.needs_gradient(pass)) {
    excerpt.gradient = member.operand.gradient_room(
        span, scratch.input_gradient.data(pass.thread) + member.scratch);
    std::fill_n(excerpt.gradient, span.count * pass.lanes, 0.0F);
  }
  return excerpt;
}

}  // namespace trainhost::cpu
