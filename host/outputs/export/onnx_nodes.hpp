// Building the nodes that stand around a network in model.onnx.
#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "data/dataset.hpp"
#include "outputs/export/onnx_graph.hpp"

namespace trainhost {

// Collects nodes, with their constants in the graph.
class UnitNodes {
 public:
  explicit UnitNodes(onnx_graph::Graph& graph) : graph_(graph) {}

  std::string op(const char* type, std::vector<std::string> inputs,
                 onnx_graph::Attributes attributes = {}) {
    nodes.push_back({type, std::move(inputs), {fresh(type)}, std::move(attributes)});
    return nodes.back().outputs[0];
  }

  std::string reals(const sdk::Shape& shape, const std::vector<double>& values) {
    return constant(onnx_graph::Type::float32, shape,
                    std::vector<float>(values.begin(), values.end()));
  }
  std::string doubles(const std::vector<double>& values) {
    return constant(onnx_graph::Type::float64, {std::ssize(values)}, values);
  }
  std::string real(double value) { return reals({}, {value}); }
  std::string integers(const std::vector<int64_t>& values) {
    return constant(onnx_graph::Type::int64, {std::ssize(values)}, values);
  }
  // A 0 keeps the batch's size.
  std::string reshape(const std::string& x, sdk::Shape shape) {
    shape.insert(shape.begin(), 0);
    return op("Reshape", {x, integers(shape)});
  }

  std::vector<onnx_graph::Node> nodes;

 private:
  std::string fresh(const char* what) { return fmt::format("units/{}_{}", what, serial_++); }

  template <class Element>
  std::string constant(onnx_graph::Type type, const sdk::Shape& shape,
                       const std::vector<Element>& values) {
    graph_.constants.push_back(
        {fresh("constant"),
         type,
         shape,
         {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Element)}});
    return graph_.constants.back().name;
  }

  onnx_graph::Graph& graph_;
  int serial_ = 0;
};

// Encodes a table's columns into the network's input, which it returns. Gives the graph its inputs.
// `scaling` is all that is subtracted from each number and divided into it, and `scale` the
// config's.
std::string encoded_columns(UnitNodes& out, onnx_graph::Graph& graph, const Fitted& fitted,
                            const Scaling& scaling, double scale);

}  // namespace trainhost
