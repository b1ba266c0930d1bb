#include "commands/conformance/draws.hpp"

#include <trainhost/dropout.h>

#include <cmath>

namespace trainhost::conformance {
namespace {

constexpr uint32_t kInputStream = 0;
constexpr uint32_t kTargetStream = 1;
constexpr uint32_t kFirstVariableStream = 2;

uint32_t drawn_bits(uint32_t seed, uint32_t stream, uint32_t place) {
  return th_mix(th_mix(th_mix(seed) ^ stream) ^ th_mix(place)) >> 8U;
}

std::vector<float> drawn_around(double centre, double spread, uint32_t seed, uint32_t stream,
                                int64_t count) {
  std::vector<float> numbers(count);
  for (uint32_t place = 0; place < numbers.size(); ++place) {
    const double unit = (drawn_bits(seed, stream, place) * 0x1p-23) - 1;
    numbers[place] = static_cast<float>(centre + (spread * unit));
  }
  return numbers;
}

}  // namespace

std::vector<float> drawn_inputs(uint32_t seed, int64_t count) {
  return drawn_around(0, 2, seed, kInputStream, count);
}

std::vector<float> drawn_targets(uint32_t seed, int64_t count, int64_t classes) {
  if (classes == 0) return drawn_around(0, 1, seed, kTargetStream, count);
  std::vector<float> labels(count);
  for (uint32_t place = 0; place < labels.size(); ++place)
    labels[place] = static_cast<float>(drawn_bits(seed, kTargetStream, place) % classes);
  return labels;
}

Weights drawn_weights(uint32_t seed, const sdk::Program& program) {
  Weights weights;
  for (const sdk::Variable& variable : program.variables) {
    const int64_t count = sdk::element_count(variable.shape);
    double centre = 0;
    double spread = 0.5;
    if (variable.shape.size() > 1) {
      // A product then keeps its input's variance, however many terms it has.
      spread = std::sqrt(3 * static_cast<double>(variable.shape[0]) / static_cast<double>(count));
    } else if (variable.name.ends_with("weight") || variable.name.ends_with("var")) {
      centre = 1;
    }
    weights.push_back(
        drawn_around(centre, spread, seed, kFirstVariableStream + weights.size(), count));
  }
  return weights;
}

}  // namespace trainhost::conformance
