// The constants are guesses for an H100, from its data sheet and the kernels that a layer launches.
// The device check's `defaults` stage times the steps to fit them to.
#include "timing.hpp"

#include <trainhost/sdk/costs.hpp>

#include <cmath>

#include "fused/executable.hpp"

namespace trainhost::cuda {
namespace {

// In microseconds. A multiply-add and an element are the forward pass's, on one multiprocessor.
struct StepCosts {
  double step;
  double layer;
  double batch_norm;  // more than another layer
  double multiply_add;
  double element;  // of a layer's output
};

constexpr StepCosts kFusedCosts{10, 1.5, 5, 5e-5, 3e-4};
constexpr StepCosts kGraphCosts{40, 15, 10, 4e-5, 2e-3};
constexpr double kEagerLayer = 60;
constexpr double kRecurrentPosition = 10;

double seconds_of(const StepCosts& costs, const sdk::Program& program, double samples_each) {
  double total = costs.step + (samples_each * ((costs.multiply_add * sdk::multiply_adds(program)) +
                                               (costs.element * sdk::output_elements(program))));
  for (const sdk::Node& node : program.nodes) {
    if (node.inputs.empty()) continue;  // a variable or a constant launches nothing
    total += costs.layer + (node.op == "batch_norm" ? costs.batch_norm : 0);
    // Each layer and direction has four variables.
    if (node.op == "lstm" || node.op == "gru") {
      total += kRecurrentPosition * static_cast<double>(program.input_of(node).shape.back()) *
               static_cast<double>(node.variables.size()) / 4;
    }
  }
  return total / 1e6;
}

}  // namespace

double seconds_to_start(const std::string& backend) {
  if (backend == fused::kBackend) return 2;
  return backend == "inductor" ? 40 : 4;
}

double fused_step_seconds(const sdk::Program& program, const fused::Plan& plan, int64_t samples) {
  return seconds_of(kFusedCosts, program,
                    std::ceil(static_cast<double>(samples) / plan.layout.blocks));
}

double torch_step_seconds(const sdk::Program& program, bool is_captured, int64_t samples,
                          int multiprocessors) {
  StepCosts costs = kGraphCosts;
  if (!is_captured) costs.layer = kEagerLayer;
  return seconds_of(costs, program, static_cast<double>(samples) / multiprocessors);
}

}  // namespace trainhost::cuda
