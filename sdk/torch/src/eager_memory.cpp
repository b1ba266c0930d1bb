#include <trainhost/sdk/optimizer.hpp>
#include <trainhost/torch/eager.hpp>

#include <algorithm>

namespace trainhost::kit {
namespace {

// What an op's output costs an element until the forward pass ends.
uint64_t bytes_per_element(const sdk::Node& node) {
  if (node.op == "flatten") return 0;                                   // a view
  if (node.op == "max_pool1d") return sizeof(float) + sizeof(int64_t);  // and its indices
  if (node.op == "dropout") return sizeof(float) + sizeof(bool);        // and its mask
  return sizeof(float);
}

}  // namespace

ThMemoryEstimate estimate_eager_memory(const sdk::Program& program, int64_t max_samples) {
  const sdk::Optimizer optimizer = sdk::read_optimizer(program.optimizer);
  ThMemoryEstimate estimate{};
  uint64_t largest_parameter = 0;
  for (const sdk::Variable& variable : program.variables) {
    const uint64_t bytes = sdk::element_count(variable.shape) * sizeof(float);
    estimate.parameter_bytes += bytes;
    if (variable.is_parameter) estimate.gradient_bytes += bytes;
    largest_parameter = std::max(largest_parameter, bytes);
  }
  estimate.optimizer_bytes = estimate.gradient_bytes * optimizer.slots.size();

  uint64_t largest_temporary = 0;
  for (const sdk::Node& node : program.nodes) {
    const uint64_t elements = sdk::element_count(program.output_of(node).shape) * max_samples;
    estimate.activation_bytes += elements * bytes_per_element(node);
    // A gradient and a reordered copy; for dropout, the generator's int64 tensors.
    const uint64_t temporary = node.op == "dropout" ? 4 * sizeof(int64_t) : 2 * sizeof(float);
    largest_temporary = std::max(largest_temporary, elements * temporary);
  }
  // The backward pass and Adam's denominators do not overlap.
  const bool adam = optimizer.kind != sdk::Optimizer::Kind::sgd;
  estimate.workspace_bytes =
      std::max(largest_temporary + largest_parameter, adam ? estimate.gradient_bytes : 0);
  return estimate;
}

}  // namespace trainhost::kit
