#include "outputs/export/npu/graph.hpp"

#include <algorithm>

#include "model/fixed_values.hpp"
#include "outputs/export/onnx_writer.hpp"

namespace trainhost {
namespace {

// The weights are the second operand as they stand, with no Transpose before it.
std::string npu_matmul(OnnxWriter& out) {
  const int64_t outputs = out.about(0).shape[0];
  const int64_t inputs = out.about(0).shape[1];
  std::vector<float> columns(inputs * outputs);
  for (int64_t i = 0; i < inputs * outputs; ++i)
    columns[i] = out.values(0)[(i % outputs * inputs) + (i / outputs)];
  return out.op("MatMul", {out.input(), out.constant(onnx_graph::Type::float32, {inputs, outputs},
                                                     columns, out.about(0).name)});
}

// An offset or a scale has the batch's dimension too. The step that the outputs end with is a
// scalar.
std::string npu_with_constant(OnnxWriter& out) {
  sdk::Shape shape = out.in_shape(1);
  shape.insert(shape.begin(), 1);
  if (out.node().outputs == out.program.outputs && sdk::element_count(shape) == 1) shape.clear();
  return out.op(out.node().op == "plus" ? "Add" : "Mul",
                {out.aligned(0), out.constant(onnx_graph::Type::float32, shape,
                                              held_values(out.weights, *out.source_of(1)))});
}

// With a batch of one, the sizes are a constant.
std::string npu_resize(OnnxWriter& out) {
  const bool is_nearest = out.node().text("mode") == "nearest";
  sdk::Shape sizes = out.out_shape();
  sizes.insert(sizes.begin(), 1);
  return out.op("Resize", {out.input(), "", "", out.integers(sizes)},
                {{"mode", out.node().text("mode")},
                 {"nearest_mode", "floor"},
                 {"coordinate_transformation_mode", is_nearest ? "asymmetric" : "half_pixel"}});
}

// A sum over an image's positions and the flatten after it are one ReduceSum.
bool is_flattened_total(const sdk::Program& program, const sdk::Node& node) {
  if (node.op != "sum" || program.input_of(node).shape.size() != 3) return false;
  const sdk::Node* next = sole_users(program)[node.outputs[0]];
  return next == &node + 1 && next->op == "flatten" &&
         std::ranges::equal(node.integers("dims"), sdk::Shape{1, 2});
}

std::string write_npu_node(OnnxWriter& out) {
  const sdk::Node& node = out.node();
  if (node.op == "linear") return npu_matmul(out);
  if (node.op == "upsample") return npu_resize(out);
  if (node.op == "floor") return out.op("Floor", {out.input()});
  if (node.op == "clamp")
    return out.op("Clip", {out.input(), out.real(node.real("min")), out.real(node.real("max"))});
  if ((node.op == "plus" || node.op == "multiply") && out.source_of(1) != nullptr)
    return npu_with_constant(out);
  if (is_flattened_total(out.program, node))
    return out.op("ReduceSum", {out.input(), out.integers({2, 3})}, {{"keepdims", int64_t{0}}});
  if (&node != out.program.nodes.data() && is_flattened_total(out.program, *(&node - 1)))
    return out.input();
  return write_onnx_layer(out);
}

}  // namespace

onnx_graph::Graph npu_graph(const NpuForm& form) {
  onnx_graph::Graph graph =
      OnnxWriter(form.network.program, form.network.weights).write_all(write_npu_node);
  graph.has_free_batch = false;
  // TI's graphs end in the last layer's Clip, and not in an Identity that names the output.
  graph.nodes.pop_back();
  graph.nodes.back().outputs[0] = "output";
  return graph;
}

}  // namespace trainhost
