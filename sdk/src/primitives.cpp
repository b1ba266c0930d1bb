#include <trainhost/sdk/primitives.hpp>

#include <algorithm>

namespace trainhost::sdk {

std::span<const Primitive> primitives() {
  static const std::vector<Primitive> table{
      {"variable", 0},
      {"constant", 0, {"shape", "values"}},
      {"detach", 1, {}, true},
      {"erf", 1, {}, true},
      {"exp", 1, {}, true},
      {"log", 1, {}, true},
      {"round", 1, {}, true},
      {"sin", 1, {}, true},
      {"sqrt", 1, {}, true},
      {"tanh", 1, {}, true},
      {"plus", 2, {}, true},
      {"minus", 2, {}, true},
      {"multiply", 2, {}, true},
      {"divide", 2, {}, true},
      {"less", 2, {}, true},
      {"where", 3, {}, true},
      {"sum", 1, {"dims"}},
      {"amax", 1, {"dims"}},
      {"matmul", 2},
      {"convolution", 2, {"stride", "padding", "padding_end", "dilation", "groups"}},
      {"reshape", 1, {"shape"}},
      {"permute", 1, {"order"}},
      {"slice", 1, {"dim", "start", "length", "step"}},
      {"concat", 1, {"dim"}},
      {"gather", 2, {"dim"}},
      {"dropout", 1, {"p", "stream"}},
      {"batch_mean", 1, {"momentum", "unbiased_for"}},
      {"fake_quantize", 1, {"bits", "signed", "momentum"}}};
  return table;
}

const Primitive* find_primitive(std::string_view op) {
  const auto found = std::ranges::find(primitives(), op, &Primitive::name);
  return found == primitives().end() ? nullptr : &*found;
}

bool draws(const Node& node) {
  return node.op == "dropout" || node.real_or("dropout", 0) > 0;
}

uint32_t dropout_stream(const Program& program, size_t index) {
  return static_cast<uint32_t>(
      program.nodes.at(index).integer_or("stream", static_cast<int64_t>(index)));
}

bool passes_gradient(const Node& node) {
  return node.op != "detach" && node.op != "round" && node.op != "less";
}

bool keeps_shared(const Node& node) {
  return !draws(node) && node.op != "batch_mean" && node.op != "batch_norm" &&
         node.op != "fake_quantize";
}

std::vector<bool> shared_values(const Program& program) {
  std::vector<bool> shared(program.values.size());
  for (const Node& node : program.nodes) {
    shared.at(node.outputs.at(0)) =
        keeps_shared(node) &&
        std::ranges::all_of(node.inputs, [&](int32_t value) -> bool { return shared.at(value); });
  }
  return shared;
}

Shape broadcast_strides(std::span<const int64_t> input, std::span<const int64_t> output) {
  Shape strides(output.size());
  int64_t stride = 1;
  for (size_t back = 1; back <= input.size(); ++back) {
    const int64_t size = input[input.size() - back];
    strides.at(output.size() - back) = size == 1 ? 0 : stride;
    stride *= size;
  }
  return strides;
}

AroundDim around_dim(std::span<const int64_t> shape, int64_t dim) {
  const auto place = static_cast<size_t>(dim);
  return {element_count(shape.first(place)), shape[place], element_count(shape.subspan(place + 1))};
}

}  // namespace trainhost::sdk
