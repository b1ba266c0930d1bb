// The state of an ONNX graph as it is written, a layer at a time. A value has the batch's dimension
// before its shape, unless it is fixed.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "model/weights.hpp"
#include "outputs/export/onnx_graph.hpp"

namespace trainhost {

class OnnxWriter {
 public:
  using Name = std::string;

  OnnxWriter(const sdk::Program& source, const Weights& numbers);

  // `write` adds the current node's ONNX nodes, and returns its output.
  onnx_graph::Graph write_all(Name (*write)(OnnxWriter& out));

  // The rest is for the layers, and is of the current one.
  const sdk::Node& node() const { return *node_; }
  const sdk::Shape& in_shape(size_t input = 0) const {
    return program.values[node_->inputs[input]].shape;
  }
  const sdk::Shape& out_shape() const { return program.output_of(*node_).shape; }
  sdk::Shape list(const char* attribute) const {
    return {node_->integers(attribute).begin(), node_->integers(attribute).end()};
  }
  // The `variable` or `constant` that gives a fixed input; else null.
  const sdk::Node* source_of(size_t input) const { return sources_[node_->inputs[input]]; }
  // The fake_quantize on whose grid the first input is.
  const sdk::Node& input_grid() const { return *grids_[node_->inputs[0]]; }

  Name input(size_t input = 0) { return name_of(node_->inputs[input]); }
  // It has the batch's dimension even if it is fixed.
  Name batched(size_t input) { return with_batch(node_->inputs[input]); }
  // It has the output's rank, unless it is fixed, so that ONNX broadcasts it as NumPy does a
  // sample.
  Name aligned(size_t input);

  const std::vector<float>& values(size_t position) const {
    return weights[node_->variables.at(position)];
  }
  const sdk::Variable& about(size_t position) const {
    return program.variables[node_->variables.at(position)];
  }
  Name variable(size_t position) { return stored(node_->variables.at(position)); }
  // A variable as whole multiples of a step for each of its rows, in int8 or int32.
  Name dequantized(onnx_graph::Type type, size_t position, const std::vector<float>& steps);

  Name op(const char* type, std::vector<Name> inputs, onnx_graph::Attributes attributes = {});
  // For an operator with two outputs.
  std::vector<Name> op_pair(const char* type, std::vector<Name> inputs,
                            onnx_graph::Attributes attributes);
  template <class Element>
  Name constant(onnx_graph::Type type, const sdk::Shape& shape, const std::vector<Element>& values,
                const Name& name = "") {
    graph_.constants.push_back(
        {name.empty() ? fresh("constant") : claim(name),
         type,
         shape,
         {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Element)}});
    return graph_.constants.back().name;
  }
  Name real(double value) {
    return constant(onnx_graph::Type::float32, {}, std::vector{static_cast<float>(value)});
  }
  Name integers(const sdk::Shape& values) {
    return constant(onnx_graph::Type::int64, {std::ssize(values)}, values);
  }
  Name transpose(const Name& x, const sdk::Shape& order) {
    return op("Transpose", {x}, {{"perm", order}});
  }
  // `shape` is a sample's; a 0 keeps a size.
  Name reshape(const Name& x, sdk::Shape shape);

  const sdk::Program& program;
  const Weights& weights;

 private:
  Name claim(Name name);
  Name fresh(std::string_view what);
  Name stored(int32_t variable);
  Name name_of(int32_t value);
  Name with_batch(int32_t value);

  std::vector<const sdk::Node*> grids_;  // these three are by the value
  std::vector<const sdk::Node*> sources_;
  std::vector<Name> names_;
  std::vector<int> users_;  // of each variable
  // By the variable and its steps, so that layers which share one share its tensor.
  std::map<std::pair<int32_t, std::vector<float>>, Name> variables_;
  std::set<Name> taken_{"input", "output"};
  onnx_graph::Graph graph_;
  const sdk::Node* node_ = nullptr;
  int serial_ = 0;
};

// Whether write_onnx_layer takes this node, which is else decomposed.
bool has_onnx_form(const sdk::Program& program, const sdk::Node& node);
std::string write_onnx_layer(OnnxWriter& out);
// Whether write_onnx_primitive takes this composite too.
bool has_onnx_operator(const sdk::Node& node);
// A primitive that is none of ABI 1.0's ops.
std::string write_onnx_primitive(OnnxWriter& out);

}  // namespace trainhost
