#include <trainhost/dropout.h>
#include <trainhost/sdk/primitives.hpp>
#include <trainhost/sdk/quantization.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numbers>

#include "strides.hpp"

namespace loops {
namespace {

// ---- Each element ----

// A function's value, and its derivative by each input.
struct Result {
  float value;
  std::array<float, 2> slopes{};
};

template <Result (*Function)(float a, float b)>
void elementwise(const Call& call) {
  Tensor& y = call.output;
  Tensor& a = *call.inputs.front();
  Tensor& b = *call.inputs.back();  // the same, for a function of one input
  const std::array strides{strides_of(y.shape), sdk::broadcast_strides(a.shape, y.shape),
                           sdk::broadcast_strides(b.shape, y.shape)};
  for (int64_t sample = 0; sample < y.rows; ++sample) {
    const float* const left = a.row(sample);
    const float* const right = b.row(sample);
    if (!call.is_backward) {
      float* const out = y.row(sample);
      for_each(y.shape, strides,
               [&](Places<3> at) { out[at[0]] = Function(left[at[1]], right[at[2]]).value; });
      continue;
    }
    const float* const from = y.gradient_row(sample);
    for (size_t k = 0; k < call.inputs.size(); ++k) {
      float* const to = call.inputs[k]->gradient_row(sample);
      for_each(y.shape, strides, [&](Places<3> at) {
        to[at[1 + k]] += from[at[0]] * Function(left[at[1]], right[at[2]]).slopes[k];
      });
    }
  }
}

// clang-format off
Result identity(float x, float /*x*/) { return {x}; }
Result nearest(float x, float /*x*/) { return {std::nearbyint(x)}; }
Result exponential(float x, float /*x*/) { return {std::exp(x), {std::exp(x)}}; }
Result logarithm(float x, float /*x*/) { return {std::log(x), {1 / x}}; }
Result root(float x, float /*x*/) { return {std::sqrt(x), {0.5F / std::sqrt(x)}}; }
Result sine(float x, float /*x*/) { return {std::sin(x), {std::cos(x)}}; }
Result plus(float a, float b) { return {a + b, {1, 1}}; }
Result minus(float a, float b) { return {a - b, {1, -1}}; }
Result multiply(float a, float b) { return {a * b, {b, a}}; }
Result divide(float a, float b) { return {a / b, {1 / b, -a / b / b}}; }
Result less(float a, float b) { return {a < b ? 1.0F : 0.0F}; }
// clang-format on

Result hyperbolic_tangent(float x, float /*x*/) {
  const float y = std::tanh(x);
  return {y, {1 - (y * y)}};
}

Result error_function(float x, float /*x*/) {
  return {std::erf(x), {2 * std::numbers::inv_sqrtpi_v<float> * std::exp(-x * x)}};
}

// ---- Moves ----

void copy(const Call& call) {
  Tensor& x = call.inputs.empty() ? *call.variables[0] : *call.inputs[0];
  link_all(call, x, {x.size()}, {sdk::Shape{1}, sdk::Shape{1}});
}

void constant(const Call& call) {
  const std::span<const double> values = call.node.reals("values");
  for (size_t i = 0; i < call.output.values.size(); ++i)
    call.output.values[i] = static_cast<float>(values[i % values.size()]);
}

void sum(const Call& call) {
  Tensor& x = *call.inputs[0];
  link_all(call, x, x.shape, {strides_of(x.shape), strides_of(call.output.shape)});
}

void permute(const Call& call) {
  Tensor& x = *call.inputs[0];
  sdk::Shape strides;
  for (const int64_t dim : call.node.integers("order")) strides.push_back(strides_of(x.shape)[dim]);
  link_all(call, x, call.output.shape, {strides, strides_of(call.output.shape)});
}

void slice(const Call& call) {
  Tensor& x = *call.inputs[0];
  sdk::Shape strides = strides_of(x.shape);
  int64_t& along = strides[call.node.integer("dim")];
  const int64_t first = along * call.node.integer("start");
  along *= call.node.integer("step");
  link_all(call, x, call.output.shape, {strides, strides_of(call.output.shape)}, {first, 0});
}

void concat(const Call& call) {
  const int64_t dim = call.node.integer("dim");
  const sdk::Shape strides = strides_of(call.output.shape);
  int64_t first = 0;
  for (Tensor* x : call.inputs) {
    link_all(call, *x, x->shape, {strides_of(x->shape), strides}, {0, first});
    first += x->shape[dim] * strides[dim];
  }
}

void gather(const Call& call) {
  const auto [outer, size, inner] =
      sdk::around_dim(call.inputs[0]->shape, call.node.integer("dim"));
  const int64_t count = call.inputs[1]->size();
  for (int64_t sample = 0; sample < call.output.rows; ++sample) {
    const Flow flow(call, *call.inputs[0], sample);
    const float* const positions = call.inputs[1]->row(sample);
    for (int64_t p = 0; p < count; ++p) {
      const auto last = static_cast<float>(size - 1);
      const auto position =
          positions[p] > 0 ? static_cast<int64_t>(std::min(positions[p], last)) : 0;
      for (int64_t o = 0; o < outer; ++o) {
        for (int64_t i = 0; i < inner; ++i)
          flow.link((((o * size) + position) * inner) + i, (((o * count) + p) * inner) + i);
      }
    }
  }
}

void where(const Call& call) {
  const sdk::Shape& shape = call.output.shape;
  std::array<sdk::Shape, 4> strides{{{}, {}, {}, strides_of(shape)}};
  for (size_t k = 0; k < 3; ++k) strides[k] = sdk::broadcast_strides(call.inputs[k]->shape, shape);
  for (int64_t sample = 0; sample < call.output.rows; ++sample) {
    const float* const condition = call.inputs[0]->row(sample);
    const Flow yes(call, *call.inputs[1], sample);
    const Flow no(call, *call.inputs[2], sample);
    for_each(shape, strides, [&](Places<4> at) {
      condition[at[0]] != 0 ? yes.link(at[1], at[3]) : no.link(at[2], at[3]);
    });
  }
}

void amax(const Call& call) {
  Tensor& x = *call.inputs[0];
  const std::array strides{strides_of(x.shape), strides_of(call.output.shape)};
  for (int64_t sample = 0; sample < call.output.rows; ++sample) {
    const float* const in = x.row(sample);
    float* const out = call.output.row(sample);
    if (!call.is_backward) {
      std::fill_n(out, call.output.size(), -INFINITY);
      for_each(x.shape, strides, [&](Places<2> at) {
        if (in[at[0]] > out[at[1]] || std::isnan(in[at[0]])) out[at[1]] = in[at[0]];
      });
      continue;
    }
    std::vector<float> ties(call.output.size());
    const Flow flow(call, x, sample);
    for_each(x.shape, strides,
             [&](Places<2> at) { ties[at[1]] += in[at[0]] == out[at[1]] ? 1 : 0; });
    for_each(x.shape, strides, [&](Places<2> at) {
      if (in[at[0]] == out[at[1]]) flow.link(at[0], at[1], 1 / ties[at[1]]);
    });
  }
}

// ---- Ops that tell training from inference ----

void dropout(const Call& call) {
  if (!call.trains) return copy(call);
  const double p = call.node.real("p");
  const uint32_t threshold = th_dropout_threshold(p);
  const auto scale = static_cast<float>(1 / (1 - p));
  const int64_t size = call.output.size();
  for (int64_t sample = 0; sample < call.output.rows; ++sample) {
    const Flow flow(call, *call.inputs[0], sample);
    const uint32_t key = th_dropout_sample_key(call.dropout_key, call.first_place + sample);
    for (int64_t i = 0; i < size; ++i)
      flow.link(i, i, th_dropout_keeps(key, i, threshold) != 0 ? scale : 0);
  }
}

void batch_mean(const Call& call) {
  Tensor& x = *call.inputs[0];
  Tensor& y = call.output;
  std::vector<float>& running = call.variables[0]->values;
  if (call.is_backward && !call.tracks_statistics) return;
  const auto samples = static_cast<double>(y.rows);
  const double count = samples * static_cast<double>(call.node.integer("unbiased_for"));
  const double momentum = call.node.real("momentum");
  for (size_t i = 0; i < running.size(); ++i) {
    double mean = 0;
    for (int64_t sample = 0; sample < y.rows; ++sample)
      mean += (call.is_backward ? y.gradient_row(sample) : x.row(sample))[i] / samples;
    for (int64_t sample = 0; sample < y.rows; ++sample) {
      (call.is_backward ? x.gradient_row(sample) : y.row(sample))[i] +=
          call.tracks_statistics ? static_cast<float>(mean) : running[i];
    }
    if (call.is_backward || !call.tracks_statistics) continue;
    const double unbiased = count > 1 ? mean * count / (count - 1) : mean;
    running[i] += static_cast<float>(momentum * (unbiased - running[i]));
  }
}

void fake_quantize(const Call& call) {
  Tensor& x = *call.inputs[0];
  const float step = call.variables[0]->values[0];
  const auto [low, high] = sdk::activation_levels(call.node);
  const int64_t size = x.size();
  for (int64_t sample = 0; sample < call.output.rows; ++sample) {
    const float* const in = x.row(sample);
    float* const out = call.output.row(sample);
    const Flow flow(call, x, sample);
    for (int64_t i = 0; i < size; ++i) {
      const float level = step == 0 ? 0 : std::nearbyint(in[i] * (1 / step));
      const float kept = std::clamp(level, static_cast<float>(low), static_cast<float>(high));
      if (!call.is_backward) out[i] = step == 0 ? in[i] : kept * step;
      if (call.is_backward && kept == level) flow.link(i, i);
    }
  }
  if (call.is_backward || !call.trains) return;
  float peak = 0;
  for (const float value : x.values) peak = std::max(peak, std::abs(value));
  float& range = call.variables[1]->values[0];
  range += static_cast<float>(range == 0 ? 1 : call.node.real("momentum")) * (peak - range);
}

}  // namespace

Kernel find_kernel(const sdk::Node& node) {
  static const std::map<std::string_view, Kernel> kernels{{"variable", copy},
                                                          {"constant", constant},
                                                          {"detach", elementwise<identity>},
                                                          {"round", elementwise<nearest>},
                                                          {"exp", elementwise<exponential>},
                                                          {"log", elementwise<logarithm>},
                                                          {"sqrt", elementwise<root>},
                                                          {"erf", elementwise<error_function>},
                                                          {"sin", elementwise<sine>},
                                                          {"tanh", elementwise<hyperbolic_tangent>},
                                                          {"plus", elementwise<plus>},
                                                          {"minus", elementwise<minus>},
                                                          {"multiply", elementwise<multiply>},
                                                          {"divide", elementwise<divide>},
                                                          {"less", elementwise<less>},
                                                          {"where", where},
                                                          {"sum", sum},
                                                          {"amax", amax},
                                                          {"matmul", matmul},
                                                          {"convolution", convolution},
                                                          {"reshape", copy},
                                                          {"permute", permute},
                                                          {"slice", slice},
                                                          {"concat", concat},
                                                          {"gather", gather},
                                                          {"dropout", dropout},
                                                          {"batch_mean", batch_mean},
                                                          {"fake_quantize", fake_quantize}};
  const auto found = kernels.find(node.op);
  return found == kernels.end() ? nullptr : found->second;
}

}  // namespace loops
