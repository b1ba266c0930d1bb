// Arithmetic, comparisons, activations and reductions.
#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "store/onnx/call.hpp"

namespace trainhost::onnx_import {
namespace {

Value as_integer(Value x, bool is_integer = true) {
  x.is_integer = is_integer;
  return x;
}

// Shorthand for the formulas of this file.
struct Math {
  Builder& builder;

  Value operator()(const std::string& op, const Value& x) const { return builder.each(op, {x}); }
  Value operator()(const std::string& op, const Value& x, const Value& y) const {
    return builder.each(op, {x, y});
  }
  Value operator()(const std::string& op, const Value& x, double y) const {
    const bool is_neutral = y == (op == "multiply" || op == "divide" ? 1 : 0) && op != "less";
    return is_neutral ? x : builder.each(op, {x, number(y)});
  }
  Value where(const Value& condition, const Value& x, const Value& y) const {
    return as_integer(builder.each("where", {condition, x, y}), x.is_integer && y.is_integer);
  }
  Value less(const Value& x, const Value& y) const {
    return as_integer(builder.each("less", {x, y}));
  }
  Value opposite(const Value& x) const { return as_integer(builder.each("minus", {number(1), x})); }
  Value negative(const Value& x) const {
    return as_integer((*this)("multiply", x, -1), x.is_integer);
  }
  Value ceiling(const Value& x) const { return negative((*this)("floor", negative(x))); }
  Value truncated(const Value& x) const {
    return as_integer(where(less(x, number(0)), ceiling(x), (*this)("floor", x)));
  }
  Value clamp(const Value& x, double low, double high) const {
    if (x.known)
      return as_integer((*this)("minimum", (*this)("maximum", x, number(low)), number(high)),
                        x.is_integer);
    if (low == 0 && (high == 6 || high >= kHuge)) return (*this)(high == 6 ? "relu6" : "relu", x);
    sdk::Attributes bounds;
    if (low > -kHuge) bounds["min"] = real(low);
    if (high < kHuge) bounds["max"] = real(high);
    return bounds.empty() ? x : builder.each("clamp", {x}, bounds);
  }
  Value elu(const Value& x, double alpha) const {
    return builder.each("elu", {x}, {{"alpha", real(alpha)}});
  }
};

using Formula1 = Value (*)(Call& call, Math math, const Value& x);
using Formula2 = Value (*)(Math math, const Value& x, const Value& y);

Translate unary(Formula1 formula) {
  return [=](Call& call) { return formula(call, {call.builder}, call.input(0)); };
}

Translate binary(Formula2 formula) {
  return [=](Call& call) { return formula({call.builder}, call.input(0), call.input(1)); };
}

// Of any number of inputs.
Translate chained(const char* op) {
  return [=](Call& call) {
    Value result = call.input(0);
    for (size_t i = 1; i < call.inputs.size(); ++i) {
      result = as_integer(call.builder.each(op, {result, call.input(i)}), result.is_integer);
    }
    return result;
  };
}

Value cast(Call& call, bool to_integer, bool to_boolean) {
  const Math math{call.builder};
  const Value& x = call.input(0);
  call.ignore({"saturate", "round_mode"});
  if (to_boolean)
    return math.less(number(0), x.is_integer && !x.known ? math("multiply", x, x) : math("abs", x));
  return to_integer && !x.is_integer ? math.truncated(x) : as_integer(x, to_integer);
}

// The types are numbered as in onnx.proto.
Value cast_to_type(Call& call) {
  const int64_t type = call.integer("to", 0);
  const bool is_real = type == 1 || type == 10 || type == 11 || type == 16;
  if (!is_real && (type < 2 || type > 13 || type == 8))
    throw TraceError("it casts to the type {}, which holds no plain numbers", type);
  return cast(call, !is_real, type == 9);
}

Value raise(Math math, const Value& x, const Value& y) {
  if (x.known && y.known) return as_integer(math("pow", x, y), x.is_integer);
  if (y.known && y.known->values.size() == 1)
    return math.builder.expand(math.builder.each("power", {x}, {{"exponent", real(scalar_in(y))}}),
                               y.shape);
  if (!x.known || std::ranges::any_of(x.known->values, [](double base) { return base <= 0; }))
    throw TraceError("its exponent must be one constant, or its base positive constants");
  return math("exp", math("multiply", y, math("log", x)));
}

Value choose(Call& call) {
  Builder& builder = call.builder;
  const Value& condition = call.input(0);
  const Value& chosen = call.input(condition.is(0) ? 2 : 1);
  const sdk::Shape shape =
      broadcast_sizes(condition.shape, broadcast_sizes(call.input(1).shape, call.input(2).shape));
  if ((condition.is(0) || condition.is(1)) && chosen.shape == shape) return chosen;
  return Math{builder}.where(condition, call.input(1), call.input(2));
}

Value clip(Call& call, Math math, const Value& x) {
  const Value low = call.argument("min", 1);
  const Value high = call.argument("max", 2);
  return math.clamp(x, low.is_given() ? scalar_in(low) : -INFINITY,
                    high.is_given() ? scalar_in(high) : INFINITY);
}

Value leaky_relu(Call& call, Math math, const Value& x) {
  const double slope = call.real("alpha", 0.01);
  if (slope >= 0 && slope <= 1)
    return call.builder.each("leaky_relu", {x}, {{"negative_slope", real(slope)}});
  return math.where(math.less(x, number(0)), math("multiply", x, slope), x);
}

Value hard_sigmoid(Call& call, Math math, const Value& x) {
  const double slope = call.real("alpha", 0.2);
  const double shift = call.real("beta", 0.5);
  if (number(slope).is(1.0 / 6) && shift == 0.5) return math("hardsigmoid", x);
  return math.clamp(math("plus", math("multiply", x, slope), shift), 0, 1);
}

// Before opset 13, it is over all the dimensions from its axis on.
Translate softmax(const char* op) {
  return [=](Call& call) {
    Builder& builder = call.builder;
    const Value& x = call.input(0);
    const int64_t dim = x.dim(call.integer("axis", call.opset < 13 ? 1 : -1));
    sdk::Shape shape = x.shape;
    if (call.opset < 13) {
      shape[dim] = sdk::element_count(std::span(x.shape).subspan(dim));
      shape.resize(dim + 1);
    }
    return builder.reshape(
        builder.along(op, builder.reshape(x, shape), {dim}, {}, {{"dim", one(dim)}}), x.shape);
  };
}

using Reduce = std::function<Value(const char* op, const Value& x)>;

Translate reduction(Value (*formula)(Math math, const Reduce& reduce, const Value& x)) {
  return [=](Call& call) {
    const Value& x = call.input(0);
    const Value axes = call.argument("axes", 1);
    sdk::Shape dims = axes.is_given() ? integers_in(axes) : sdk::Shape();
    if (call.integer("noop_with_empty_axes", 0) == 0 && dims.empty() && x.rank() > 0)
      dims = dims_from(0, x);
    for (int64_t& dim : dims) dim = x.dim(dim);
    const Value result = formula(
        {call.builder},
        [&](const char* op, const Value& y) { return call.builder.reduce(op, y, dims); }, x);
    sdk::Shape shape;
    const bool keeps = call.integer("keepdims", 1) != 0;
    for (int64_t dim = 0; dim < x.rank(); ++dim) {
      if (keeps || std::ranges::count(dims, dim) == 0) shape.push_back(result.shape[dim]);
    }
    return as_integer(call.builder.reshape(result, shape), x.is_integer);
  };
}

OpTable reduction_ops() {
  using X = const Value&;
  using R = const Reduce&;
  return {
      {"ReduceMean", reduction([](Math m, R reduce, X x) {
         return x.is_integer ? m.truncated(reduce("mean", x)) : reduce("mean", x);
       })},
      {"ReduceSum", reduction([](Math, R reduce, X x) { return reduce("sum", x); })},
      {"ReduceProd", reduction([](Math, R reduce, X x) { return reduce("product", x); })},
      {"ReduceMax", reduction([](Math, R reduce, X x) { return reduce("amax", x); })},
      {"ReduceMin",
       reduction([](Math m, R reduce, X x) { return m.negative(reduce("amax", m.negative(x))); })},
      {"ReduceL1", reduction([](Math m, R reduce, X x) { return reduce("sum", m("abs", x)); })},
      {"ReduceL2", reduction([](Math m, R reduce, X x) {
         return m("sqrt", reduce("sum", m("multiply", x, x)));
       })},
      {"ReduceSumSquare",
       reduction([](Math m, R reduce, X x) { return reduce("sum", m("multiply", x, x)); })},
      {"ReduceLogSum", reduction([](Math m, R reduce, X x) { return m("log", reduce("sum", x)); })},
      {"ReduceLogSumExp", reduction([](Math m, R reduce, X x) {
         const Value top = m("detach", reduce("amax", x));
         return m("plus", m("log", reduce("sum", m("exp", m("minus", x, top)))), top);
       })},
      {"Softmax", softmax("softmax")},
      {"LogSoftmax", softmax("log_softmax")}};
}

OpTable activation_ops() {
  using X = const Value&;
  return {{"Clip", unary(clip)},
          {"LeakyRelu", unary(leaky_relu)},
          {"HardSigmoid", unary(hard_sigmoid)},
          {"Elu", unary([](Call& call, Math m, X x) { return m.elu(x, call.real("alpha", 1)); })},
          {"Selu", unary([](Call& call, Math m, X x) {
             return m("multiply", m.elu(x, call.real("alpha", 1.6732632423543772)),
                      call.real("gamma", 1.0507009873554805));
           })},
          {"Celu", unary([](Call& call, Math m, X x) {
             const double alpha = call.real("alpha", 1);
             if (alpha <= 0) throw TraceError("its alpha must be positive");
             return m("multiply", m.elu(m("divide", x, alpha), 1), alpha);
           })},
          {"Gelu", unary([](Call& call, Math m, X x) {
             return m(call.text("approximate", "none") == "tanh" ? "gelu_tanh" : "gelu", x);
           })},
          {"Swish", unary([](Call& call, Math m, X x) {
             const double alpha = call.real("alpha", 1);
             return alpha == 1 ? m("silu", x)
                               : m("multiply", x, m("sigmoid", m("multiply", x, alpha)));
           })},
          {"Softsign",
           unary([](Call&, Math m, X x) { return m("divide", x, m("plus", m("abs", x), 1)); })},
          {"ThresholdedRelu", unary([](Call& call, Math m, X x) {
             return m("multiply", x, m.less(number(call.real("alpha", 1)), x));
           })}};
}

}  // namespace

OpTable elementwise_ops() {
  using X = const Value&;
  OpTable ops{
      {"Add", chained("plus")},
      {"Sum", chained("plus")},
      {"Sub", chained("minus")},
      {"Mul", chained("multiply")},
      {"And", chained("multiply")},
      {"Max", chained("maximum")},
      {"Or", chained("maximum")},
      {"Min", chained("minimum")},
      {"Mean",
       [](Call& call) {
         return Math{call.builder}("divide", chained("plus")(call),
                                   static_cast<double>(call.inputs.size()));
       }},
      {"Div", binary([](Math m, X x, X y) {
         return x.is_integer ? m.truncated(m("divide", x, y))
                             : as_integer(m("divide", x, y), false);
       })},
      {"Mod", unary([](Call& call, Math m, X x) {
         const Value ratio = m("divide", x, call.input(1));
         const Value whole = call.integer("fmod", 0) != 0 ? m.truncated(ratio) : m("floor", ratio);
         return as_integer(m("minus", x, m("multiply", whole, call.input(1))), x.is_integer);
       })},
      {"Pow", binary(raise)},
      {"Less", binary([](Math m, X x, X y) { return m.less(x, y); })},
      {"Greater", binary([](Math m, X x, X y) { return m.less(y, x); })},
      {"LessOrEqual", binary([](Math m, X x, X y) { return m.opposite(m.less(y, x)); })},
      {"GreaterOrEqual", binary([](Math m, X x, X y) { return m.opposite(m.less(x, y)); })},
      {"Equal", binary([](Math m, X x, X y) { return as_integer(m("equal", x, y)); })},
      {"Xor", binary([](Math m, X x, X y) { return m.opposite(m("equal", x, y)); })},
      {"Not", unary([](Call&, Math m, X x) { return m.opposite(x); })},
      {"Where", choose},
      // No sample holds a NaN, and a mask's infinities are finite here.
      {"IsNaN", unary([](Call& call, Math, X x) {
         if (x.known &&
             std::ranges::any_of(x.known->values, [](double y) { return std::isnan(y); }))
           throw TraceError("its constant holds a NaN");
         return as_integer(call.builder.expand(number(0), x.shape));
       })},
      {"Neg", unary([](Call&, Math m, X x) { return m.negative(x); })},
      {"Ceil", unary([](Call&, Math m, X x) { return m.ceiling(x); })},
      {"Reciprocal", unary([](Call&, Math m, X x) { return m("divide", number(1), x); })},
      {"Sign", unary([](Call&, Math m, X x) {
         return as_integer(m("minus", m.less(number(0), x), m.less(x, number(0))), x.is_integer);
       })},
      {"Tan", unary([](Call&, Math m, X x) { return m("divide", m("sin", x), m("cos", x)); })},
      {"Cast", cast_to_type},
      {"CastLike", [](Call& call) { return cast(call, call.input(1).is_integer, false); }},
      {"ai.onnx.ml.Scaler", unary([](Call& call, Math m, X x) {
         return as_integer(
             m("multiply", m("minus", x, call.attribute("offset")), call.attribute("scale")),
             false);
       })}};
  for (const char* name : {"Abs", "Cos", "Erf", "Exp", "Floor", "HardSwish", "Log", "Mish", "Relu",
                           "Round", "Sigmoid", "Sin", "Softplus", "Sqrt", "Tanh"}) {
    ops[name] = [=](Call& call) {
      return as_integer(call.builder.each(lowercase(name), {call.input(0)}),
                        call.input(0).is_integer);
    };
  }
  ops.merge(activation_ops());
  ops.merge(reduction_ops());
  return ops;
}

}  // namespace trainhost::onnx_import
