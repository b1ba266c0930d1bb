// Writes the primitives as ONNX nodes, and the composites that are one operator there.
#include <trainhost/sdk/primitives.hpp>

#include <algorithm>
#include <numeric>

#include "base/failure.hpp"
#include "model/fixed_values.hpp"
#include "model/primitive_values.hpp"
#include "outputs/export/onnx_writer.hpp"

namespace trainhost {
namespace {

// The element types, as TensorProto numbers them.
constexpr int64_t kOnnxFloat = 1;
constexpr int64_t kOnnxInt64 = 7;

// Attributes count a sample's dimensions, and ONNX the batch's too.
sdk::Shape after_batch(sdk::Shape dims) {
  for (int64_t& dim : dims) ++dim;
  return dims;
}

std::string onnx_positions(OnnxWriter& out, int64_t size) {
  if (const sdk::Node* source = out.source_of(1)) {
    sdk::Shape positions;
    for (const float number : held_values(out.weights, *source))
      positions.push_back(gathered_position(number, size));
    return out.constant(onnx_graph::Type::int64, out.in_shape(1), positions);
  }
  const std::string x = out.input(1);
  const std::string zero = out.real(0);
  const std::string positive = out.op("Where", {out.op("Greater", {x, zero}), x, zero});
  return out.op("Cast", {out.op("Min", {positive, out.real(static_cast<double>(size - 1))})},
                {{"to", kOnnxInt64}});
}

std::string onnx_gather(OnnxWriter& out) {
  const int64_t dim = out.node().integer("dim");
  const sdk::AroundDim from = sdk::around_dim(out.in_shape(), dim);
  const std::string positions = onnx_positions(out, from.size);
  if (out.source_of(1) != nullptr)
    return out.op("Gather", {out.input(), positions}, {{"axis", dim + 1}});
  if (out.source_of(0) != nullptr) {
    // The batch's dimension comes with the positions, after the table's first ones.
    const std::string rows = out.op("Gather", {out.input(), positions}, {{"axis", dim}});
    sdk::Shape order(out.out_shape().size() + 1);
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin(), order.begin() + dim, order.begin() + dim + 1);
    return dim == 0 ? rows : out.transpose(rows, order);
  }
  const int64_t count = sdk::element_count(out.in_shape(1));
  const std::string places = out.op("Expand", {out.reshape(positions, {1, count, 1}),
                                               out.integers({1, from.outer, count, from.inner})});
  const std::string rows = out.reshape(out.input(), {from.outer, from.size, from.inner});
  return out.reshape(out.op("GatherElements", {rows, places}, {{"axis", int64_t{2}}}),
                     out.out_shape());
}

std::string onnx_slice(OnnxWriter& out) {
  const sdk::Node& node = out.node();
  const int64_t start = node.integer("start");
  const int64_t end = start + ((node.integer("length") - 1) * node.integer("step")) + 1;
  return out.op("Slice",
                {out.input(), out.integers({start}), out.integers({end}),
                 out.integers(after_batch(out.list("dim"))), out.integers(out.list("step"))});
}

std::string onnx_convolution(OnnxWriter& out) {
  std::vector<std::string> inputs;
  inputs.reserve(out.node().inputs.size());
  for (size_t k = 0; k < out.node().inputs.size(); ++k) inputs.push_back(out.input(k));
  sdk::Shape pads = out.list("padding");
  std::ranges::copy(out.list("padding_end"), std::back_inserter(pads));
  return out.op("Conv", inputs,
                {{"strides", out.list("stride")},
                 {"pads", pads},
                 {"dilations", out.list("dilation")},
                 {"group", out.node().integer("groups")}});
}

std::string onnx_constant_pad(OnnxWriter& out) {
  const sdk::Node& node = out.node();
  const size_t rank = out.in_shape().size() + 1;
  sdk::Shape pads(2 * rank);
  pads[1 + node.integer("dim")] = node.integer("before");
  pads[rank + 1 + node.integer("dim")] = node.integer("after");
  return out.op("Pad", {out.input(), out.integers(pads), out.real(node.real("value"))});
}

}  // namespace

bool has_onnx_operator(const sdk::Node& node) {
  return node.op == "mean" || node.op == "softmax" || node.op == "constant_pad";
}

std::string write_onnx_primitive(OnnxWriter& out) {
  static const std::map<std::string, const char*> broadcasting{
      {"erf", "Erf"},    {"exp", "Exp"},    {"log", "Log"},      {"round", "Round"},
      {"sin", "Sin"},    {"sqrt", "Sqrt"},  {"plus", "Add"},     {"minus", "Sub"},
      {"less", "Less"},  {"divide", "Div"}, {"multiply", "Mul"}, {"matmul", "MatMul"},
      {"where", "Where"}};
  static const std::map<std::string, const char*> reducing{
      {"sum", "ReduceSum"}, {"amax", "ReduceMax"}, {"mean", "ReduceMean"}};
  const sdk::Node& node = out.node();
  const std::string& op = node.op;
  if (broadcasting.contains(op)) {
    std::vector<std::string> x;
    x.reserve(node.inputs.size());
    for (size_t k = 0; k < node.inputs.size(); ++k) x.push_back(out.aligned(k));
    if (op == "where") x = {out.op("Equal", {x[0], out.real(0)}), x[2], x[1]};
    const std::string y = out.op(broadcasting.at(op), x);
    return op == "less" ? out.op("Cast", {y}, {{"to", kOnnxFloat}}) : y;
  }
  if (reducing.contains(op))
    return out.op(reducing.at(op), {out.input(), out.integers(after_batch(out.list("dims")))});
  if (op == "permute") {
    sdk::Shape order = after_batch(out.list("order"));
    order.insert(order.begin(), 0);
    return out.transpose(out.input(), order);
  }
  if (op == "detach") return out.input();
  if (op == "softmax") return out.op("Softmax", {out.input()}, {{"axis", 1 + node.integer("dim")}});
  if (op == "slice") return onnx_slice(out);
  if (op == "gather") return onnx_gather(out);
  if (op == "convolution") return onnx_convolution(out);
  if (op == "constant_pad") return onnx_constant_pad(out);
  reject("layer {} ({}) has no ONNX form here; export it with the trainhost that trained it",
         node.name, op);
}

}  // namespace trainhost
