#include "model/checking.hpp"

#include <trainhost/sdk/primitives.hpp>

#include <algorithm>

#include "model/primitive_shapes.hpp"
#include "model/tracer.hpp"

namespace trainhost {
namespace {

// A layer's attributes repeat its weight's sizes, and backends read either.
void check_stated_sizes(const sdk::Node& node, const sdk::Shape& weight) {
  sdk::Shape stated{node.integer(node.op == "linear" ? "out_features" : "out_channels"),
                    weight.at(1)};
  if (node.op != "linear")
    std::ranges::copy(node.integers("kernel_size"), std::back_inserter(stated));
  const auto count = 1 + node.integer("bias") + (node.attributes.contains("weight_bits") ? 1 : 0);
  if (stated != weight || count != std::ssize(node.variables))
    throw TraceError("its attributes do not suit its weights");
}

sdk::Shape traced_shape(const sdk::Program& program, const sdk::Node& node,
                        const std::vector<bool>& shared) {
  sdk::Program scratch;
  for (const int32_t index : node.variables) scratch.variables.push_back(program.variables[index]);
  if (node.op == "variable" || node.op == "fake_quantize") {
    const bool is_variable = node.op == "variable";
    if (node.inputs.size() != (is_variable ? 0 : 1) ||
        node.variables.size() != (is_variable ? 1 : 2))
      throw TraceError("it has the wrong number of operands");
    return is_variable ? scratch.variables[0].shape : program.input_of(node).shape;
  }
  const Composite* composite = find_composite(node.op);
  if (composite != nullptr && (node.inputs.size() > composite->inputs.size() ||
                               (composite->variables.empty() && !node.variables.empty())))
    throw TraceError("it has too many operands");
  Tracer tracer(scratch);
  std::vector<Traced> operands;
  for (const int32_t input : node.inputs) {
    const sdk::Shape& shape = program.values[input].shape;
    operands.push_back(shared[input] ? tracer.constant({0}, shape) : tracer.input("", shape));
  }
  if (composite != nullptr) operands.resize(composite->inputs.size());
  for (int32_t i = 0; i < std::ssize(node.variables); ++i) operands.push_back(tracer.variable(i));
  const sdk::Shape shape = tracer.call(node.op, operands, node.attributes).shape;
  if (node.op == "linear" || node.op == "conv1d" || node.op == "conv2d")
    check_stated_sizes(node, scratch.variables.at(0).shape);
  return shape;
}

}  // namespace

void check_nodes(const sdk::Program& program) {
  const std::vector<bool> shared = sdk::shared_values(program);
  for (const int32_t input : program.inputs) check_limits(program.values[input].shape);
  for (const sdk::Node& node : program.nodes) {
    try {
      sdk::Shape shape = traced_shape(program, node, shared);
      if (shape.empty()) shape = {1};
      if (const sdk::Shape& stated = program.output_of(node).shape; shape != stated)
        throw TraceError("it gives {}, and not {}", sdk::describe(shape), sdk::describe(stated));
    } catch (const TraceError& error) {
      throw TraceError("layer {}: {}", node.name, error.what());
    }
  }
}

}  // namespace trainhost
