// Seeded draws that are the same with every compiler: the standard fixes its engines, but not its
// distributions or std::shuffle.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <random>
#include <span>
#include <utility>

namespace trainhost {

class Random {
 public:
  enum class Purpose : uint8_t {
    weights,
    order,
    generated_data,
    split,
    augmentation,
    validation,
    search,
    perturbation,
    fitted_layers,
    folds,
    distillation
  };

  // Each (purpose, index) has its own stream, so one use never shifts another's numbers.
  Random(uint64_t seed, Purpose purpose, uint64_t index)
      : engine_(scramble(scramble(scramble(seed) + static_cast<uint64_t>(purpose)) + index)) {}

  // A number in [0, 1).
  double uniform() { return static_cast<double>(engine_() >> 11U) * 0x1p-53; }
  double uniform(double low, double high) { return low + ((high - low) * uniform()); }
  // A whole number in [0, count).
  size_t below(size_t count) { return engine_() % count; }

  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

  template <class Element>
  void shuffle(std::span<Element> elements) {
    for (size_t left = elements.size(); left > 1; --left) {
      std::swap(elements[left - 1], elements[below(left)]);
    }
  }

 private:
  // SplitMix64's output function.
  static uint64_t scramble(uint64_t x) {
    x += 0x9e3779b97f4a7c15U;
    x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27U)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31U);
  }

  std::mt19937_64 engine_;
};

}  // namespace trainhost
