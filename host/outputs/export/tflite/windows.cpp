// Convolutions, pools and resizes, on tensors of [1, height, width, channels]. A series is one row.
#include <algorithm>
#include <array>
#include <limits>

#include "outputs/export/tflite/writer.hpp"

namespace trainhost::tflite {
namespace {

// How a window moves along the height or the width.
struct Sweep {
  int32_t input = 1;
  int32_t output = 1;
  int32_t kernel = 1;
  int32_t stride = 1;
  int32_t dilation = 1;
  int32_t before = 0;  // of the padding

  // How far the windows reach beyond the input, on both sides together.
  int32_t overhang() const {
    return ((output - 1) * stride) + ((kernel - 1) * dilation) + 1 - input;
  }
  int32_t after() const { return std::max(overhang() - before, 0); }
  bool is_valid() const { return before == 0 && after() == 0; }
  // TFLite's SAME puts the smaller half first, where PyTorch pads both sides alike.
  bool is_same() const {
    return output == (input + stride - 1) / stride && before == std::max(overhang(), 0) / 2;
  }
};

using Window = std::array<Sweep, 2>;

Window window_of(Writer& out, const Shape& kernel) {
  const Shape from = out.input().shape;
  const bool has_dilation = out.node().attributes.contains("dilation");
  Window window;
  for (size_t dim = 0; dim < kernel.size(); ++dim) {
    const auto of = [&](const char* name) { return static_cast<int32_t>(out.list(name)[dim]); };
    window[dim + 2 - kernel.size()] = {
        static_cast<int32_t>(from[dim + 1]), static_cast<int32_t>(out.out_shape()[dim + 1]),
        static_cast<int32_t>(kernel[dim]),   of("stride"),
        has_dilation ? of("dilation") : 1,   of("padding")};
  }
  return window;
}

// Empty if a PAD must come first.
std::optional<Padding> own_padding(const Window& window) {
  if (std::ranges::all_of(window, &Sweep::is_valid)) return Padding::valid;
  if (std::ranges::all_of(window, &Sweep::is_same)) return Padding::same;
  return std::nullopt;
}

// With zeros, unless a number is given.
Id padded(Writer& out, Id x, const Window& window, std::optional<Id> number = {}) {
  if (own_padding(window) == Padding::valid) return x;
  Shape shape = out.shape_of(x);
  Shape widths(8);
  for (size_t dim = 1; dim <= 2; ++dim) {
    widths[2 * dim] = window[dim - 1].before;
    widths[(2 * dim) + 1] = window[dim - 1].after();
    shape[dim] += widths[2 * dim] + widths[(2 * dim) + 1];
  }
  const Id table = out.reshaped(out.integers(widths), {4, 2});
  return number ? out.op(kPadWithValue, {x, table, *number}, shape)
                : out.op(kPad, {x, table}, shape);
}

Id input_image(Writer& out) {
  return out.arranged(out.input(), channels_last(out.out_shape().size()));
}

Value output_image(Writer& out, const Builtin& builtin, const std::vector<Id>& inputs,
                   const Options& options, const std::optional<Element>& element = {}) {
  const Shape order = channels_last(out.out_shape().size());
  const Shape shape = tensor_shape(reordered(out.out_shape(), order));
  return value_in_order(out.out_shape(), out.op(builtin, inputs, shape, options, element), order);
}

// The kernel's weights are [output][input][tap], and TFLite's [output][tap][input].
Value convolve(Writer& out, const Window& window, Kernel kernel, int64_t groups) {
  const auto& [down, across] = window;
  const int64_t outputs = out.out_shape()[0];
  const int64_t fan_in = out.input().shape[0] / groups;
  const int64_t taps = int64_t{down.kernel} * across.kernel;
  const std::vector<float> weights = kernel.weights;
  const std::vector<int64_t> places = places_of(layout_of({outputs, fan_in, taps}, {0, 2, 1}));
  for (size_t i = 0; i < weights.size(); ++i) kernel.weights[places[i]] = weights[i];

  const std::optional<Padding> padding = own_padding(window);
  const Id x = padding ? input_image(out) : padded(out, input_image(out), window);
  const bool is_depthwise = groups > 1 && fan_in == 1;
  const auto [inputs, ending] =
      is_depthwise
          ? prepare_product(out, x, kernel, {1, down.kernel, across.kernel, outputs}, 3)
          : prepare_product(out, x, kernel, {outputs, down.kernel, across.kernel, fan_in}, 0);
  Options options{padding.value_or(Padding::valid), across.stride, down.stride};
  if (is_depthwise) options.emplace_back(static_cast<int32_t>(outputs / groups));
  options.insert(options.end(), {ending.activation, across.dilation, down.dilation});
  return output_image(out, is_depthwise ? kDepthwiseConv : kConv, inputs, options, ending.element);
}

// The primitive has its weights as inputs.
Value write_convolution(Writer& out) {
  const std::vector<Value> inputs = out.inputs();
  const auto numbers = [&](const Value& x) {
    if (!out.is_constant(x.tensor))
      out.refuse("computes its weights as it runs", "export it with --float, or to C or ONNX");
    return out.numbers_of(out.arranged(x, plain_order(x.shape.size())));
  };
  const Kernel kernel{numbers(inputs[1]), inputs.size() > 2
                                              ? numbers(inputs[2])
                                              : std::vector<float>(out.out_shape()[0])};
  const Shape taps(inputs[1].shape.begin() + 2, inputs[1].shape.end());
  return convolve(out, window_of(out, taps), kernel, out.node().integer("groups"));
}

Value pool(Writer& out, const Builtin& builtin, Id x, const Window& window, Padding padding) {
  const auto& [down, across] = window;
  return output_image(out, builtin, {x},
                      {padding, across.stride, down.stride, across.kernel, down.kernel});
}

Value write_max_pool(Writer& out, const Window& window) {
  const Id x = input_image(out);
  if (const std::optional<Padding> padding = own_padding(window))
    return pool(out, kMaxPool, x, window, *padding);
  const Element element = out.element_of(x);
  std::optional<Id> lowest;  // which is zero for levels that cannot be negative
  if (!out.is_int8(x)) {
    lowest = out.real(std::numeric_limits<float>::lowest());
  } else if (element.zero == 0) {
    lowest = out.level(element, std::numeric_limits<int8_t>::min());
  }
  return pool(out, kMaxPool, padded(out, x, window, lowest), window, Padding::valid);
}

// AVERAGE_POOL_2D does not count its own padding, and keeps its input's scale. A convolution of
// each channel with ones gets to another.
Value write_average_pool(Writer& out, const Window& window) {
  const Id x = input_image(out);
  const int64_t channels = out.out_shape()[0];
  const int64_t taps = int64_t{window[0].kernel} * window[1].kernel;
  const float share = 1 / static_cast<float>(taps);
  if (!out.is_int8(x) || !out.rounds_from(out.element_of(x).scale * share))
    return pool(out, kAveragePool, out.floats(padded(out, x, window)), window, Padding::valid);
  if (out.rounding() == out.element_of(x)) {
    out.take_rounding();
    return pool(out, kAveragePool, padded(out, x, window), window, Padding::valid);
  }
  const Kernel ones{std::vector(channels * taps, share), std::vector<float>(channels),
                    std::vector(channels, share)};
  return convolve(out, window, ones, channels);
}

Value write_upsample(Writer& out) {
  Shape size = out.list("size");
  size.insert(size.begin(), 2 - size.size(), 1);
  const Id x = input_image(out);
  if (out.node().text("mode") == "nearest")
    return output_image(out, kResizeNearest, {x, out.integers(size)}, {});
  // Two fields that are no longer used, align_corners, and half_pixel_centers.
  return output_image(out, kResizeBilinear, {out.floats(x), out.integers(size)},
                      {Option(), Option(), false, true});
}

}  // namespace

std::optional<Value> write_window(Writer& out) {
  const sdk::Node& node = out.node();
  if (node.op == "upsample") return write_upsample(out);
  if (node.op == "convolution") return write_convolution(out);
  if (!node.attributes.contains("kernel_size")) return std::nullopt;
  const Window window = window_of(out, out.list("kernel_size"));
  if (node.op.starts_with("max_pool")) return write_max_pool(out, window);
  if (node.op.starts_with("avg_pool")) return write_average_pool(out, window);
  if (!is_product(node)) return std::nullopt;
  return convolve(out, window, kernel_of(out.network, node), node.integer("groups"));
}

}  // namespace trainhost::tflite
