#include <algorithm>
#include <cmath>
#include <map>

#include "loops.hpp"

namespace loops {
namespace {

// One element of one member's target. Its outputs lie `stride` apart.
struct Element {
  const sdk::Node& node;
  double target;
  int64_t outputs;
  int64_t stride;
  const float* first;
  float* first_gradient;
  double factor;

  double output(int64_t i = 0) const { return first[i * stride]; }
  void add_slope(double slope, int64_t i = 0) const {
    first_gradient[i * stride] += static_cast<float>(factor * slope);
  }
};

double softplus(double x) {
  return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
}

double sigmoid(double x) {
  return 1 / (1 + std::exp(-x));
}

double cross_entropy(const Element& e) {
  if (e.target < 0) return 0;
  const double smoothing = e.node.real_or("label_smoothing", 0);
  double largest = e.output();
  for (int64_t i = 1; i < e.outputs; ++i) largest = std::max(largest, e.output(i));
  double total = 0;
  for (int64_t i = 0; i < e.outputs; ++i) total += std::exp(e.output(i) - largest);
  double loss = 0;
  for (int64_t i = 0; i < e.outputs; ++i) {
    const double logarithm = e.output(i) - largest - std::log(total);
    const double wanted = (smoothing / static_cast<double>(e.outputs)) +
                          (i == static_cast<int64_t>(e.target) ? 1 - smoothing : 0);
    loss -= wanted * logarithm;
    e.add_slope(std::exp(logarithm) - wanted, i);
  }
  return loss;
}

double binary_cross_entropy(const Element& e) {
  const double wanted = std::lerp(e.target, 0.5, e.node.real_or("label_smoothing", 0));
  e.add_slope(sigmoid(e.output()) - wanted);
  return softplus(e.output()) - (e.output() * wanted);
}

double mse(const Element& e) {
  const double error = e.output() - e.target;
  e.add_slope(2 * error);
  return error * error;
}

double mae(const Element& e) {
  const double error = e.output() - e.target;
  e.add_slope(error == 0 ? 0 : std::copysign(1, error));
  return std::abs(error);
}

double huber(const Element& e) {
  const double error = e.output() - e.target;
  const double slope = std::clamp(error, -e.node.real("delta"), e.node.real("delta"));
  e.add_slope(slope);
  return slope * (error - (slope / 2));
}

double gaussian_nll(const Element& e) {
  const double error = e.output() - e.target;
  const double variance = softplus(e.output(1)) + e.node.real("eps");
  e.add_slope(error / variance);
  e.add_slope((1 - (error * error / variance)) / (2 * variance) * sigmoid(e.output(1)), 1);
  return ((error * error / variance) + std::log(variance)) / 2;
}

double quantile(const Element& e) {
  double loss = 0;
  for (int64_t i = 0; i < e.outputs; ++i) {
    const double error = e.output(i) - e.target;
    const double slope =
        ((error > 0 ? 1 : 0) - e.node.reals("quantiles")[i]) / static_cast<double>(e.outputs);
    e.add_slope(slope, i);
    loss += slope * error;
  }
  return loss;
}

struct Loss {
  double (*of)(const Element& element);
  std::string_view attribute{};
};

const Loss& find_loss(const sdk::Node& node) {
  static const std::map<std::string_view, Loss> losses{
      {"binary_cross_entropy", {binary_cross_entropy, "label_smoothing"}},
      {"cross_entropy", {cross_entropy, "label_smoothing"}},
      {"gaussian_nll", {gaussian_nll, "eps"}},
      {"huber", {huber, "delta"}},
      {"mae", {mae}},
      {"mse", {mse}},
      {"quantile", {quantile, "quantiles"}},
      {"step_cross_entropy", {cross_entropy, "label_smoothing"}}};
  const auto found = losses.find(node.op);
  if (found == losses.end()) node.decline("this op is not supported");
  return found->second;
}

}  // namespace

void check_loss(const sdk::Node& loss) {
  loss.accept_only({find_loss(loss).attribute, "members", "penalty"});
}

// The output is [members, outputs of an element, the target's elements].
double add_loss(const sdk::Node& loss, std::span<const float> output, std::span<const float> target,
                double factor, float* gradient) {
  const int64_t elements = std::ssize(target);
  const int64_t member_size = std::ssize(output) / loss.integer_or("members", 1);
  const double share = 1 / static_cast<double>(elements);
  double total = 0;
  for (int64_t first = 0; first < std::ssize(output); first += member_size) {
    for (int64_t i = 0; i < elements; ++i) {
      total += find_loss(loss).of({loss, target[i], member_size / elements, elements,
                                   &output[first + i], gradient + first + i, factor * share});
    }
  }
  return total * share;
}

}  // namespace loops
