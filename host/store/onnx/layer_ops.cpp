// Products, norms and dropout. Their constant operands become variables in PyTorch's layouts.
#include <algorithm>

#include "store/onnx/call.hpp"

namespace trainhost::onnx_import {
namespace {

// `weight` is [in, out].
Value linear(Builder& builder, const Value& x, const Value& weight, const Value& bias = {}) {
  std::vector<Traced> weights{builder.weight(builder.permute(weight, {1, 0}), "weight")};
  if (bias.is_given())
    weights.push_back(builder.weight(builder.reshape(bias, {weight.shape[1]}), "bias"));
  if (x.shape[x.dim(-1)] != weight.shape[0])
    throw TraceError("{} cannot be multiplied by {}", sdk::describe(x.shape),
                     sdk::describe(weight.shape));
  return builder.along("linear", x, {x.dim(-1)}, weights);
}

// As NumPy's matmul.
Value product(Builder& builder, const Value& left, const Value& right) {
  if (left.rank() == 0 || right.rank() == 0) throw TraceError("it cannot multiply a scalar");
  if (right.rank() == 1) {
    const Value column = product(builder, left, builder.reshape(right, {right.shape[0], 1}));
    return builder.reshape(column, {column.shape.begin(), column.shape.end() - 1});
  }
  if (right.known && right.rank() == 2 && !left.known) return linear(builder, left, right);
  if (left.rank() > 1) return builder.matmul(left, right);
  const Value row = builder.matmul(builder.reshape(left, {1, left.shape[0]}), right);
  sdk::Shape shape = row.shape;
  shape.erase(shape.end() - 2);
  return builder.reshape(row, shape);
}

// It also stands for a MatMul and the Add after it, so its input may have any rank.
Value gemm(Call& call) {
  Builder& builder = call.builder;
  const auto operand = [&](size_t index, const char* swaps) {
    return call.integer(swaps, 0) != 0 ? builder.permute(call.input(index), {1, 0})
                                       : call.input(index);
  };
  const auto scaled = [&](const Value& x, double factor) {
    return factor == 1 || !x.is_given() ? x : builder.each("multiply", {x, number(factor)});
  };
  const Value x = operand(0, "transA");
  const Value weight = scaled(operand(1, "transB"), call.real("alpha", 1));
  const Value bias = scaled(call.optional(2), call.real("beta", 1));
  if (weight.known && weight.rank() == 2 && bias.known && bias.rank() <= x.rank() &&
      sdk::element_count(bias.shape) == weight.shape[1] &&
      (bias.rank() == 0 || bias.shape.back() == weight.shape[1]))
    return linear(builder, x, weight, bias);
  const Value result = product(builder, x, weight);
  return bias.is_given() ? builder.each("plus", {result, bias}) : result;
}

// Gives `x` the dimensions that `wanted` names, in that order, with size 1 for those that it lacks.
Value arranged(Builder& builder, const Value& x, const std::string& letters,
               const std::string& wanted) {
  sdk::Shape order;
  sdk::Shape shape;
  for (const char letter : wanted) {
    const size_t dim = letters.find(letter);
    if (dim != std::string::npos) order.push_back(static_cast<int64_t>(dim));
    shape.push_back(dim == std::string::npos ? 1 : x.shape[dim]);
  }
  return builder.reshape(builder.permute(x, order), shape);
}

// Of two operands, each of whose letters is in the other or in the result, as a matmul.
Value einsum(Call& call) {
  Builder& builder = call.builder;
  std::string equation = call.text("equation", "");
  std::erase(equation, ' ');
  const size_t comma = equation.find(',');
  const size_t arrow = equation.find("->");
  if (call.inputs.size() != 2 || comma > arrow || arrow == std::string::npos ||
      equation.find('.') != std::string::npos || equation.size() > 4 * kMostDimensions)
    throw TraceError("only equations of the form ab,bc->ac are supported");
  const std::string left = equation.substr(0, comma);
  const std::string right = equation.substr(comma + 1, arrow - comma - 1);
  const std::string result = equation.substr(arrow + 2);
  if (std::ssize(left) != call.input(0).rank() || std::ssize(right) != call.input(1).rank())
    throw TraceError("its equation does not suit its inputs");
  const auto letters = [&](const std::string& own, const std::string& other, bool in_other,
                           bool in_result) {
    std::string some;
    std::ranges::copy_if(own, std::back_inserter(some), [&](char letter) {
      return (other.find(letter) != std::string::npos) == in_other &&
             (result.find(letter) != std::string::npos) == in_result;
    });
    return some;
  };
  const std::string both = letters(left, right, true, true);
  const std::string summed = letters(left, right, true, false);
  const std::string rows = letters(left, right, false, true);
  const std::string columns = letters(right, left, false, true);
  const Value first = arranged(builder, call.input(0), left, both + rows + summed);
  const Value second = arranged(builder, call.input(1), right, both + summed + columns);
  const auto matrices = [&](const Value& x, size_t leading) {
    const auto sizes = std::span(x.shape).subspan(both.size());
    sdk::Shape shape(x.shape.begin(), x.shape.begin() + std::ssize(both));
    shape.insert(shape.end(), {sdk::element_count(sizes.first(leading)),
                               sdk::element_count(sizes.subspan(leading))});
    return builder.reshape(x, shape);
  };
  const Value multiplied =
      product(builder, matrices(first, rows.size()), matrices(second, summed.size()));
  sdk::Shape shape(multiplied.shape.begin(), multiplied.shape.end() - 2);
  shape.insert(shape.end(), first.shape.begin() + std::ssize(both),
               first.shape.end() - std::ssize(summed));
  shape.insert(shape.end(), second.shape.end() - std::ssize(columns), second.shape.end());
  return arranged(builder, builder.reshape(multiplied, shape), both + rows + columns, result);
}

sdk::Attribute epsilon(Call& call) {
  call.ignore({"stash_type"});
  return real(call.real("epsilon", 1e-5));
}

Value batch_norm(Call& call) {
  Builder& builder = call.builder;
  const Value& x = call.input(0);
  call.ignore({"training_mode"});
  if (call.integer("spatial", 1) != 1) throw TraceError("it must be spatial");
  return builder.along(
      "batch_norm", x, {x.dim(1)},
      {builder.weight(call.input(1), "weight"), builder.weight(call.input(2), "bias"),
       builder.weight(call.input(3), "running_mean", false),
       builder.weight(call.input(4), "running_var", false)},
      {{"dim", one(1)},
       {"eps", epsilon(call)},
       {"momentum", real(1 - call.real("momentum", 0.9))}});
}

// None for the ones and zeros that an exporter gives a norm without weights.
std::vector<Traced> scale_and_bias(Call& call, const sdk::Shape& shape) {
  Builder& builder = call.builder;
  const Value& scale = call.input(1);
  if (scale.is(1) && !scale.known->is_stored && (!call.has(2) || call.input(2).is(0))) return {};
  const auto vector = [&](const Value& x, const char* leaf) {
    return builder.weight(builder.reshape(builder.expand(x, shape), {sdk::element_count(shape)}),
                          leaf);
  };
  return {vector(scale, "weight"), call.has(2) ? vector(call.input(2), "bias") : Traced()};
}

Translate channel_norm(bool has_groups) {
  return [=](Call& call) {
    const Value& x = call.input(0);
    const std::vector<Traced> weights = scale_and_bias(call, {x.shape[x.dim(1)]});
    sdk::Attributes attributes{
        {"dim", one(1)}, {"eps", epsilon(call)}, {"affine", one(weights.empty() ? 0 : 1)}};
    if (has_groups) attributes["num_groups"] = one(call.integer("num_groups", 0));
    return call.builder.along(has_groups ? "group_norm" : "instance_norm", x, dims_from(1, x),
                              weights, attributes);
  };
}

// Over all the dimensions from its axis on.
Translate feature_norm(const char* op) {
  return [=](Call& call) {
    Builder& builder = call.builder;
    const Value& x = call.input(0);
    const int64_t dim = x.dim(call.integer("axis", -1));
    const sdk::Shape features(x.shape.begin() + dim, x.shape.end());
    sdk::Shape shape(x.shape.begin(), x.shape.begin() + dim);
    shape.push_back(sdk::element_count(features));
    return builder.reshape(builder.along(op, builder.reshape(x, shape), {dim},
                                         scale_and_bias(call, features), {{"eps", epsilon(call)}}),
                           x.shape);
  };
}

Value unit_norm(Call& call) {
  Builder& builder = call.builder;
  const Value& x = call.input(0);
  const bool squares = call.integer("p", 2) == 2;
  Value size =
      builder.reduce("sum", squares ? builder.each("multiply", {x, x}) : builder.each("abs", {x}),
                     {x.dim(call.integer("axis", -1))});
  // Zeros stay zeros.
  size = builder.each("plus", {size, number(1e-30)});
  return builder.each("divide", {x, squares ? builder.each("sqrt", {size}) : size});
}

Value prelu(Call& call) {
  Builder& builder = call.builder;
  const Value& x = call.input(0);
  const Value& slope = call.input(1);
  const int64_t count = sdk::element_count(slope.shape);
  const auto found = std::ranges::find(slope.shape, count);
  if (found == slope.shape.end() && count > 1) {
    return builder.each(
        "where", {builder.each("less", {x, number(0)}), builder.each("multiply", {x, slope}), x});
  }
  const int64_t dim = x.dim(count == 1 ? -1 : found - slope.shape.end());
  return builder.along("prelu", x, count == 1 ? sdk::Shape() : sdk::Shape{dim},
                       {builder.weight(builder.reshape(slope, {count}), "weight")},
                       {{"dim", one(dim)}, {"num_parameters", one(count)}});
}

// It drops only in training, whatever mode the file was exported in.
Value dropout(Call& call) {
  call.ignore({"seed"});
  const Value ratio = call.argument("ratio", 1);
  return call.builder.each("dropout", {call.input(0)},
                           {{"p", real(ratio.is_given() ? scalar_in(ratio) : 0.5)}});
}

// What stands for [1 - sigmoid(z), sigmoid(z)], as scikit-learn's classifiers of two classes end.
Value two_classes(Call& call) {
  Builder& builder = call.builder;
  const Value& logit = call.input(0);
  const Value both = builder.concat({builder.expand(number(0), logit.shape), logit}, 1);
  return builder.along("softmax", both, {1}, {}, {{"dim", one(1)}});
}

}  // namespace

OpTable layer_ops() {
  return {
      {"MatMul", [](Call& call) { return product(call.builder, call.input(0), call.input(1)); }},
      {"Gemm", gemm},
      {"Einsum", einsum},
      {"BatchNormalization", batch_norm},
      {"InstanceNormalization", channel_norm(false)},
      {"GroupNormalization", channel_norm(true)},
      {"LayerNormalization", feature_norm("layer_norm")},
      {"RMSNormalization", feature_norm("rms_norm")},
      {"LpNormalization", unit_norm},
      {"PRelu", prelu},
      {"Dropout", dropout},
      {"trainhost.TwoClasses", two_classes}};
}

}  // namespace trainhost::onnx_import
