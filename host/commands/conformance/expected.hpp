// Compares tensors with PyTorch's, as expected.safetensors has them.
#pragma once

#include <span>
#include <string>

#include "commands/conformance/cases.hpp"

namespace trainhost::conformance {

// One entry of the file, which holds several tensors in turn. A large case stores a long tensor as
// the sums of its stretches, with a random sign for each element. So every element counts, and
// errors that are alike do not cancel.
class Expected {
 public:
  Expected(const Case& model, const std::string& entry)
      : rest_(model.expected.at(entry)), is_summed_(model.is_large()) {}

  // Takes the next tensor off, to be compared later.
  Expected take(const sdk::Shape& shape);

  // Each compares with the next tensor, and throws a Violation that names `what` and the elements.
  void require_next(std::span<const float> given, const sdk::Shape& shape, const std::string& what);
  void require_next(double given, const std::string& what);
  // Compares `after` - `before`, since an update is too small a part of a weight to show in it.
  void require_next_change(std::span<const float> before, std::span<const float> after,
                           const sdk::Shape& shape, const std::string& what);

 private:
  std::span<const float> rest_;
  bool is_summed_;
};

// Throws a Violation that names `what` and the element, unless they agree but for rounding.
void require_close(std::span<const float> given, std::span<const float> expected,
                   const std::string& what);

}  // namespace trainhost::conformance
