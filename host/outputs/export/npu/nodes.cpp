#include "outputs/export/npu/nodes.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace trainhost {

sdk::Shape npu_shape(sdk::Shape shape) {
  if (shape.size() == 2) shape.push_back(1);
  return shape;
}

NpuNodes::NpuNodes(const Network& old) : old_(old.program), network_(old) {
  sdk::Program& program = network_.program;
  program.nodes.clear();
  program.values.clear();
  for (std::vector<int32_t>* ports : {&program.inputs, &program.targets}) {
    for (int32_t& value : *ports) {
      program.values.push_back(old_.values[value]);
      value = static_cast<int32_t>(program.values.size() - 1);
    }
  }
  program.values[input()].shape = npu_shape(shape_of(input()));
}

int32_t NpuNodes::add(std::string op, std::vector<int32_t> inputs, sdk::Shape shape,
                      sdk::Attributes attributes, std::vector<int32_t> variables) {
  sdk::Program& program = network_.program;
  const auto output = static_cast<int32_t>(program.values.size());
  const std::string name = fmt::format("{}:{}", layer_, output);
  program.values.push_back({name + ":output", std::move(shape)});
  program.nodes.push_back({name,
                           std::move(op),
                           std::move(inputs),
                           {output},
                           std::move(variables),
                           std::move(attributes)});
  return output;
}

int32_t NpuNodes::add_variable(const sdk::Shape& shape, std::vector<float> values) {
  network_.program.variables.push_back({layer_ + ".levels", shape});
  network_.weights.push_back(std::move(values));
  return static_cast<int32_t>(network_.weights.size() - 1);
}

int32_t NpuNodes::apply(std::string op, int32_t x, sdk::Attributes attributes) {
  return add(std::move(op), {x}, shape_of(x), std::move(attributes));
}

int32_t NpuNodes::combine(std::string op, int32_t x, const sdk::Shape& shape,
                          std::vector<double> values) {
  const int32_t constant =
      add("constant", {}, shape, {{"shape", shape}, {"values", std::move(values)}});
  return add(std::move(op), {x, constant}, shape_of(x));
}

int32_t NpuNodes::clip(int32_t x, int64_t low, int64_t high) {
  return apply("clamp", x,
               {{"min", std::vector{static_cast<double>(low)}},
                {"max", std::vector{static_cast<double>(high)}}});
}

int32_t NpuNodes::times(int32_t x, double factor) {
  return factor == 1 ? x : combine("multiply", x, {1}, {factor});
}

int32_t NpuNodes::shaped(int32_t x, const sdk::Shape& shape) {
  if (shape_of(x) == shape) return x;
  return shape.size() == 1 ? add("flatten", {x}, shape)
                           : add("reshape", {x}, shape, {{"shape", shape}});
}

Network NpuNodes::finish(int32_t output) {
  sdk::Program& program = network_.program;
  for (int32_t& value : program.loss.inputs) {
    const auto target = std::ranges::find(old_.targets, value);
    if (target != old_.targets.end()) {
      value = program.targets[target - old_.targets.begin()];
    } else {
      value = value == old_.outputs[0] ? output : input();
    }
  }
  program.outputs = {output};
  drop_unused(network_);
  return std::move(network_);
}

}  // namespace trainhost
