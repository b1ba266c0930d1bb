#include <trainhost/sdk/costs.hpp>
#include <trainhost/sdk/primitives.hpp>

#include <set>

namespace trainhost::sdk {

bool has_products(const Node& node) {
  static const std::set<std::string_view> ops{"attention",
                                              "conv1d",
                                              "conv2d",
                                              "conv_transpose1d",
                                              "conv_transpose2d",
                                              "convolution",
                                              "gru",
                                              "linear",
                                              "lstm",
                                              "matmul",
                                              "scaled_dot_product_attention"};
  return ops.contains(node.op);
}

double multiply_adds(const Program& program, const Node& node) {
  if (!has_products(node)) return 0;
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
  if (node.op == "matmul")
    return outputs * static_cast<double>(program.input_of(node).shape.back());
  if (node.op == "scaled_dot_product_attention") {
    // Each query against each key, for the scores and the mixture.
    const Shape& key = program.values.at(node.inputs.at(1)).shape;
    return outputs / static_cast<double>(output.back()) *
           static_cast<double>(key[key.size() - 2] * (key.back() + output.back()));
  }
  const Shape& weight = node.op == "convolution" ? program.values.at(node.inputs.at(1)).shape
                                                 : program.variables.at(node.variables.at(0)).shape;
  // A transposed convolution's weight has a row for each of its input's channels.
  const Shape& rows = node.op.starts_with("conv_transpose") ? program.input_of(node).shape : output;
  return static_cast<double>(element_count(rows)) *
         static_cast<double>(element_count(std::span(weight).subspan(1)));
}

double multiply_adds(const Program& program) {
  double total = 0;
  const std::vector<bool> shared = shared_values(program);
  for (const Node& node : program.nodes) {
    if (!shared[node.outputs.at(0)]) total += multiply_adds(program, node);
  }
  return total;
}

double output_elements(const Program& program) {
  double total = 0;
  const std::vector<bool> shared = shared_values(program);
  for (const Node& node : program.nodes) {
    if (!shared[node.outputs.at(0)])
      total += static_cast<double>(element_count(program.output_of(node).shape));
  }
  return total;
}

}  // namespace trainhost::sdk
