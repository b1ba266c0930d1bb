#include "outputs/export/onnx_writer.hpp"

#include <fmt/format.h>

#include <cmath>

#include "model/grids.hpp"
#include "model/primitive_values.hpp"

namespace trainhost {

OnnxWriter::OnnxWriter(const sdk::Program& source, const Weights& numbers)
    : program(source),
      weights(numbers),
      grids_(grids_of(source)),
      sources_(source.values.size()),
      names_(source.values.size()),
      users_(source.variables.size()) {
  for (const sdk::Node& layer : source.nodes) {
    for (const int32_t variable : layer.variables) ++users_[variable];
  }
}

onnx_graph::Graph OnnxWriter::write_all(Name (*write)(OnnxWriter& out)) {
  names_[program.inputs[0]] = "input";
  for (const sdk::Node& layer : program.nodes) {
    node_ = &layer;
    serial_ = 0;
    if (layer.inputs.empty()) {
      sources_[layer.outputs[0]] = &layer;
    } else {
      names_[layer.outputs[0]] = write(*this);
    }
  }
  const Name last = with_batch(program.outputs[0]);
  graph_.nodes.push_back({"Identity", {last}, {"output"}, {}});
  graph_.input_shape = program.values[program.inputs[0]].shape;
  graph_.output_shape = program.values[program.outputs[0]].shape;
  return std::move(graph_);
}

// Names come from the user's files. Those under units/ are for the nodes around the network.
OnnxWriter::Name OnnxWriter::claim(Name name) {
  if (name.starts_with("units/")) name.insert(0, "_");
  Name free = name;
  while (!taken_.insert(free).second) free = fmt::format("{}_{}", name, taken_.size() + serial_++);
  return free;
}

OnnxWriter::Name OnnxWriter::fresh(std::string_view what) {
  return claim(fmt::format("{}/{}_{}", node_ == nullptr ? "model" : node_->name, what, serial_++));
}

OnnxWriter::Name OnnxWriter::op(const char* type, std::vector<Name> inputs,
                                onnx_graph::Attributes attributes) {
  graph_.nodes.push_back({type, std::move(inputs), {fresh(type)}, std::move(attributes)});
  return graph_.nodes.back().outputs[0];
}

std::vector<OnnxWriter::Name> OnnxWriter::op_pair(const char* type, std::vector<Name> inputs,
                                                  onnx_graph::Attributes attributes) {
  op(type, std::move(inputs), std::move(attributes));
  graph_.nodes.back().outputs.push_back(fresh(type));
  return graph_.nodes.back().outputs;
}

OnnxWriter::Name OnnxWriter::reshape(const Name& x, sdk::Shape shape) {
  shape.insert(shape.begin(), 0);
  return op("Reshape", {x, integers(shape)});
}

OnnxWriter::Name OnnxWriter::stored(int32_t variable) {
  Name& name = variables_[{variable, {}}];
  const sdk::Variable& own = program.variables[variable];
  if (name.empty())
    name = constant(onnx_graph::Type::float32, own.shape, weights[variable], own.name);
  return name;
}

OnnxWriter::Name OnnxWriter::dequantized(onnx_graph::Type type, size_t position,
                                         const std::vector<float>& steps) {
  Name& name = variables_[{node_->variables.at(position), steps}];
  if (!name.empty()) return name;
  const auto write = [&]<class Whole>(onnx_graph::Type own, Whole zero) {
    const std::vector<float>& reals = values(position);
    const size_t row = reals.size() / steps.size();
    std::vector<Whole> levels(reals.size());
    for (size_t i = 0; i < reals.size(); ++i)
      levels[i] = static_cast<Whole>(zero + std::lround(reals[i] / steps[i / row]));
    return name = op("DequantizeLinear",
                     {constant(own, about(position).shape, levels, about(position).name),
                      constant(onnx_graph::Type::float32, {std::ssize(steps)}, steps),
                      constant(own, {std::ssize(steps)}, std::vector(steps.size(), zero))},
                     {{"axis", int64_t{0}}});
  };
  if (type == onnx_graph::Type::int32) return write(type, int32_t{0});
  // With session.x64quantprecision, ONNX Runtime makes signed weights unsigned, and fails on one
  // that two layers use.
  const bool is_tied = users_[node_->variables[position]] > 1;
  return is_tied ? write(onnx_graph::Type::uint8, uint8_t{128}) : write(type, int8_t{0});
}

OnnxWriter::Name OnnxWriter::name_of(int32_t value) {
  Name& name = names_[value];
  if (!name.empty()) return name;
  const sdk::Node& source = *sources_[value];
  const sdk::Shape& shape = program.values[value].shape;
  if (source.op == "variable") return name = stored(source.variables[0]);
  if (std::ssize(source.reals("values")) < sdk::element_count(shape))
    return name = op("Expand", {real(source.reals("values")[0]), integers(shape)});
  return name = constant(onnx_graph::Type::float32, shape, constant_values(source));
}

OnnxWriter::Name OnnxWriter::with_batch(int32_t value) {
  if (sources_[value] == nullptr) return names_[value];
  const Name sizes =
      op("Concat",
         {op("Shape", {"input"}, {{"end", int64_t{1}}}), integers(program.values[value].shape)},
         {{"axis", int64_t{0}}});
  return op("Expand", {name_of(value), sizes});
}

OnnxWriter::Name OnnxWriter::aligned(size_t input) {
  sdk::Shape shape = in_shape(input);
  if (source_of(input) != nullptr || shape.size() == out_shape().size()) return this->input(input);
  shape.insert(shape.begin(), out_shape().size() - shape.size(), 1);
  return reshape(this->input(input), shape);
}

}  // namespace trainhost
