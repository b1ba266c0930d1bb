// The layers that compute each element by itself, with their inputs broadcast.
#include <algorithm>
#include <array>
#include <ranges>

#include "outputs/export/tflite/writer.hpp"

namespace trainhost::tflite {
namespace {

// Tensors that TFLite broadcasts as the layer does its inputs, and what comes of that.
struct Operands {
  std::vector<Id> tensors;
  Shape shape;
  Layout layout;
};

// Where nothing but single numbers is broadcast, any layout that the inputs share will do.
std::optional<Operands> as_they_lie(Writer& out, const std::vector<Value>& inputs,
                                    const Value& lead) {
  const int64_t count = sdk::element_count(out.out_shape());
  const auto suits = [&](const Value& x) {
    const int64_t own = sdk::element_count(x.shape);
    if (out.is_constant(x.tensor)) return own == count || own == 1;
    return own == count && x.layout == lead.layout;
  };
  if (!std::ranges::all_of(inputs, suits)) return std::nullopt;
  Operands operands{{}, out.shape_of(lead.tensor), lead.layout};
  for (const Value& x : inputs) {
    if (sdk::element_count(x.shape) < count) {
      operands.tensors.push_back(out.reshaped(x.tensor, {1}));
    } else if (out.is_constant(x.tensor)) {
      operands.tensors.push_back(out.scattered(x, lead.layout, operands.shape));
    } else {
      operands.tensors.push_back(out.reshaped(x.tensor, operands.shape));
    }
  }
  return operands;
}

Operands broadcast(Writer& out, std::vector<Value> inputs) {
  const size_t rank = out.out_shape().size();
  for (Value& x : inputs) x.shape.insert(x.shape.begin(), rank - x.shape.size(), 1);
  // The largest input that is computed stays where it is.
  const Value& lead = *std::ranges::max_element(inputs, {}, [&](const Value& x) {
    return out.is_constant(x.tensor) ? 0 : sdk::element_count(x.shape);
  });
  if (std::optional<Operands> operands = as_they_lie(out, inputs, lead)) return *operands;
  std::vector<Shape> shapes;
  shapes.reserve(inputs.size() + 1);
  for (const Value& x : inputs) shapes.push_back(x.shape);
  shapes.push_back(out.out_shape());
  Shape order = out.order_of(lead);
  if (rank > 4) {
    order = grouped_for_broadcast(order, shapes);
    shapes = merged_for_broadcast(shapes, order);
  } else {
    for (Shape& shape : shapes) shape = reordered(shape, order);
  }
  if (shapes[0].size() > 4)
    out.refuse("broadcasts in more than the 4 ways that TFLite Micro takes",
               "expand an input to the output's shape first, or export to C or ONNX");
  Operands operands{{}, tensor_shape(shapes.back()), layout_of(out.out_shape(), order)};
  for (size_t k = 0; k < inputs.size(); ++k)
    operands.tensors.push_back(out.arranged(inputs[k], order, tensor_shape(shapes[k])));
  return operands;
}

Operands in_floats(Writer& out, Operands operands) {
  for (Id& tensor : operands.tensors) tensor = out.floats(tensor);
  return operands;
}

Value write_arithmetic(Writer& out, const Builtin& builtin, const std::vector<Value>& inputs) {
  Operands x = broadcast(out, inputs);
  const double first = out.element_of(x.tensors[0]).scale;
  const double second = out.element_of(x.tensors[1]).scale;
  const bool in_integers =
      &builtin != &kDiv && out.is_int8(x.tensors[0]) && out.is_int8(x.tensors[1]) &&
      out.rounds_from(&builtin == &kMul ? first * second : std::max(first, second));
  if (!in_integers) x = in_floats(out, x);
  const auto [activation, element] = out.take_ending(in_integers);
  return {out.out_shape(), out.op(builtin, x.tensors, x.shape, {activation}, element), x.layout};
}

Value write_batch_norm(Writer& out) {
  const Affine affine = batch_norm_affine(out.network, out.node());
  Shape shape(out.out_shape().size(), 1);
  shape[0] = out.out_shape()[0];
  const auto by_channel = [&](const std::vector<float>& numbers) {
    return Value{shape, out.constant(tensor_shape(shape), numbers), plain_layout(shape)};
  };
  const Operands x = in_floats(out, broadcast(out, {out.input(), by_channel(affine.factor)}));
  const Value scaled{out.out_shape(), out.op(kMul, x.tensors, x.shape), x.layout};
  return write_arithmetic(out, kAdd, {scaled, by_channel(affine.shift)});
}

// Rounding keeps the order of numbers, so it may come first.
Value write_extreme(Writer& out, const Builtin& builtin) {
  Operands x = broadcast(out, out.inputs());
  const bool in_integers = std::ranges::all_of(x.tensors, [&](Id tensor) {
    return (out.is_int8(tensor) || out.is_constant(tensor)) &&
           out.rounds_from(out.element_of(tensor).scale);
  });
  const Element element = in_integers ? out.take_rounding() : Element();
  for (Id& tensor : x.tensors)
    tensor = in_integers ? out.quantized(tensor, element) : out.floats(tensor);
  return {out.out_shape(), out.op(builtin, x.tensors, x.shape), x.layout};
}

// A comparison gives booleans in TFLite, and 1 or 0 in a program.
Value write_less(Writer& out) {
  const Operands x = in_floats(out, broadcast(out, out.inputs()));
  const Id truth = out.op(kLess, x.tensors, x.shape, {}, Element{Type::boolean});
  return {out.out_shape(), out.op(kCast, {truth}, x.shape, {}, Element()), x.layout};
}

Value write_where(Writer& out) {
  Operands x = in_floats(out, broadcast(out, out.inputs()));
  Id& condition = x.tensors[0];
  condition = out.op(kNotEqual, {condition, out.real(0)}, out.shape_of(condition), {},
                     Element{Type::boolean});
  return {out.out_shape(), out.op(kSelect, x.tensors, x.shape, {}, Element()), x.layout};
}

// TFLite has no erf. This is tanh(x p(x^2)), with p fitted for the least largest error, 6e-8.
Id error_function(Writer& out, Id x) {
  static constexpr std::array kFromHighest{1.58963253e-7,  -5.98574058e-6, 8.97128726e-5,
                                           -6.25720274e-4, -1.84382951e-4, 0.102765481,
                                           1.12837971};
  constexpr double kFlatFrom = 5;
  x = out.map(kMaximum, {out.map(kMinimum, {x, out.real(kFlatFrom)}), out.real(-kFlatFrom)});
  const Id square = out.map(kMul, {x, x});
  Id sum = out.real(kFromHighest[0]);
  for (const double coefficient : std::views::drop(kFromHighest, 1))
    sum = out.map(kAdd, {out.map(kMul, {square, sum}), out.real(coefficient)});
  return out.map(kTanh, {out.map(kMul, {x, sum})});
}

std::optional<Id> unary_result(Writer& out, Id x) {
  static const std::map<std::string, const Builtin*> alike{
      {"abs", &kAbs},          {"elu", &kElu},
      {"exp", &kExp},          {"log", &kLog},
      {"relu6", &kRelu6},      {"round", &kRound},
      {"sigmoid", &kLogistic}, {"sin", &kSin},
      {"sqrt", &kSqrt},        {"hardswish", &kHardSwish},
      {"tanh", &kTanh}};
  const sdk::Node& node = out.node();
  if (node.op == "relu") return out.map(kRelu, {x});
  if (alike.contains(node.op)) return out.map(*alike.at(node.op), {out.floats(x)});
  if (node.op == "erf") return error_function(out, out.floats(x));
  if (node.op == "leaky_relu")
    return out.map(kLeakyRelu, {out.floats(x)}, {static_cast<float>(node.real("negative_slope"))});
  if (node.op != "clamp") return std::nullopt;
  x = out.floats(x);
  if (node.attributes.contains("min")) x = out.map(kMaximum, {x, out.real(node.real("min"))});
  if (node.attributes.contains("max")) x = out.map(kMinimum, {x, out.real(node.real("max"))});
  return x;
}

}  // namespace

std::optional<Value> write_elementwise(Writer& out) {
  static const std::map<std::string, const Builtin*> arithmetic{
      {"add", &kAdd},   {"plus", &kAdd},     {"subtract", &kSub},
      {"minus", &kSub}, {"multiply", &kMul}, {"divide", &kDiv}};
  const std::string& op = out.node().op;
  if (arithmetic.contains(op)) return write_arithmetic(out, *arithmetic.at(op), out.inputs());
  if (op == "batch_norm") return write_batch_norm(out);
  if (op == "maximum") return write_extreme(out, kMaximum);
  if (op == "minimum") return write_extreme(out, kMinimum);
  if (op == "less") return write_less(out);
  if (op == "where") return write_where(out);
  const Value x = out.input();
  const std::optional<Id> y = unary_result(out, x.tensor);
  if (!y) return std::nullopt;
  return Value{x.shape, *y, x.layout};
}

}  // namespace trainhost::tflite
