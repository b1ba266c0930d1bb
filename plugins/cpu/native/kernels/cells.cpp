#include "native/kernels/cells.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "native/kernels/cells.cpp"
#include <hwy/foreach_target.h>

#include "native/kernels/exponential-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace trainhost::cpu::kernels::HWY_NAMESPACE {
namespace {

// In two loops, whose iterations overlap better than one long chain's.
void advance_lstm(const LstmCell& given_cell, const float* bias, float* hidden) {
  const LstmCell cell = given_cell;
  const Index gate = cell.size * kLanes;
  for (Index unit = 0; unit < cell.units; ++unit) {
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
  for (Index i = 0; i < cell.units * kLanes; i += kLanes) {
    const Vector squashed = tanh(load(cell.state + i));
    store(squashed, cell.squashed + i);
    store(hn::Mul(load(cell.gates + (3 * gate) + i), squashed), hidden + i);
  }
}

void reverse_lstm(const LstmCell& given_cell, const float* hidden_gradient, float* state_gradient,
                  float* gate_gradients) {
  const LstmCell cell = given_cell;
  const Index gate = cell.size * kLanes;
  for (Index i = 0; i < cell.units * kLanes; i += kLanes) {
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

void advance_gru(const GruCell& given_cell, const float* recurrent, float* hidden) {
  const GruCell cell = given_cell;
  const Index gate = cell.size * kLanes;
  for (Index unit = 0; unit < cell.units * kLanes; unit += kLanes) {
    for (const Index i : {unit, unit + gate})
      store(sigmoid(hn::Add(load(cell.gates + i), load(recurrent + i))), cell.gates + i);
  }
  for (Index i = 0; i < cell.units * kLanes; i += kLanes) {
    float* gates = cell.gates + i;
    const Vector recalled = load(recurrent + (2 * gate) + i);
    const Vector fresh = tanh(hn::MulAdd(load(gates), recalled, load(gates + (2 * gate))));
    store(recalled, cell.recalled + i);
    store(fresh, gates + (2 * gate));
    store(hn::MulAdd(load(gates + gate), hn::Sub(load(cell.earlier + i), fresh), fresh),
          hidden + i);
  }
}

void reverse_gru(const GruCell& given_cell, const float* hidden_gradient, float* earlier_gradient,
                 float* gate_gradients, float* recurrent_gradients) {
  const GruCell cell = given_cell;
  const Index gate = cell.size * kLanes;
  for (Index i = 0; i < cell.units * kLanes; i += kLanes) {
    const Vector reset = load(cell.gates + i);
    const Vector update = load(cell.gates + gate + i);
    const Vector fresh = load(cell.gates + (2 * gate) + i);
    const Vector of_hidden = load(hidden_gradient + i);
    const Vector of_fresh =
        hn::Mul(hn::NegMulAdd(of_hidden, update, of_hidden), hn::NegMulAdd(fresh, fresh, splat(1)));
    const Vector of_reset =
        hn::Mul(hn::Mul(of_fresh, load(cell.recalled + i)), hn::NegMulAdd(reset, reset, reset));
    const Vector of_update = hn::Mul(hn::Mul(of_hidden, hn::Sub(load(cell.earlier + i), fresh)),
                                     hn::NegMulAdd(update, update, update));
    for (float* to : {gate_gradients + i, recurrent_gradients + i}) {
      store(of_reset, to);
      store(of_update, to + gate);
    }
    store(of_fresh, gate_gradients + (2 * gate) + i);
    store(hn::Mul(of_fresh, reset), recurrent_gradients + (2 * gate) + i);
    add_to(hn::Mul(of_hidden, update), earlier_gradient + i);
  }
}

}  // namespace
}  // namespace trainhost::cpu::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainhost::cpu::kernels {

HWY_EXPORT(advance_lstm);
HWY_EXPORT(reverse_lstm);
HWY_EXPORT(advance_gru);
HWY_EXPORT(reverse_gru);

void advance_lstm(const LstmCell& cell, const float* bias, float* hidden) {
  HWY_DYNAMIC_DISPATCH(advance_lstm)(cell, bias, hidden);
}

void reverse_lstm(const LstmCell& cell, const float* hidden_gradient, float* state_gradient,
                  float* gate_gradients) {
  HWY_DYNAMIC_DISPATCH(reverse_lstm)(cell, hidden_gradient, state_gradient, gate_gradients);
}

void advance_gru(const GruCell& cell, const float* recurrent, float* hidden) {
  HWY_DYNAMIC_DISPATCH(advance_gru)(cell, recurrent, hidden);
}

void reverse_gru(const GruCell& cell, const float* hidden_gradient, float* earlier_gradient,
                 float* gate_gradients, float* recurrent_gradients) {
  HWY_DYNAMIC_DISPATCH(reverse_gru)(cell, hidden_gradient, earlier_gradient, gate_gradients,
                                    recurrent_gradients);
}

}  // namespace trainhost::cpu::kernels
#endif
