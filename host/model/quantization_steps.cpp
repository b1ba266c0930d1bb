#include "model/quantization_steps.hpp"

#include <trainhost/sdk/quantization.hpp>

#include <algorithm>
#include <cmath>
#include <limits>

namespace trainhost {
namespace {

float rounded(float weight, float step, float highest) {
  return std::clamp(std::nearbyint(weight * (1 / step)), -highest, highest) * step;
}

// With a few levels, clipping the largest weights costs less than rounding all the others to 0.
float least_error_step(std::span<const float> weights, double widest, float highest) {
  constexpr int kTries = 32;
  float best = 0;
  double least = std::numeric_limits<double>::infinity();
  for (int i = kTries; i > kTries / 8; --i) {
    const auto step = static_cast<float>(widest * i / kTries);
    double error = 0;
    for (const float weight : weights)
      error += std::pow(weight - rounded(weight, step, highest), 2);
    if (error < least) best = step;
    least = std::min(least, error);
  }
  return best;
}

}  // namespace

float power_of_two_above(double value) {
  return static_cast<float>(std::exp2(std::ceil(std::log2(std::max(value, kLeastStep)))));
}

std::vector<float> weight_steps(const Network& network, const SoleUsers& users,
                                const sdk::Node& node, int64_t bits) {
  const std::span<const float> weights = network.variable(node, 0);
  std::vector<float> steps(network.bias_of(node).size());
  const sdk::Node* norm = foldable_norm(network.program, users, node);
  const std::vector<float> factors = norm == nullptr ? std::vector<float>(steps.size(), 1)
                                                     : batch_norm_affine(network, *norm).factor;
  const size_t fan_in = weights.size() / steps.size();
  const auto highest = static_cast<float>(sdk::highest_weight_level(bits));
  for (size_t i = 0; i < steps.size(); ++i) {
    const std::span<const float> own = weights.subspan(i * fan_in, fan_in);
    const auto [low, high] = std::ranges::minmax(own);
    const double widest = std::max<double>(std::max(-low, high) / highest, kLeastStep);
    const double factor = std::max<double>(std::abs(factors[i]), kLeastStep);
    steps[i] = bits == 8 ? static_cast<float>(power_of_two_above(widest * factor) / factor)
                         : least_error_step(own, widest, highest);
  }
  return steps;
}

void round_to_steps(std::span<float> weights, std::span<const float> steps, int64_t highest_level) {
  const size_t fan_in = weights.size() / steps.size();
  for (size_t i = 0; i < weights.size(); ++i)
    weights[i] = rounded(weights[i], steps[i / fan_in], static_cast<float>(highest_level));
}

void update_weight_steps(Network& network) {
  const SoleUsers users = sole_users(network.program);
  for (const sdk::Node& node : network.program.nodes) {
    if (!is_product(node)) continue;
    std::vector<float>& steps = network.weights[node.variables.back()];
    if (node.integer("weight_bits") == 8 || steps[0] == 0)
      steps = weight_steps(network, users, node, node.integer("weight_bits"));
  }
}

void update_activation_steps(Network& network) {
  for (const sdk::Node& node : network.program.nodes) {
    if (node.op != "fake_quantize") continue;
    // A range of just 2^n steps, as a sigmoid's, gives up its last level and not a bit.
    const auto levels = static_cast<double>(sdk::activation_levels(node).high + 1);
    network.weights[node.variables[0]][0] =
        power_of_two_above(network.variable(node, 1)[0] / levels);
  }
}

}  // namespace trainhost
