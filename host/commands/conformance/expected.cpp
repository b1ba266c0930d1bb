#include "commands/conformance/expected.hpp"

#include <trainhost/dropout.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "commands/conformance/violation.hpp"

namespace trainhost::conformance {
namespace {

constexpr size_t kStretches = 64;

double largest_of(std::span<const float> values) {
  float largest = 0;
  for (const float value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

// How far rounding may move any element of `expected`.
double tolerance_of(std::span<const float> expected) {
  return (1e-4 * largest_of(expected)) + 1e-5;
}

std::string coordinates_of(size_t element, const sdk::Shape& shape) {
  sdk::Shape place(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; element /= shape[axis])
    place[axis] = static_cast<int64_t>(element % shape[axis]);
  return sdk::describe(place);
}

void require_close_elements(std::span<const float> given, std::span<const float> expected,
                            double tolerance, const std::string& what) {
  for (size_t i = 0; i < given.size(); ++i) {
    if (std::abs(given[i] - expected[i]) <= tolerance) continue;
    throw Violation(fmt::format("{}{} is {:.6g}, and should be {:.6g}", what,
                                given.size() == 1 ? "" : fmt::format(", element {},", i), given[i],
                                expected[i]));
  }
}

void require_as_stored(std::span<const float> given, std::span<const float> sums, double tolerance,
                       const sdk::Shape& shape, const std::string& what) {
  if (sums.size() == given.size()) {
    require_close_elements(given, sums, tolerance, what);
    return;
  }
  for (size_t stretch = 0; stretch < sums.size(); ++stretch) {
    const size_t first = stretch * given.size() / sums.size();
    const size_t end = (stretch + 1) * given.size() / sums.size();
    double sum = 0;
    for (size_t i = first; i < end; ++i) sum += th_mix(i) % 2 == 0 ? given[i] : -given[i];
    require(std::abs(sum - sums[stretch]) <= tolerance,
            "{} is wrong between its elements {} and {}, whose signed sum is {:.6g}, and should be "
            "{:.6g}",
            what, coordinates_of(first, shape), coordinates_of(end - 1, shape), sum, sums[stretch]);
  }
}

}  // namespace

Expected Expected::take(const sdk::Shape& shape) {
  size_t count = sdk::element_count(shape);
  if (is_summed_) count = std::min(count, kStretches);
  require(count <= rest_.size(), "trainhost's expected values end too soon; install it again");
  Expected next = *this;
  next.rest_ = rest_.first(count);
  rest_ = rest_.subspan(count);
  return next;
}

void Expected::require_next(std::span<const float> given, const sdk::Shape& shape,
                            const std::string& what) {
  const std::span<const float> stored = take(shape).rest_;
  require_as_stored(given, stored, tolerance_of(stored), shape, what);
}

void Expected::require_next(double given, const std::string& what) {
  require_next({{static_cast<float>(given)}}, {}, what);
}

void Expected::require_next_change(std::span<const float> before, std::span<const float> after,
                                   const sdk::Shape& shape, const std::string& what) {
  const std::span<const float> stored = take(shape).rest_;
  std::vector<float> change(after.size());
  std::ranges::transform(after, before, change.begin(), std::minus());
  // Each new weight is rounded by up to 6e-8 of itself, and a sum adds those errors at random.
  const double terms = static_cast<double>(change.size()) / static_cast<double>(stored.size());
  const double rounding = 1e-6 * largest_of(before) * std::sqrt(terms);
  require_as_stored(change, stored, (1e-3 * largest_of(stored)) + rounding, shape, what);
}

void require_close(std::span<const float> given, std::span<const float> expected,
                   const std::string& what) {
  require_close_elements(given, expected, tolerance_of(expected), what);
}

}  // namespace trainhost::conformance
