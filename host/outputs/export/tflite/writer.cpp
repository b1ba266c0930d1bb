#include "outputs/export/tflite/writer.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/failure.hpp"
#include "model/fixed_values.hpp"

namespace trainhost::tflite {
namespace {

constexpr int64_t kLowestInt8 = -128;
constexpr int64_t kHighestInt8 = 127;
// LiteRT's kernels take no larger factor from a sum to its level. Only a tensor that was always 0
// in training has so fine a step.
constexpr double kHighestFactor = 256;

}  // namespace

Element element_of(const Network& network, const sdk::Node& quantizer) {
  return {Type::int8, network.variable(quantizer, 0)[0],
          quantizer.integer("signed") != 0 ? 0 : static_cast<int32_t>(kLowestInt8)};
}

bool has_form(const sdk::Program& program, const sdk::Node& node) {
  static const std::set<std::string> ops{"abs",
                                         "add",
                                         "avg_pool1d",
                                         "avg_pool2d",
                                         "batch_norm",
                                         "clamp",
                                         "conv1d",
                                         "conv2d",
                                         "constant_pad",
                                         "flatten",
                                         "hardswish",
                                         "leaky_relu",
                                         "global_avg_pool",
                                         "global_max_pool",
                                         "linear",
                                         "max_pool1d",
                                         "max_pool2d",
                                         "maximum",
                                         "mean",
                                         "minimum",
                                         "relu",
                                         "relu6",
                                         "sigmoid",
                                         "softmax",
                                         "subtract"};
  if (node.op == "elu") return node.real("alpha") == 1;
  if (node.op != "upsample") return ops.contains(node.op);
  // At other factors than whole ones, the runtimes do not all pick the same nearest neighbour.
  const Shape& from = program.input_of(node).shape;
  const auto divides = [](int64_t part, int64_t all) { return all % part == 0; };
  return from.size() <= 3 && (node.text("mode") != "nearest" ||
                              std::ranges::equal(from, program.output_of(node).shape, divides));
}

Writer::Writer(const Network& source, Layout output_layout)
    : network(source),
      users_(sole_users(source.program)),
      output_layout_(std::move(output_layout)),
      sources_(users_.size()),
      values_(users_.size()),
      is_written_(users_.size()) {
  for (const sdk::Node& layer : source.program.nodes) sources_[layer.outputs[0]] = &layer;
}

void Writer::start_at(int32_t value, const Value& x) {
  const sdk::Node* source = sources_[value];
  if (source != nullptr && source->op == "fake_quantize") limit_levels(*source);
  values_[value] = {x.shape, within_limits(x.tensor), x.layout};
  for (; source != nullptr; source = sources_[source->inputs[0]])
    is_written_[source->outputs[0]] = true;
}

Value Writer::write_all() {
  for (const sdk::Node& layer : network.program.nodes) {
    if (layer.inputs.empty() || is_written_[layer.outputs[0]]) continue;
    node_ = &layer;
    result_ = layer.outputs[0];
    start_layer(layer.name.substr(0, layer.name.find(':')));
    Value y = write_layer();
    y.tensor = within_limits(y.tensor);
    values_[result_] = std::move(y);
  }
  return value_of(network.program.outputs[0]);
}

Value Writer::write_layer() {
  if (node_->op == "fake_quantize") {
    const Value x = input();
    limit_levels(*node_);
    return {x.shape, quantized(x.tensor, tflite::element_of(network, *node_)), x.layout};
  }
  for (const auto write :
       {write_move, write_elementwise, write_product, write_window, write_reduction}) {
    if (std::optional<Value> y = write(*this)) return std::move(*y);
  }
  refuse("has no TFLite form here", "export it with the trainhost that trained it");
}

// Activations of fewer than 8 bits end before int8 does.
Id Writer::within_limits(Id tensor) {
  const std::optional<sdk::Levels> limits = std::exchange(limits_, std::nullopt);
  if (!limits) return tensor;
  const Element own = element_of(tensor);
  if (own.zero + limits->low > kLowestInt8)
    tensor = map(kMaximum, {tensor, level(own, limits->low)});
  if (own.zero + limits->high < kHighestInt8)
    tensor = map(kMinimum, {tensor, level(own, limits->high)});
  return tensor;
}

Value Writer::value_of(int32_t value) {
  std::optional<Value>& known = values_[value];
  if (!known) {
    const Shape& shape = network.program.values[value].shape;
    const Id tensor = constant(tensor_shape(shape), held_values(network.weights, *sources_[value]));
    known = Value{shape, tensor, plain_layout(shape)};
  }
  return *known;
}

std::vector<Value> Writer::inputs() {
  std::vector<Value> all;
  all.reserve(node_->inputs.size());
  for (const int32_t value : node_->inputs) all.push_back(value_of(value));
  return all;
}

std::optional<Element> Writer::rounding() const {
  const sdk::Node* quantizer = rounding_after(users_, *node_).quantizer;
  if (quantizer == nullptr) return std::nullopt;
  return tflite::element_of(network, *quantizer);
}

bool Writer::rounds_from(double unit) const {
  const std::optional<Element> levels = rounding();
  return levels && unit < kHighestFactor * levels->scale;
}

Ending Writer::take_ending(bool in_integers) {
  Ending ending;
  const auto take = [&] {
    result_ = users_[result_]->outputs[0];
    is_written_[result_] = true;
  };
  if (const sdk::Node* next = users_[result_]; next != nullptr && next->op.starts_with("relu")) {
    ending.activation = next->op == "relu" ? Activation::relu : Activation::relu6;
    take();
  }
  if (in_integers) {
    ending.element = tflite::element_of(network, *users_[result_]);
    limit_levels(*users_[result_]);
    take();
  }
  return ending;
}

Element Writer::take_rounding() {
  const auto [activation, element] = take_ending(true);
  sdk::Levels levels = sdk::activation_levels(*sources_[result_]);
  if (activation != Activation::none) levels.low = 0;
  if (activation == Activation::relu6)
    levels.high = static_cast<int64_t>(
        std::min(static_cast<float>(levels.high), std::nearbyint(6 / element.scale)));
  limits_ = levels;
  return element;
}

Layout Writer::wanted_layout() const {
  static const std::set<std::string> keep_layout{"fake_quantize", "reshape", "flatten"};
  int32_t value = node_->outputs[0];
  while (users_[value] != nullptr && keep_layout.contains(users_[value]->op))
    value = users_[value]->outputs[0];
  return value == network.program.outputs[0] ? output_layout_ : plain_layout(out_shape());
}

void Writer::refuse(std::string_view reason, std::string_view remedy) const {
  reject("layer {} ({}) {}; {}", node_->name, node_->op, reason, remedy);
}

}  // namespace trainhost::tflite
