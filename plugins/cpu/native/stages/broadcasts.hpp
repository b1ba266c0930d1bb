// The operands of a stage that broadcasts them over its items, which are elements or matrices. A
// tile is a run of one block's items, cut so that no two threads write one operand's gradient.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "native/formula.hpp"
#include "native/kernels/views.hpp"
#include "native/operand.hpp"

namespace trainhost::cpu {

// The dimensions before a matrix's two.
inline std::span<const int64_t> stack_of(const sdk::Shape& shape) {
  return std::span(shape).first(std::max<size_t>(shape.size(), 2) - 2);
}

// What a tile needs of one operand.
struct Excerpt {
  const kernels::View* view;  // from an item, counted from `origin`, to the operand's item here
  Index origin;
  Index unit;  // floats in an item
  const float* values;
  float* gradient;  // starts at zero; null where none is wanted

  struct Matrices {
    kernels::Matrix values;  // only to be read
    kernels::Matrix gradient;
  };

  // An item's, with these steps.
  Matrices matrices(Index item, Index row, Index column) const {
    const Index offset = view->element_at(item - origin) * unit;
    return {{const_cast<float*>(values) + offset, row, column},
            {gradient == nullptr ? nullptr : gradient + offset, row, column}};
  }
};

class Broadcasts {
 public:
  explicit Broadcasts(const Plan& plan) : plan_(plan) {}

  // While planning. The operand's items have the shape `own`, and the stage's have `whole`.
  void add(const Operand& operand, std::span<const int64_t> own, std::span<const int64_t> whole);
  // After the last. Each item takes `vectors` of the cache. Fits the input's scratch, and its
  // gradient's.
  void cut(Index items, Index vectors);
  Index tile() const { return tile_; }

  // Calls body(block, items, excerpts) for this thread's tiles, and then writes the gradients.
  template <class Body>
  void for_tiles(const Pass& pass, bool with_gradients, const Body& body) const {
    std::array<Excerpt, kMostTerms> excerpts;
    pass.for_tiles(items_, tile_, [&](Index block, Range items) {
      for (size_t i = 0; i < members_.size(); ++i)
        excerpts[i] = open(pass, members_[i], block, items, with_gradients);
      body(block, items, excerpts.data());
      for (size_t i = 0; i < members_.size(); ++i) {
        if (float* gradient = excerpts[i].gradient)
          members_[i].operand.write_gradient(pass, members_[i].span(block, items), {gradient});
      }
    });
  }

 private:
  struct Member {
    Operand operand;
    kernels::View view;
    Index unit;  // elements in an item
    // Each run of `period` items reads `share` elements that no other does.
    Index period;
    Index share;
    Index scratch = 0;

    Span span(Index block, Range items) const {
      const Range own = Range{items.first / period, divide_up(items.end, period)}.times(share);
      return {block, own.first, own.size()};
    }
  };

  Excerpt open(const Pass& pass, const Member& member, Index block, Range items,
               bool with_gradient) const;

  const Plan& plan_;
  std::vector<Member> members_;
  Index items_ = 0;
  Index tile_ = 1;
};

}  // namespace trainhost::cpu
