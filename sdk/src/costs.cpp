#include <trainhost/sdk/costs.hpp>

namespace trainhost::sdk {

double multiply_adds(const Program& program, const Node& node) {
  const Shape& output = program.output_of(node).shape;
  const auto outputs = static_cast<double>(element_count(output));
  // Four projections, and each position against each for the scores and the mixture.
  if (node.op == "attention")
    return outputs * static_cast<double>((4 * output.at(1)) + (2 * output.at(0)));
  if (node.op == "lstm" || node.op == "gru") {
    // Nearly every parameter is used once a step.
    int64_t parameters = 0;
    for (const int32_t index : node.variables) {
      const Variable& variable = program.variables.at(index);
      if (variable.is_parameter) parameters += element_count(variable.shape);
    }
    return static_cast<double>(parameters * program.input_of(node).shape.back());
  }
  if (node.op != "linear" && !node.op.starts_with("conv")) return 0;
  const Shape& weight = program.variables.at(node.variables.at(0)).shape;
  return outputs * static_cast<double>(element_count(std::span(weight).subspan(1)));
}

double multiply_adds(const Program& program) {
  double total = 0;
  for (const Node& node : program.nodes) total += multiply_adds(program, node);
  return total;
}

double output_elements(const Program& program) {
  double total = 0;
  for (const Node& node : program.nodes)
    total += static_cast<double>(element_count(program.output_of(node).shape));
  return total;
}

}  // namespace trainhost::sdk
