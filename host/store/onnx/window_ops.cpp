// Convolutions, pools, padding and resizing.
#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "store/onnx/call.hpp"

namespace trainhost::onnx_import {
namespace {

// For each dimension after the channels.
struct Windows {
  sdk::Shape kernel;
  sdk::Shape stride{};
  sdk::Shape dilation{};
  sdk::Shape before{};
  sdk::Shape after{};
  std::string auto_pad{};

  int64_t span(size_t axis) const { return ((kernel[axis] - 1) * dilation[axis]) + 1; }
  bool is_same() const { return auto_pad.starts_with("SAME"); }
  // An odd one goes at the end for SAME_UPPER, and else at the start.
  void share_padding(size_t axis, int64_t total) {
    before[axis] = auto_pad == "SAME_UPPER" ? total / 2 : total - (total / 2);
    after[axis] = total - before[axis];
  }
};

// `weight` is left out for a pool.
Windows read_windows(Call& call, const Value& weight) {
  constexpr int64_t kWidest = 1 << 16;
  const Value& x = call.input(0);
  if (x.rank() != 3 && x.rank() != 4)
    throw TraceError("only 1 or 2 dimensions of positions are supported");
  if (weight.is_given() && weight.rank() != x.rank())
    throw TraceError("a weight of {} does not suit an input of {}", sdk::describe(weight.shape),
                     sdk::describe(x.shape));
  const size_t count = x.rank() - 2;
  Windows windows{call.integers("kernel_shape", count, 0), call.integers("strides", count, 1),
                  call.integers("dilations", count, 1)};
  if (weight.is_given()) windows.kernel.assign(weight.shape.begin() + 2, weight.shape.end());
  for (const sdk::Shape* sizes : {&windows.kernel, &windows.stride, &windows.dilation}) {
    if (std::ranges::min(*sizes) < 1 || std::ranges::max(*sizes) > kWidest)
      throw TraceError("its kernel, strides and dilations must be from 1 to {}", kWidest);
  }
  const sdk::Shape pads = call.integers("pads", 2 * count, 0);
  if (std::ranges::min(pads) < 0 || std::ranges::max(pads) > kWidest)
    throw TraceError("its pads must be from 0 to {}", kWidest);
  windows.before.assign(pads.begin(), pads.begin() + x.rank() - 2);
  windows.after.assign(pads.begin() + x.rank() - 2, pads.end());
  windows.auto_pad = call.text("auto_pad", "NOTSET");
  return windows;
}

sdk::Attributes sliding(Windows windows, const Value& x) {
  for (size_t axis = 0; windows.is_same() && axis < windows.kernel.size(); ++axis)
    windows.share_padding(
        axis, std::max<int64_t>(
                  windows.span(axis) - 1 - ((x.shape[2 + axis] - 1) % windows.stride[axis]), 0));
  return {{"stride", windows.stride},
          {"dilation", windows.dilation},
          {"padding", windows.before},
          {"padding_end", windows.after}};
}

std::vector<Traced> kernel_and_bias(Call& call) {
  Builder& builder = call.builder;
  const Traced weight = builder.weight(call.input(1), "weight");
  if (!call.has(2)) return {weight};
  return {weight,
          builder.weight(builder.reshape(call.input(2), {sdk::element_count(call.input(2).shape)}),
                         "bias")};
}

Value convolution(Call& call) {
  const Value& x = call.input(0);
  sdk::Attributes attributes = sliding(read_windows(call, call.input(1)), x);
  attributes["groups"] = one(call.integer("group", 1));
  return call.builder.along("conv", x, dims_from(1, x), kernel_and_bias(call), attributes);
}

// What is padded more at one end is cropped afterwards.
Value transposed_convolution(Call& call) {
  const Value& x = call.input(0);
  Windows windows = read_windows(call, call.input(1));
  const size_t count = windows.kernel.size();
  const sdk::Shape extra = call.integers("output_padding", count, 0);
  const sdk::Shape wanted = call.integers("output_shape", count, 0);
  sdk::Shape padding(count);
  for (size_t axis = 0; axis < count; ++axis) {
    const int64_t size = x.shape[2 + axis];
    const int64_t whole = ((size - 1) * windows.stride[axis]) + windows.span(axis) + extra[axis];
    if (wanted[axis] > 0 || windows.is_same())
      windows.share_padding(
          axis, whole - (wanted[axis] > 0 ? wanted[axis] : size * windows.stride[axis]));
    padding[axis] = std::min(windows.before[axis], windows.after[axis]);
  }
  Value y = call.builder.along("conv_transpose", x, dims_from(1, x), kernel_and_bias(call),
                               {{"stride", windows.stride},
                                {"dilation", windows.dilation},
                                {"padding", padding},
                                {"output_padding", extra},
                                {"groups", one(call.integer("group", 1))}});
  for (size_t axis = 0; axis < count; ++axis) {
    const int64_t start = windows.before[axis] - padding[axis];
    const int64_t length = y.shape[2 + axis] - start - (windows.after[axis] - padding[axis]);
    if (length < 1) throw TraceError("its padding leaves no output");
    y = call.builder.slice(y, 2 + static_cast<int64_t>(axis), start, length);
  }
  return y;
}

Translate pool(const char* kind) {
  return [=](Call& call) {
    const Value& x = call.input(0);
    const Windows windows = read_windows(call, {});
    sdk::Attributes attributes = sliding(windows, x);
    call.ignore({"storage_order"});
    attributes.insert({{"kind", kind},
                       {"kernel_size", windows.kernel},
                       {"ceil_mode", one(call.integer("ceil_mode", 0))},
                       {"count_include_pad", one(call.integer("count_include_pad", 0))}});
    const sdk::Shape positions(x.shape.begin() + 2, x.shape.end());
    const auto is_zero = [&](const char* name) {
      return std::ranges::max(std::get<sdk::Shape>(attributes.at(name))) == 0;
    };
    if (windows.kernel == positions && is_zero("padding") && is_zero("padding_end") &&
        std::ranges::max(windows.dilation) == 1)
      return call.builder.reduce(std::string_view(kind) == "max" ? "amax" : "mean", x,
                                 dims_from(2, x));
    return call.builder.along("pool", x, dims_from(2, x), {}, attributes);
  };
}

Translate global_pool(const char* op) {
  return [=](Call& call) {
    return call.builder.reduce(op, call.input(0), dims_from(2, call.input(0)));
  };
}

sdk::Shape axes_of(const Value& given, const Value& x) {
  sdk::Shape dims = given.is_given() ? integers_in(given) : dims_from(0, x);
  if (std::ssize(dims) > x.rank()) throw TraceError("it names an axis twice");
  for (int64_t& dim : dims) dim = x.dim(dim);
  return dims;
}

Value pad(Call& call) {
  static const std::map<std::string, std::string> modes{
      {"reflect", "reflect"}, {"edge", "replicate"}, {"wrap", "circular"}};
  Value x = call.input(0);
  const sdk::Shape pads = integers_in(call.argument("pads", 1));
  const Value filler = call.argument("value", 2);
  const sdk::Shape dims = axes_of(call.optional(3), x);
  const std::string mode = call.text("mode", "constant");
  if (pads.size() != 2 * dims.size()) throw TraceError("it needs two pads for each axis");
  if (mode != "constant" && !modes.contains(mode))
    throw TraceError("its mode {} is unknown", quote(mode));
  const double value =
      filler.is_given() && sdk::element_count(filler.shape) > 0 ? scalar_in(filler) : 0;
  for (size_t i = 0; i < dims.size(); ++i) {
    const int64_t before = pads[i];
    const int64_t after = pads[dims.size() + i];
    if (before == 0 && after == 0) continue;
    sdk::Attributes attributes{
        {"dim", one(dims[i])}, {"before", one(before)}, {"after", one(after)}};
    if (mode == "constant") {
      attributes["value"] = real(std::clamp(value, -kHuge, kHuge));
    } else {
      attributes["mode"] = modes.at(mode);
    }
    x = call.builder.along(mode == "constant" ? "constant_pad" : "copy_pad", x, {dims[i]}, {},
                           attributes);
  }
  return x;
}

struct Resizing {
  bool is_linear;
  std::string coordinates;
  std::string rounding;

  // Where output `i` lies among the inputs. ONNX Runtime computes this in floats.
  float source(float i, float scale, float from, float to) const {
    if (coordinates == "asymmetric") return i / scale;
    if (coordinates == "align_corners") return to == 1 ? 0 : i * (from - 1) / (to - 1);
    if (coordinates == "tf_half_pixel_for_nn") return (i + 0.5F) / scale;
    if (coordinates == "pytorch_half_pixel" && to == 1) return 0;
    if (coordinates == "half_pixel" || coordinates == "pytorch_half_pixel")
      return ((i + 0.5F) / scale) - 0.5F;
    throw TraceError("its coordinate_transformation_mode {} is not supported", quote(coordinates));
  }

  float below(float place) const {
    if (is_linear || rounding == "floor") return std::floor(place);
    if (rounding == "ceil") return std::ceil(place);
    return rounding == "round_prefer_ceil" ? std::floor(place + 0.5F) : std::ceil(place - 0.5F);
  }

  // Whether a whole factor gives what the layer `upsample` does.
  bool is_plain() const {
    return is_linear ? coordinates == "half_pixel" || coordinates == "pytorch_half_pixel"
                     : (coordinates == "asymmetric" || coordinates == "tf_half_pixel_for_nn") &&
                           rounding == "floor";
  }

  Value along(Builder& builder, const Value& x, int64_t dim, int64_t size, double scale) const {
    sdk::Shape shape(x.rank() - dim, 1);
    shape[0] = size;
    Tensor lows = builder.folder.blank({size}, {{}, {}, Kind::integer});
    Tensor highs = lows;
    Tensor beyond = builder.folder.blank(shape, {});
    const auto last = static_cast<float>(x.shape[dim] - 1);
    for (int64_t i = 0; i < size; ++i) {
      const float place = std::clamp(source(static_cast<float>(i), static_cast<float>(scale),
                                            last + 1, static_cast<float>(size)),
                                     0.0F, last);
      lows.values[i] = below(place);
      highs.values[i] = std::min(below(place) + 1, last);
      beyond.values[i] = place - below(place);
    }
    const auto known = [](Tensor& tensor) {
      return value_of(std::make_shared<Tensor>(std::move(tensor)));
    };
    Value low = builder.gather(x, dim, known(lows));
    if (!is_linear) return low;
    const Value rise = builder.each("minus", {builder.gather(x, dim, known(highs)), low});
    return builder.each("plus", {low, builder.each("multiply", {rise, known(beyond)})});
  }
};

// Also Upsample, which was Resize's name before opset 10.
Value resize(Call& call) {
  Value x = call.input(0);
  const bool is_early = call.opset < 11;
  const std::string mode = call.text("mode", "nearest");
  const Resizing resizing{
      mode == "linear",
      call.text("coordinate_transformation_mode", is_early ? "asymmetric" : "half_pixel"),
      call.text("nearest_mode", is_early ? "floor" : "round_prefer_floor")};
  call.ignore({"cubic_coeff_a", "exclude_outside", "extrapolation_value"});
  if ((mode != "linear" && mode != "nearest") || call.integer("antialias", 0) != 0 ||
      call.text("keep_aspect_ratio_policy", "stretch") != "stretch")
    throw TraceError("only nearest and linear stretching are supported, without antialiasing");
  const sdk::Shape dims = axes_of(call.attribute("axes"), x);
  const bool has_sizes = call.has(3) && sdk::element_count(call.input(3).shape) > 0;
  const Value given = has_sizes ? call.input(3) : call.argument("scales", is_early ? 1 : 2);
  if (!given.known || given.known->values.size() != dims.size())
    throw TraceError("it needs a constant scale or size for each axis");
  sdk::Shape shape = x.shape;
  std::vector<double> scales(shape.size(), 1);
  bool is_plain = resizing.is_plain() && (x.rank() == 3 || x.rank() == 4);
  for (size_t i = 0; i < dims.size(); ++i) {
    const auto from = static_cast<double>(x.shape[dims[i]]);
    const double number = given.known->values[i];
    const double size = has_sizes ? number : std::floor(static_cast<float>(from * number));
    const bool is_in_range = size >= 1 && size < kMostSampleElements && from >= 1;
    if (!is_in_range) throw TraceError("it cannot give a size of {}", size);
    shape[dims[i]] = static_cast<int64_t>(size);
    const double scale = scales[dims[i]] = has_sizes ? size / from : number;
    is_plain = is_plain && (dims[i] < 2 ? scale == 1 : scale == std::floor(scale));
  }
  if (is_plain && shape != x.shape) {
    return call.builder.along(
        "upsample", x, dims_from(2, x), {},
        {{"size", sdk::Shape(shape.begin() + 2, shape.end())}, {"mode", mode}});
  }
  for (int64_t dim = 0; dim < x.rank(); ++dim) {
    if (scales[dim] != 1) x = resizing.along(call.builder, x, dim, shape[dim], scales[dim]);
  }
  return x;
}

}  // namespace

OpTable window_ops() {
  return {{"Conv", convolution},
          {"ConvTranspose", transposed_convolution},
          {"MaxPool", pool("max")},
          {"AveragePool", pool("avg")},
          {"GlobalMaxPool", global_pool("amax")},
          {"GlobalAveragePool", global_pool("mean")},
          {"Pad", pad},
          {"Resize", resize},
          {"Upsample", resize}};
}

}  // namespace trainhost::onnx_import
