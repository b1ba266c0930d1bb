#include "plugins/cpu/random_graph.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

namespace trainhost::testing {

RandomGraph::RandomGraph(std::mt19937& random, int64_t longest, bool plain)
    : random_(random), plain_(plain), input_{pick(1, 7), pick(1, longest)} {
  if (!plain && pick(0, 1) == 0) input_ = {input_[0], pick(1, longest / 2), pick(1, longest / 2)};
  shape_ = input_;
}

std::string RandomGraph::layers() {
  Layers layers;
  add_pointwise(layers);
  for (int64_t count = pick(plain_ ? 0 : 1, 3); count > 0; --count) add_any(layers, 0);
  layers.emplace_back(
      std::array{"flatten", "global_avg_pool", "global_max_pool"}[pick(0, plain_ ? 1 : 2)]);
  shape_ = {};
  add_pointwise(layers);
  for (int64_t count = pick(0, 2); count > 0; --count) {
    const int64_t width = pick(1, 70);
    layers.push_back(fmt::format("{{op: linear, out_features: {}, bias: {}}}", width, pick(0, 1)));
    if (!plain_ && width > 3 && pick(0, 5) == 0) layers.emplace_back("layer_norm");
    add_pointwise(layers);
  }
  layers.emplace_back("linear");
  if (pick(0, 5) == 0) add_pointwise(layers);
  return fmt::format("[{}]", fmt::join(layers, ", "));
}

void RandomGraph::add_any(Layers& layers, int depth) {
  const int64_t kind = pick(0, plain_ ? 2 : 7 - depth);
  if (kind < 2) add_convolution(layers);
  if (kind == 2) add_pooling(layers);
  if (kind == 3) add_resampling(layers);
  if (kind == 4 || kind == 5) add_sequence_layer(layers);
  if (kind > 5) add_branches(layers, depth);
  add_pointwise(layers);
}

void RandomGraph::add_pointwise(Layers& layers) {
  static constexpr std::array kTails{"batch_norm", "{op: batch_norm, eps: 0.01, momentum: 0.3}",
                                     "relu", "relu", "{op: dropout, p: 0.25}"};
  static constexpr std::array kFunctions{"relu6",
                                         "{op: leaky_relu, negative_slope: 0.2}",
                                         "{op: elu, alpha: 0.7}",
                                         "gelu",
                                         "silu",
                                         "hardswish",
                                         "softplus",
                                         "tanh",
                                         "sigmoid"};
  for (int64_t count = pick(0, plain_ ? 3 : 2); count > 0; --count)
    layers.emplace_back(plain_ || pick(0, 2) > 0 ? kTails[pick(0, 4)] : kFunctions[pick(0, 8)]);
}

void RandomGraph::add_convolution(Layers& layers) {
  const bool same = !plain_ && pick(0, 3) == 0;
  int64_t groups = plain_ || pick(0, 1) == 0 ? 1 : pick(1, 2 * shape_[0]);
  while (shape_[0] % groups != 0) --groups;
  shape_[0] = groups > 1 ? groups * pick(1, 3) : (pick(0, 1) == 0 ? pick(1, 9) : pick(10, 41));
  const bool pointwise = !plain_ && pick(0, 5) == 0;
  std::array<sdk::Shape, 4> window;  // sizes, strides, paddings and dilations
  for (int64_t& length : std::span(shape_).subspan(1)) {
    const int64_t padding = pointwise ? 0 : pick(0, 4);
    const int64_t dilation = plain_ || pick(0, 2) > 0 ? 1 : pick(2, 3);
    const int64_t room = ((length + (2 * padding) - 1) / dilation) + 1;
    const int64_t size =
        pointwise ? 1 : pick(1, std::min<int64_t>(shape_.size() == 2 ? 8 : 4, room));
    const int64_t stride = pointwise ? 1 : pick(1, 4);
    length = ((length - 1 + (same ? 0 : (2 * padding) - ((size - 1) * dilation))) / stride) + 1;
    for (size_t i = 0; i < window.size(); ++i)
      window[i].push_back(std::array{size, stride, padding, dilation}[i]);
  }
  layers.push_back(
      fmt::format("{{op: conv{}d, out_channels: {}, groups: {}, bias: {}, kernel_size: {}, stride: "
                  "{}, padding: {}, dilation: {}}}",
                  shape_.size() - 1, shape_[0], groups, pick(0, 1), window[0], window[1],
                  same ? "same" : fmt::to_string(window[2]), window[3]));
}

void RandomGraph::add_pooling(Layers& layers) {
  std::array<sdk::Shape, 3> window;
  const bool halves = pick(0, 2) == 0;
  for (int64_t& length : std::span(shape_).subspan(1)) {
    const int64_t size = std::min(halves ? 2 : pick(1, 5), length);
    const int64_t stride = halves ? 2 : pick(1, 4);
    const int64_t padding = pick(0, size / 2);
    length = ((length + (2 * padding) - size) / stride) + 1;
    for (size_t i = 0; i < window.size(); ++i)
      window[i].push_back(std::array{size, stride, padding}[i]);
  }
  layers.push_back(fmt::format("{{op: {}_pool{}d, kernel_size: {}, stride: {}, padding: {}}}",
                               pick(0, 1) == 0 ? "max" : "avg", shape_.size() - 1, window[0],
                               window[1], window[2]));
}

void RandomGraph::add_resampling(Layers& layers) {
  const int64_t kind = pick(0, 3);
  if (kind == 0) {
    const std::array widths{pick(0, 5), pick(0, 5)};
    shape_.back() += widths[0] + widths[1];
    layers.push_back(fmt::format("{{op: pad, padding: {}, mode: {}}}", widths,
                                 pick(0, 1) == 0 ? "constant" : "replicate"));
  } else if (kind == 1) {
    std::swap(shape_.front(), shape_.back());
    layers.push_back(fmt::format("{{op: reshape, shape: {}}}", shape_));
  } else {
    for (int64_t& length : std::span(shape_).subspan(1))
      length = pick(1, std::min<int64_t>(3 * length, 30));
    layers.push_back(fmt::format("{{op: upsample, size: {}, mode: {}}}",
                                 std::span(shape_).subspan(1), kind == 2 ? "nearest" : "linear"));
  }
}

void RandomGraph::add_sequence_layer(Layers& layers) {
  const int64_t kind = pick(0, shape_.size() == 2 ? 6 : 1);
  if (kind == 0 || (kind == 1 && shape_.back() < 4)) {
    shape_.back() = pick(1, 20);
    layers.push_back(
        fmt::format("{{op: linear, out_features: {}, bias: {}}}", shape_.back(), pick(0, 1)));
  } else if (kind == 1) {
    layers.emplace_back("layer_norm");
  } else if (kind == 2) {
    std::swap(shape_[0], shape_[1]);
    layers.emplace_back("transpose");
  } else if (kind == 3) {
    layers.emplace_back("position_embedding");
  } else if (kind == 4) {
    int64_t heads = pick(1, 4);
    while (shape_[1] % heads != 0) --heads;
    layers.push_back(fmt::format("{{op: attention, num_heads: {}}}", heads));
  } else {
    const std::array sizes{pick(1, 12), pick(1, 3), pick(0, 1), pick(0, 1)};
    shape_ = {sizes[0] * (1 + sizes[2]), sizes[3] == 1 ? shape_[1] : 1};
    layers.push_back(fmt::format(
        "{{op: {}, hidden_size: {}, num_layers: {}, bidirectional: {}, return_sequences: {}}}",
        kind == 5 ? "lstm" : "gru", sizes[0], sizes[1], sizes[2], sizes[3]));
    if (sizes[3] == 0) layers.push_back(fmt::format("{{op: reshape, shape: {}}}", shape_));
  }
}

void RandomGraph::reach(Layers& layers, const sdk::Shape& wanted) {
  if (shape_[0] != wanted[0])
    layers.push_back(fmt::format("{{op: conv{}d, out_channels: {}, kernel_size: 1}}",
                                 wanted.size() - 1, wanted[0]));
  shape_[0] = wanted[0];
  if (shape_ != wanted)
    layers.push_back(fmt::format("{{op: upsample, size: {}}}", std::span(wanted).subspan(1)));
  shape_ = wanted;
}

void RandomGraph::add_branches(Layers& layers, int depth) {
  const sdk::Shape start = shape_;
  const std::string op = std::array{"add", "subtract", "concat", "concat"}[pick(0, 3)];
  const int64_t dimension = pick(0, std::ssize(start) - 1);
  sdk::Shape result;
  Layers branches;
  for (int64_t count = pick(2, 3); count > 0; --count) {
    shape_ = start;
    Layers branch;
    if (pick(0, 2) == 0) add_pointwise(branch);
    // The difference of a value and itself would have no gradient to compare.
    if (pick(0, 2) > 0 || (op == "subtract" && count == 1)) add_any(branch, depth + 1);
    sdk::Shape wanted = result.empty() ? shape_ : result;
    if (op == "concat") wanted[dimension] = shape_[dimension];
    reach(branch, wanted);
    if (op == "concat" && !result.empty()) wanted[dimension] += result[dimension];
    result = wanted;
    branches.push_back(fmt::format("[{}]", fmt::join(branch, ", ")));
  }
  shape_ = result;
  layers.push_back(fmt::format("{{op: {}, {}branches: [{}]}}", op,
                               op == "concat" ? fmt::format("dim: {}, ", dimension) : "",
                               fmt::join(branches, ", ")));
}

}  // namespace trainhost::testing
