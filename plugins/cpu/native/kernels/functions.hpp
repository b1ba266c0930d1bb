// The ops that compute each element from the same element of their operands, and their slopes.
#pragma once

#include <array>
#include <cstdint>

#include "native/kernels/layout.hpp"

namespace trainhost::cpu::kernels {

enum class Function : uint8_t {
  relu,
  relu6,
  leaky_relu,
  elu,
  gelu,
  silu,
  hardswish,
  softplus,
  tanh,
  sigmoid,
  exp,
  log,
  sqrt,
  erf,
  sin,
  round,
  detach,
  plus,
  minus,
  multiply,
  divide,
  less,
  equal,
  where
};

constexpr int operand_count(Function function) {
  if (function == Function::where) return 3;
  return function >= Function::plus ? 2 : 1;
}

constexpr bool passes_gradient(Function function, int operand) {
  using enum Function;
  return function != round && function != detach && function != less && function != equal &&
         (function != where || operand > 0);
}

// Whether the slope follows from the result, which is cheaper than from the operand again.
constexpr bool slope_reads_result(Function function) {
  using enum Function;
  return function == relu || function == tanh || function == sigmoid || function == exp ||
         function == sqrt;
}

// Whether the slope for `operand` depends on the operand `other`.
constexpr bool slope_reads(Function function, int operand, int other) {
  using enum Function;
  if (function == multiply) return other != operand;
  if (function == divide) return operand == 1 || other == 1;
  if (function == where) return other == 0;
  return function != plus && function != minus && !slope_reads_result(function);
}

// A function on `count` vectors of each operand.
struct Application {
  Function function = Function::detach;
  Index count = 0;
  std::array<const float*, 3> operands{};
  float parameter = 0;  // the negative slope, or alpha
};

// `out` may be an operand.
void apply(const Application& application, float* out);

// out = gradient * the slope for one operand, or with `accumulate` that added to it.
struct Reversal {
  int operand = 0;
  const float* result = nullptr;
  const float* gradient = nullptr;
  float* out = nullptr;
  bool accumulate = false;
};

// Reads only what slope_reads and slope_reads_result name.
void apply_slope(const Application& application, const Reversal& reversal);

}  // namespace trainhost::cpu::kernels
