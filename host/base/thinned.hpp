// Evenly spaced elements of a stream of any length, in bounded memory.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

namespace trainhost {

template <class Element>
class Thinned {
 public:
  // Of a long stream, between half of `most` and `most` are kept. `most` is even.
  explicit Thinned(size_t most) : most_(most) {}

  // Null if the stream's next element is not kept; else its place, valid until the next call.
  Element* next() {
    if (seen_++ % stride_ != 0) return nullptr;
    if (kept_.size() == most_) {
      for (size_t i = 1; i < most_ / 2; ++i) kept_[i] = std::move(kept_[2 * i]);
      kept_.resize(most_ / 2);
      stride_ *= 2;
    }
    return &kept_.emplace_back();
  }

  const std::vector<Element>& kept() const { return kept_; }

 private:
  size_t most_;
  size_t seen_ = 0;
  size_t stride_ = 1;
  std::vector<Element> kept_;
};

}  // namespace trainhost
