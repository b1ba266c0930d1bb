#include "model/shortcuts.hpp"

#include <algorithm>

#include "model/tracer.hpp"

namespace trainhost {
namespace {

std::vector<Traced> inputs_of(const Tracer& tracer, const sdk::Node& node) {
  std::vector<Traced> inputs;
  inputs.reserve(node.inputs.size());
  for (const int32_t value : node.inputs) inputs.push_back(tracer.value(value));
  return inputs;
}

int64_t& entry(sdk::Attributes& attributes, const char* name, int64_t place) {
  return std::get<sdk::Shape>(attributes.at(name)).at(place);
}

// Dimensions of size 1 move nothing, and two permutations are one.
std::optional<Traced> shorter_permute(Tracer& tracer, std::span<const int64_t> order,
                                      const Traced& x) {
  sdk::Shape moved;
  for (const int64_t dim : order) {
    if (x.shape[dim] > 1)
      moved.push_back(dim - std::count(x.shape.begin(), x.shape.begin() + dim, 1));
  }
  if (std::ranges::is_sorted(moved)) return x;
  Traced source = x;
  std::erase(source.shape, 1);
  const sdk::Node* earlier = tracer.producer(source);
  if (earlier != nullptr && earlier->op == "permute") {
    for (int64_t& dim : moved) dim = earlier->integers("order")[dim];
    source = tracer.value(earlier->inputs[0]);
  } else if (moved.size() == order.size()) {
    return std::nullopt;
  }
  return tracer.call("permute", {source}, {{"order", moved}});
}

// One position is taken before a permutation, and a convolution computes only the positions that
// are kept, as when a causal one is written with padding on both sides.
std::optional<Traced> earlier_slice(Tracer& tracer, const sdk::Node& slice, const Traced& x) {
  const sdk::Node* found = tracer.producer(x);
  if (found == nullptr) return std::nullopt;
  sdk::Node earlier = *found;
  const int64_t dim = slice.integer("dim");
  if (earlier.op == "permute" && slice.integer("length") == 1) {
    sdk::Attributes attributes = slice.attributes;
    entry(attributes, "dim", 0) = earlier.integers("order")[dim];
    return tracer.call("permute", {tracer.call("slice", inputs_of(tracer, earlier), attributes)},
                       earlier.attributes);
  }
  if (earlier.op != "convolution" || dim == 0 || slice.integer("step") != 1 ||
      earlier.integers("stride")[dim - 1] != 1)
    return std::nullopt;
  int64_t& before = entry(earlier.attributes, "padding", dim - 1);
  int64_t& after = entry(earlier.attributes, "padding_end", dim - 1);
  before -= slice.integer("start");
  after -= x.shape[dim] - slice.integer("start") - slice.integer("length");
  if (before < 0 || after < 0) return std::nullopt;
  return tracer.call("convolution", inputs_of(tracer, earlier), earlier.attributes);
}

// Zeros that were put around the positions become the convolution's own padding.
std::optional<Traced> padded_convolution(Tracer& tracer, sdk::Attributes attributes,
                                         std::vector<Traced> operands) {
  const sdk::Node* pad = tracer.producer(operands[0]);
  if (pad == nullptr || pad->op != "constant_pad" || pad->real("value") != 0 ||
      pad->integer("dim") == 0 || std::min(pad->integer("before"), pad->integer("after")) < 0)
    return std::nullopt;
  entry(attributes, "padding", pad->integer("dim") - 1) += pad->integer("before");
  entry(attributes, "padding_end", pad->integer("dim") - 1) += pad->integer("after");
  operands[0] = tracer.value(pad->inputs[0]);
  return tracer.call("convolution", operands, attributes);
}

}  // namespace

std::optional<Traced> take_shortcut(Tracer& tracer, const sdk::Node& node,
                                    std::span<const Traced> operands, const sdk::Shape& shape) {
  const std::string& op = node.op;
  std::optional<Traced> result;
  const bool shrinks = op == "slice" || op == "sum" || op == "amax";
  if ((shrinks && shape == operands[0].shape) || (op == "concat" && operands.size() == 1) ||
      (op == "dropout" && node.real("p") == 0)) {
    result = operands[0];
  } else if (op == "permute") {
    result = shorter_permute(tracer, node.integers("order"), operands[0]);
  } else if (op == "slice") {
    result = earlier_slice(tracer, node, operands[0]);
  } else if (op == "convolution") {
    result = padded_convolution(tracer, node.attributes, {operands.begin(), operands.end()});
  }
  if (result) result->shape = shape;
  return result;
}

}  // namespace trainhost
