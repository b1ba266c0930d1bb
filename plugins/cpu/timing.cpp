// Estimates of time for `--backend auto`. The constants are fitted to the steps of configs/bench on
// an EPYC with AVX2.
#include <trainhost/sdk/costs.hpp>

#include <algorithm>
#include <cmath>

#include "device.hpp"
#include "native/plan.hpp"

namespace trainhost::cpu {
namespace {

// Seconds on one thread. The first three are for one vector of samples.
struct StepCosts {
  double multiply_add;
  double element;  // of a layer's output
  double cell;     // of a recurrent layer, at one position
  double call;     // a layer, or a recurrent layer's position, which no thread shares
};

constexpr StepCosts kNativeCosts{0.19e-9, 3e-9, 50e-9, 0};
constexpr StepCosts kTorchCosts{0.25e-9, 30e-9, 200e-9, 60e-6};
constexpr double kSecondsToUpdateAParameter = 1e-9;
// Two threads are 1.8 times as fast as one, and sixteen 10 times.
constexpr double kThreadExponent = 0.85;

double seconds_to_start(const std::string& backend) {
  if (backend == "native") return 0.01;
  return backend == "inductor" ? 30 : 1;
}

}  // namespace

sdk::TimeEstimate estimate_cpu_time(const sdk::Program& program, int64_t samples,
                                    const std::string& backend, int64_t lanes, int64_t threads) {
  const StepCosts& costs = backend == "native" ? kNativeCosts : kTorchCosts;
  double cells = 0;
  auto calls = static_cast<double>(program.nodes.size());
  for (const sdk::Node& node : program.nodes) {
    if (node.op != "lstm" && node.op != "gru") continue;
    // Each layer and direction has four variables.
    const double positions = static_cast<double>(program.input_of(node).shape.back()) *
                             static_cast<double>(node.variables.size()) / 4;
    cells += positions * static_cast<double>(node.integer("hidden_size"));
    calls += positions / 2;
  }
  const double share = static_cast<double>(samples) / static_cast<double>(lanes);
  const double vectors = backend == "native" ? std::ceil(share) : share;
  const double shared =
      (vectors * ((3 * sdk::multiply_adds(program) * costs.multiply_add) +
                  (sdk::output_elements(program) * costs.element) + (cells * costs.cell))) +
      (static_cast<double>(program.parameter_count()) * kSecondsToUpdateAParameter);
  return {seconds_to_start(backend),
          (calls * costs.call) + (shared / std::pow(threads, kThreadExponent))};
}

std::optional<sdk::TimeEstimate> CpuDevice::estimate_time(const sdk::Program& program,
                                                          const sdk::CompileOptions& options) {
  const std::string backend = choose_backend(program, options, abilities_).name;
  const int64_t samples = options.usual_samples > 0 ? options.usual_samples : options.max_samples;
  // The native backend's plan has only as many threads as a step has work for.
  const Plan plan(program, samples, {threads_});
  return estimate_cpu_time(program, samples, backend, plan.lanes, plan.threads);
}

}  // namespace trainhost::cpu
