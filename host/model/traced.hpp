// A tensor of a program that is being built.
#pragma once

#include <fmt/format.h>
#include <trainhost/sdk/program.hpp>

#include <cstdint>
#include <stdexcept>
#include <utility>

namespace trainhost {

inline constexpr size_t kMostDimensions = 8;
inline constexpr double kMostSampleElements = 0x1p31;
// What stands for infinity in a mask or a padding. Files hold finite numbers alone, and the sum of
// two of these is still one.
inline constexpr double kHuge = 1e30;

// Its shape may be another than its value's, with the same elements in the same order: a reshape
// becomes a node only once an op needs it. The default stands for an operand that is left out.
struct Traced {
  int32_t value = -1;
  sdk::Shape shape{};  // empty for a scalar

  bool is_given() const { return value >= 0; }
};

// An op that does not suit its operands. Whoever knows the place in the user's file adds that.
class TraceError : public std::runtime_error {
 public:
  template <class... Arguments>
  explicit TraceError(fmt::format_string<Arguments...> format, Arguments&&... arguments)
      : std::runtime_error(fmt::format(format, std::forward<Arguments>(arguments)...)) {}
};

}  // namespace trainhost
