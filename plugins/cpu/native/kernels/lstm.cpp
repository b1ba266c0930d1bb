#include "native/kernels/lstm.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "native/kernels/lstm.cpp"
#include <hwy/foreach_target.h>

#include "native/kernels/exponential-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace trainhost::cpu::kernels::HWY_NAMESPACE {
namespace {

// In two loops, whose iterations overlap better than one long chain's.
void advance_cell(Cell cell, const float* bias, float* hidden) {
  const Index gate = cell.size * kLanes;
  for (Index unit = 0; unit < cell.size; ++unit) {
    float* gates = cell.gates + (unit * kLanes);
    const auto given = [&](Index which) HWY_ATTR {
      return hn::Add(load(gates + (which * gate)), splat(bias[unit + (which * cell.size)]));
    };
    const Vector input = sigmoid(given(0));
    const Vector forget = sigmoid(given(1));
    const Vector fresh = tanh(given(2));
    const Vector output = sigmoid(given(3));
    store(input, gates);
    store(forget, gates + gate);
    store(fresh, gates + (2 * gate));
    store(output, gates + (3 * gate));
    store(hn::MulAdd(forget, load(cell.earlier + (unit * kLanes)), hn::Mul(input, fresh)),
          cell.state + (unit * kLanes));
  }
  for (Index i = 0; i < gate; i += kLanes) {
    const Vector squashed = tanh(load(cell.state + i));
    store(squashed, cell.squashed + i);
    store(hn::Mul(load(cell.gates + (3 * gate) + i), squashed), hidden + i);
  }
}

void reverse_cell(Cell cell, const float* hidden_gradient, float* state_gradient,
                  float* gate_gradients) {
  const Index gate = cell.size * kLanes;
  for (Index i = 0; i < gate; i += kLanes) {
    const Vector input = load(cell.gates + i);
    const Vector forget = load(cell.gates + gate + i);
    const Vector fresh = load(cell.gates + (2 * gate) + i);
    const Vector output = load(cell.gates + (3 * gate) + i);
    const Vector squashed = load(cell.squashed + i);
    const Vector of_hidden = load(hidden_gradient + i);
    const Vector of_state =
        hn::MulAdd(hn::Mul(of_hidden, output), hn::NegMulAdd(squashed, squashed, splat(1)),
                   load(state_gradient + i));
    float* to = gate_gradients + i;
    store(hn::Mul(hn::Mul(of_state, fresh), hn::NegMulAdd(input, input, input)), to);
    store(hn::Mul(hn::Mul(of_state, load(cell.earlier + i)), hn::NegMulAdd(forget, forget, forget)),
          to + gate);
    store(hn::Mul(hn::Mul(of_state, input), hn::NegMulAdd(fresh, fresh, splat(1))),
          to + (2 * gate));
    store(hn::Mul(hn::Mul(of_hidden, squashed), hn::NegMulAdd(output, output, output)),
          to + (3 * gate));
    store(hn::Mul(of_state, forget), state_gradient + i);
  }
}

}  // namespace
}  // namespace trainhost::cpu::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainhost::cpu::kernels {

HWY_EXPORT(advance_cell);
HWY_EXPORT(reverse_cell);

void advance_cell(const Cell& cell, const float* bias, float* hidden) {
  HWY_DYNAMIC_DISPATCH(advance_cell)(cell, bias, hidden);
}

void reverse_cell(const Cell& cell, const float* hidden_gradient, float* state_gradient,
                  float* gate_gradients) {
  HWY_DYNAMIC_DISPATCH(reverse_cell)(cell, hidden_gradient, state_gradient, gate_gradients);
}

}  // namespace trainhost::cpu::kernels
#endif
