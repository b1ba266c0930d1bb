// Values, variables and arithmetic. builder_moves.cpp has what only moves elements.
#include "store/onnx/builder.hpp"

#include <algorithm>
#include <cmath>

#include "model/primitive_shapes.hpp"

namespace trainhost::onnx_import {
namespace {

// A larger one is a buffer, since a node's attributes are stored as text.
constexpr size_t kLargestConstant = 256;

// A mask has numbers that stand for infinity, or only zeros and ones.
bool is_mask(const Tensor& tensor) {
  const auto is_bit = [](double x) { return x == 0 || x == 1; };
  return std::ranges::any_of(tensor.values, [](double x) { return std::abs(x) >= 1e4; }) ||
         (std::ranges::all_of(tensor.values, is_bit) && !is_uniform(tensor));
}

}  // namespace

int64_t Value::dim(int64_t axis) const {
  if (axis < -rank() || axis >= rank())
    throw TraceError("{} has no axis {}", sdk::describe(shape), axis);
  return axis < 0 ? axis + rank() : axis;
}

bool Value::is(double number) const {
  return known && !known->values.empty() && std::ranges::all_of(known->values, [&](double x) {
           return std::abs(x - number) <= 1e-6 * std::abs(number);
         });
}

Value value_of(Known known) {
  Value value{.shape = known->shape, .is_integer = known->kind == Kind::integer};
  value.known = std::move(known);
  return value;
}

Value number(double value) {
  return value_of(std::make_shared<Tensor>(Tensor{{}, {value}}));
}

Value whole_numbers(const sdk::Shape& values) {
  return value_of(std::make_shared<Tensor>(
      Tensor{{std::ssize(values)}, {values.begin(), values.end()}, Kind::integer}));
}

sdk::Shape integers_in(const Value& value) {
  if (!value.known) throw TraceError("its sizes, axes and positions must not depend on the sample");
  sdk::Shape numbers;
  for (const double x : value.known->values) {
    if (x != std::floor(x)) throw TraceError("{} is no whole number", x);
    numbers.push_back(static_cast<int64_t>(std::clamp(x, -0x1p40, 0x1p40)));
  }
  return numbers;
}

sdk::Attribute one(int64_t value) {
  return sdk::Shape{value};
}

sdk::Attribute real(double value) {
  return std::vector{value};
}

std::string plain_name(std::string_view name) {
  constexpr size_t kLongest = 200;
  std::string plain;
  for (const char letter : name.substr(0, kLongest)) {
    const bool is_dot = letter == '.' || letter == '/';
    const bool is_plain = (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
                          (letter >= '0' && letter <= '9');
    if (!is_dot || !plain.empty()) plain += is_dot ? '.' : (is_plain ? letter : '_');
  }
  return plain.empty() ? "unnamed" : plain;
}

Builder::Builder(Network& network, int64_t batch, double folding_budget)
    : tracer(network.program), folder(folding_budget), network_(network), batch_(batch) {}

void Builder::begin(const std::string& layer, bool learns) {
  tracer.name_nodes(layer_ = layer);
  learns_ = learns;
  made_parameter_ = false;
}

Value Builder::input(const std::string& name, const sdk::Shape& sample, bool is_integer) {
  const Traced x = tracer.input(name, sample);
  network_.program.inputs.push_back(x.value);
  sdk::Shape shape = sample;
  shape.insert(shape.begin(), 1);
  return traced(Tracer::reshape(x, shape), {batch_ > 1 ? 0 : -1}, is_integer);
}

Value Builder::traced(const Traced& x, Samples samples, bool is_integer) const {
  Value value{.shape = x.shape, .traced = x, .samples = samples, .is_integer = is_integer};
  if (samples.dim >= 0) value.shape.at(samples.dim) *= batch_;
  return value;
}

// Exporters merge initializers of equal numbers, such as the ones and zeros of fresh norms. So a
// vector of one number is never shared.
Traced Builder::variable(const Known& known, const sdk::Shape& shape, const std::string& name,
                         bool is_parameter) {
  check_limits(shape);
  std::vector<sdk::Variable>& variables = network_.program.variables;
  const std::tuple key{known, shape, is_parameter};
  if (!variables_.contains(key) || (shape.size() == 1 && is_uniform(*known))) {
    const Tensor copy = folder.blank(shape, *known);
    variables_[key] = static_cast<int32_t>(variables.size());
    variables.push_back({name, shape, is_parameter});
    std::vector<float>& values = network_.weights.emplace_back();
    values.reserve(copy.values.size());
    for (const double x : known->values) {
      if (std::isnan(x) || (is_parameter && std::abs(x) > kHuge))
        throw TraceError("its weight {} holds a NaN or an infinity", name);
      values.push_back(static_cast<float>(std::clamp(x, -kHuge, kHuge)));
    }
  }
  // A node that fuses an earlier one knows the layer's name better.
  variables[variables_.at(key)].name = name;
  made_parameter_ = made_parameter_ || is_parameter;
  return Tracer::reshape(tracer.variable(variables_.at(key)), shape);
}

Traced Builder::weight(const Value& x, const std::string& leaf, bool is_parameter) {
  if (x.samples.dim >= 0) throw TraceError("its {} must be the same for every sample", leaf);
  if (!x.known) return x.traced;
  // A matrix that one layer takes as it is, and another transposed, is one variable.
  const auto twin = derived.find({x.known, "permuted [1, 0]"});
  if (twin != derived.end() && twin->second) {
    const auto found = variables_.find({twin->second, twin->second->shape, is_parameter});
    if (found != variables_.end()) {
      made_parameter_ = true;
      return tracer.call("permute", {tracer.variable(found->second)},
                         {{"order", sdk::Shape{1, 0}}});
    }
  }
  return variable(x.known, x.shape.empty() ? sdk::Shape{1} : x.shape, layer_ + "." + leaf,
                  is_parameter);
}

Traced Builder::operand(const Value& x) {
  if (!x.is_given()) throw TraceError("an input is missing");
  if (!x.known) return x.traced;
  const Tensor& tensor = *x.known;
  check_limits(x.shape);
  const bool learns =
      learns_ && tensor.is_stored && !x.is_integer && tensor.values.size() > 1 && !is_mask(tensor);
  if (!learns && is_uniform(tensor)) return tracer.constant({tensor.values[0]}, x.shape);
  if (!learns && tensor.values.size() <= kLargestConstant)
    return tracer.constant(tensor.values, x.shape);
  const sdk::Shape shape(std::ranges::find_if(x.shape, [](int64_t size) { return size > 1; }),
                         x.shape.end());
  const std::string name = tensor.is_stored ? plain_name(tensor.name) : layer_ + ".constant";
  return Tracer::reshape(variable(x.known, shape, name, learns), x.shape);
}

void Builder::keep_apart(const Value& x, int64_t dim) {
  if (dim == x.samples.dim)
    throw TraceError("it mixes the samples of a batch, which lie along axis {}", dim);
}

Value Builder::for_one_sample(const Value& x, Samples samples) {
  if (samples.dim < 0 || x.shape[samples.dim] == 1) return x;
  const auto refuse = [] { throw TraceError("it treats the samples of a batch differently"); };
  if (!x.known || x.shape[samples.dim] % (samples.outer * batch_) != 0) refuse();
  const int64_t outer = sdk::element_count(std::span(x.shape).first(samples.dim)) * samples.outer;
  check_limits(x.shape);
  const Value split = reshape(x, {outer, batch_, sdk::element_count(x.shape) / outer / batch_});
  const Value first = slice(split, 1, 0, 1);
  if (expand(first, split.shape).known->values != x.known->values) refuse();
  sdk::Shape shape = x.shape;
  shape[samples.dim] /= batch_;
  return reshape(first, shape);
}

Samples Builder::align(std::vector<Value>& operands, int64_t rank, int64_t own) {
  Samples all;
  for (const Value& x : operands) {
    if (x.samples.dim < 0) continue;
    const Samples its{x.samples.dim + rank - x.rank(), x.samples.outer};
    if (all.dim >= 0 && (all.dim != its.dim || all.outer != its.outer))
      throw TraceError("it mixes the samples of a batch, which lie along other axes of its inputs");
    all = its;
  }
  for (Value& x : operands) {
    if (all.dim >= 0 && all.dim < rank - own && x.samples.dim < 0)
      x = for_one_sample(x, {all.dim - (rank - x.rank()), all.outer});
  }
  return all;
}

Value Builder::each(const std::string& op, std::vector<Value> operands,
                    sdk::Attributes attributes) {
  sdk::Shape shape;
  std::vector<Known> known;
  for (const Value& x : operands) {
    if (!x.is_given()) throw TraceError("an input is missing");
    shape = broadcast_sizes(shape, x.shape);
    if (x.known) known.push_back(x.known);
  }
  if (known.size() == operands.size()) {
    if (Known folded = folder.elementwise(op, known, shape)) return value_of(std::move(folded));
  }
  const bool is_integer = std::ranges::all_of(operands, &Value::is_integer);
  const Samples samples = align(operands, std::ssize(shape));
  std::vector<Traced> inputs(operands.size());
  std::ranges::transform(operands, inputs.begin(), [&](const Value& x) { return operand(x); });
  return traced(tracer.call(op, std::move(inputs), std::move(attributes)), samples, is_integer);
}

Value Builder::reduce(const std::string& op, const Value& x, const sdk::Shape& dims) {
  sdk::Shape shape = x.shape;
  for (const int64_t dim : dims) shape.at(dim) = 1;
  if (shape == x.shape) return x;
  if (x.known && op == "mean") {
    const double share = static_cast<double>(sdk::element_count(shape)) /
                         static_cast<double>(x.known->values.size());
    return each("multiply", {reduce("sum", x, dims), number(share)});
  }
  if (x.known) return value_of(folder.reduce(op, *x.known, shape));
  if (op == "product") throw TraceError("only a product of constants is supported");
  Value result = along(op, x, dims, {}, {{"dims", dims}});
  result.is_integer = x.is_integer && op != "mean";
  return result;
}

Value Builder::matmul(Value left, Value right) {
  keep_apart(left, left.rank() - 1);
  keep_apart(right, right.rank() - 2);
  const int64_t rank = std::max(left.rank(), right.rank());
  std::vector operands{std::move(left), std::move(right)};
  const Samples samples = align(operands, rank, 2);
  return traced(tracer.call("matmul", {operand(operands[0]), operand(operands[1])}), samples);
}

Value Builder::along(const std::string& op, const Value& x, const sdk::Shape& dims,
                     std::vector<Traced> weights, sdk::Attributes attributes) {
  for (const int64_t dim : dims) keep_apart(x, dim);
  weights.insert(weights.begin(), operand(x));
  return traced(tracer.call(op, std::move(weights), std::move(attributes)), x.samples);
}

}  // namespace trainhost::onnx_import
