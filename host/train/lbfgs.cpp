#include "train/lbfgs.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <ranges>
#include <utility>

namespace trainhost {
namespace {

using Vector = std::vector<float>;

constexpr double kSufficientDecrease = 1e-4;
constexpr double kCurvature = 0.9;
constexpr double kLeastGradient = 1e-7;
constexpr double kLeastChange = 1e-9;
constexpr int kMostProbes = 25;

double dot(const Vector& a, const Vector& b) {
  double sum = 0;
  for (size_t i = 0; i < a.size(); ++i) sum += double{a[i]} * b[i];
  return sum;
}

// a + factor * b
Vector moved(Vector a, double factor, const Vector& b) {
  for (size_t i = 0; i < a.size(); ++i) a[i] = static_cast<float>(a[i] + (factor * b[i]));
  return a;
}

Vector scaled(Vector a, double factor) {
  for (float& element : a) element = static_cast<float>(element * factor);
  return a;
}

double largest_magnitude(const Vector& a) {
  return std::abs(std::ranges::max(a, {}, [](float element) { return std::abs(element); }));
}

Vector search_direction(const LbfgsMemory& memory) {
  Vector direction = scaled(memory.current.gradient, -1);
  if (memory.pairs.empty()) return direction;
  std::vector<double> shares;
  for (const auto& [move, change] : std::views::reverse(memory.pairs)) {
    shares.push_back(dot(move, direction) / dot(move, change));
    direction = moved(std::move(direction), -shares.back(), change);
  }
  const LbfgsMemory::Pair& newest = memory.pairs.back();
  direction = scaled(std::move(direction), dot(newest.move, newest.gradient_change) /
                                               dot(newest.gradient_change, newest.gradient_change));
  for (const auto& [move, change] : memory.pairs) {
    const double correction = shares.back() - (dot(change, direction) / dot(move, change));
    direction = moved(std::move(direction), correction, move);
    shares.pop_back();
  }
  return direction;
}

// The objective along the direction.
struct LinePoint {
  double length = 0;
  double value = 0;
  double slope = 0;
};

// Where the cubic through both is lowest, or else the middle of the bounds.
double cubic_minimum(LinePoint a, LinePoint b, double low, double high) {
  if (a.length > b.length) std::swap(a, b);
  const double sum = a.slope + b.slope - (3 * (a.value - b.value) / (a.length - b.length));
  const double root = std::sqrt((sum * sum) - (a.slope * b.slope));
  const double length = b.length - ((b.length - a.length) * (b.slope + root - sum) /
                                    (b.slope - a.slope + (2 * root)));
  return std::isnan(length) ? std::midpoint(low, high) : std::clamp(length, low, high);
}

class LineSearch {
 public:
  // Lengths that differ by less than `resolution` count as one.
  LineSearch(const LinePoint& start, double resolution,
             std::function<LinePoint(double length)> probe)
      : start_(start), resolution_(resolution), probe_(std::move(probe)) {}

  // Lengthens the step until it is good, or has passed a good one.
  LinePoint run(double length) {
    LinePoint before = start_;
    LinePoint now = probe_(length);
    for (; trials_ < kMostProbes; ++trials_) {
      if (!falls_enough(now) || (trials_ > 1 && now.value >= before.value))
        return zoom(before, now);
      if (is_flat_enough(now)) return now;
      if (now.slope >= 0) return zoom(before, now);
      length = cubic_minimum(before, now, now.length + (0.01 * (now.length - before.length)),
                             10 * now.length);
      before = std::exchange(now, probe_(length));
    }
    return zoom(start_, now);
  }

 private:
  bool falls_enough(const LinePoint& probe) const {
    return probe.value <= start_.value + (kSufficientDecrease * probe.length * start_.slope);
  }

  bool is_flat_enough(const LinePoint& probe) const {
    return std::abs(probe.slope) <= -kCurvature * start_.slope;
  }

  // A length in the outer tenths of the bracket is taken once, but not twice in a row.
  double next_length(const LinePoint& a, const LinePoint& b) {
    const auto [low, high] = std::minmax(a.length, b.length);
    const double length = cubic_minimum(a, b, low, high);
    const double margin = 0.1 * (high - low);
    const double inner = std::clamp(length, low + margin, high - margin);
    was_near_end_ = length != inner && !was_near_end_ && length > low && length < high;
    return was_near_end_ ? length : inner;
  }

  LinePoint zoom(LinePoint best, LinePoint other) {
    if (other.value < best.value) std::swap(best, other);
    for (; trials_ < kMostProbes && std::abs(other.length - best.length) >= resolution_;
         ++trials_) {
      const LinePoint now = probe_(next_length(best, other));
      if (!falls_enough(now) || now.value >= best.value) {
        other = now;
        if (other.value < best.value) std::swap(best, other);
        continue;
      }
      if (is_flat_enough(now)) return now;
      if (now.slope * (other.length - best.length) >= 0) other = best;
      best = now;
    }
    return best;
  }

  LinePoint start_;
  double resolution_;
  std::function<LinePoint(double)> probe_;
  int trials_ = 0;
  bool was_near_end_ = false;
};

}  // namespace

double lbfgs_iterate(const Objective& objective, size_t history, Vector& point,
                     LbfgsMemory& memory) {
  double length = 1;
  if (memory.current.gradient.empty()) {
    memory.current = objective(point);
    double size = 0;
    for (const float element : memory.current.gradient) size += std::abs(element);
    length = std::min(1.0, 1 / size);
  }
  const Vector direction = search_direction(memory);
  const LinePoint start{0, memory.current.value, dot(memory.current.gradient, direction)};
  const bool descends = std::isfinite(start.value) && start.slope <= -kLeastChange;
  if (!descends || largest_magnitude(memory.current.gradient) <= kLeastGradient) return 0;

  Evaluation last;
  double last_length = 0;
  const auto probe = [&](double at) {
    last = objective(moved(point, last_length = at, direction));
    const double slope = dot(last.gradient, direction);
    const bool is_finite = std::isfinite(last.value) && std::isfinite(slope);
    return LinePoint{at, is_finite ? last.value : std::numeric_limits<double>::infinity(), slope};
  };
  length = LineSearch(start, kLeastChange / largest_magnitude(direction), probe).run(length).length;
  if (length == 0) return 0;
  if (length != last_length) probe(length);

  point = moved(std::move(point), length, direction);
  LbfgsMemory::Pair pair{scaled(direction, length),
                         moved(last.gradient, -1, memory.current.gradient)};
  if (dot(pair.move, pair.gradient_change) > 1e-10) memory.pairs.push_back(std::move(pair));
  while (memory.pairs.size() > history) memory.pairs.pop_front();
  memory.current = std::move(last);
  return length;
}

}  // namespace trainhost
