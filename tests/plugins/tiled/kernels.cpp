#include "kernels.hpp"

#include <cmath>
#include <span>

namespace tiled {
namespace {

using trainhost::sdk::element_count;

void linear_forward(const Call& call) {
  const int64_t in = call.x.shape.back();
  const int64_t out = call.y.shape.back();
  const int64_t rows = call.samples * element_count(call.x.shape) / in;
  const int64_t terms =
      call.fault.whole_tiles("linear_tail", call.fault.one_tile("linear_inputs", in));
  const int64_t computed = call.fault.whole_tiles("last_rows", rows);
  for (int64_t row = 0; row < computed; ++row) {
    for (int64_t o = 0; o < out; ++o) {
      float sum = call.variables.size() > 1 ? call.variables[1]->data[o] : 0;
      for (int64_t i = 0; i < terms; ++i)
        sum += call.variables[0]->data[(o * in) + i] * call.x.data[(row * in) + i];
      call.y.data[(row * out) + o] = sum;
    }
  }
}

void linear_backward(const Call& call) {
  const int64_t in = call.x.shape.back();
  const int64_t out = call.y.shape.back();
  const int64_t samples = call.fault.padded(
      "stale_rows", call.fault.one_tile("gradient_rows", call.samples), call.max_samples);
  Tensor& weight = *call.variables[0];
  for (int64_t row = 0; row < samples * element_count(call.x.shape) / in; ++row) {
    for (int64_t o = 0; o < out; ++o) {
      const float dy = call.y.gradient[(row * out) + o];
      if (call.variables.size() > 1) call.variables[1]->gradient[o] += dy;
      for (int64_t i = 0; i < in; ++i) {
        weight.gradient[(o * in) + i] += dy * call.x.data[(row * in) + i];
        call.x.gradient[(row * in) + i] += dy * weight.data[(o * in) + i];
      }
    }
  }
}

// Calls term(y, weight, x) with the indices of each product of a convolution.
template <class Term>
void for_each_product(const Call& call, int64_t channels, int64_t positions, const Term& term) {
  const trainhost::sdk::Shape& weight = call.variables[0]->shape;
  const int64_t stride = call.node.integer("stride");
  const int64_t padding = call.node.integer("padding");
  const int64_t dilation = call.node.integer("dilation");
  const int64_t group_outputs = weight[0] / call.node.integer("groups");
  const int64_t length = call.x.shape[1];
  for (int64_t row = 0; row < call.samples * weight[0]; ++row) {
    const int64_t o = row % weight[0];
    const int64_t first = (row / weight[0] * call.x.shape[0]) + (o / group_outputs * weight[1]);
    for (int64_t tap = 0; tap < channels * weight[2]; ++tap) {
      const int64_t series = (first + (tap / weight[2])) * length;
      const int64_t offset = (tap % weight[2] * dilation) - padding;
      for (int64_t t = 0; t < positions; ++t) {
        const int64_t at = (t * stride) + offset;
        if (at >= 0 && at < length)
          term((row * call.y.shape[1]) + t, (o * weight[1] * weight[2]) + tap, series + at);
      }
    }
  }
}

int64_t channel_of(const Tensor& tensor, int64_t element) {
  return element / (element_count(tensor.shape) / tensor.shape[0]) % tensor.shape[0];
}

void conv1d_forward(const Call& call) {
  for (int64_t i = 0; i < call.samples * element_count(call.y.shape); ++i)
    call.y.data[i] = call.variables.size() > 1 ? call.variables[1]->data[channel_of(call.y, i)] : 0;
  int64_t channels = call.variables[0]->shape[1];
  // Wide layers take their channels in pairs.
  if (call.fault.name == "odd_channel" && channels > call.fault.size) channels -= channels % 2;
  for_each_product(call, channels, call.fault.one_tile("long_series", call.y.shape[1]),
                   [&](int64_t y, int64_t weight, int64_t x) {
                     call.y.data[y] += call.variables[0]->data[weight] * call.x.data[x];
                   });
}

void conv1d_backward(const Call& call) {
  Tensor& weights = *call.variables[0];
  if (call.variables.size() > 1) {
    for (int64_t i = 0; i < call.samples * element_count(call.y.shape); ++i)
      call.variables[1]->gradient[channel_of(call.y, i)] += call.y.gradient[i];
  }
  int64_t positions = call.y.shape[1];
  if (call.node.integer("groups") == call.x.shape[0] && call.x.shape[0] > 1)
    positions = call.fault.whole_tiles("depthwise_tail", positions);
  for_each_product(call, weights.shape[1], positions, [&](int64_t y, int64_t weight, int64_t x) {
    weights.gradient[weight] += call.y.gradient[y] * call.x.data[x];
    call.x.gradient[x] += call.y.gradient[y] * weights.data[weight];
  });
}

struct Channel {
  std::vector<int64_t> elements;
  double mean = 0;
  double variance = 0;
  double scale = 0;  // 1 / the deviation
};

Channel batch_norm_channel(const Call& call, int64_t index) {
  const int64_t length = element_count(call.x.shape) / call.x.shape[0];
  Channel channel{{}, call.variables[2]->data[index], call.variables[3]->data[index]};
  for (int64_t i = 0; i < call.samples * length; ++i)
    channel.elements.push_back((((i / length * call.x.shape[0]) + index) * length) + (i % length));
  if (call.updates_statistics) {
    const auto summed =
        std::span(channel.elements).first(call.fault.one_tile("statistics", call.samples * length));
    const auto count = static_cast<double>(summed.size());
    channel.mean = channel.variance = 0;
    for (const int64_t i : summed) channel.mean += call.x.data[i] / count;
    for (const int64_t i : summed)
      channel.variance += std::pow(call.x.data[i] - channel.mean, 2) / count;
  }
  channel.scale = 1 / std::sqrt(channel.variance + call.node.real("eps"));
  return channel;
}

void batch_norm_forward(const Call& call) {
  for (int64_t c = 0; c < call.x.shape[0]; ++c) {
    const auto [elements, mean, variance, scale] = batch_norm_channel(call, c);
    for (const int64_t i : elements) {
      call.y.data[i] = ((call.x.data[i] - mean) * scale * call.variables[0]->data[c]) +
                       call.variables[1]->data[c];
    }
    if (!call.updates_statistics) continue;
    const auto count = static_cast<double>(elements.size());
    const auto move = [&](float& running, double now) {
      running += call.node.real("momentum") * (now - running);
    };
    move(call.variables[2]->data[c], mean);
    move(call.variables[3]->data[c], variance * count / (count - 1));
  }
}

void batch_norm_backward(const Call& call) {
  for (int64_t c = 0; c < call.x.shape[0]; ++c) {
    const auto [elements, mean, variance, scale] = batch_norm_channel(call, c);
    double sum = 0;
    double product = 0;
    for (const int64_t i : elements) {
      sum += call.y.gradient[i];
      product += call.y.gradient[i] * (call.x.data[i] - mean) * scale;
    }
    call.variables[0]->gradient[c] += product;
    call.variables[1]->gradient[c] += sum;
    const double share = call.updates_statistics ? 1 / static_cast<double>(elements.size()) : 0;
    for (const int64_t i : elements) {
      const double through_statistics = share * (sum + (product * (call.x.data[i] - mean) * scale));
      call.x.gradient[i] +=
          call.variables[0]->data[c] * scale * (call.y.gradient[i] - through_statistics);
    }
  }
}

// The input element that the output element `y` takes.
int64_t winner(const Call& call, int64_t y) {
  const int64_t length = call.x.shape[1];
  const int64_t first =
      (y % call.y.shape[1] * call.node.integer("stride")) - call.node.integer("padding");
  const auto series = call.x.data.begin() + (y / call.y.shape[1] * length);
  return std::max_element(series + std::max<int64_t>(first, 0),
                          series + std::min(first + call.node.integer("kernel_size"), length)) -
         call.x.data.begin();
}

void max_pool_forward(const Call& call) {
  for (int64_t y = 0; y < call.samples * element_count(call.y.shape); ++y)
    call.y.data[y] = call.x.data[winner(call, y)];
}

void max_pool_backward(const Call& call) {
  for (int64_t y = 0; y < call.samples * element_count(call.y.shape); ++y) {
    int64_t x = winner(call, y);
    // The winner's position is kept in a byte.
    if (call.fault.name == "narrow_index") x -= x % call.x.shape[1] / 256 * 256;
    call.x.gradient[x] += call.y.gradient[y];
  }
}

void relu_forward(const Call& call) {
  for (int64_t i = 0; i < call.samples * element_count(call.x.shape); ++i)
    call.y.data[i] = call.x.data[i] < 0 ? 0 : call.x.data[i];
}

void relu_backward(const Call& call) {
  for (int64_t i = 0; i < call.samples * element_count(call.x.shape); ++i)
    call.x.gradient[i] += call.x.data[i] > 0 ? call.y.gradient[i] : 0;
}

void flatten_forward(const Call& call) {
  call.y.data = call.x.data;
}

void flatten_backward(const Call& call) {
  call.x.gradient = call.y.gradient;
}

}  // namespace

Kernel kernel_of(const trainhost::sdk::Node& node) {
  if (node.op == "linear") {
    node.accept_only({"out_features", "bias"});
    return {linear_forward, linear_backward};
  }
  if (node.op == "conv1d") {
    node.accept_only(
        {"out_channels", "kernel_size", "stride", "padding", "dilation", "groups", "bias"});
    return {conv1d_forward, conv1d_backward};
  }
  if (node.op == "batch_norm") {
    node.accept_only({"eps", "momentum"});
    return {batch_norm_forward, batch_norm_backward};
  }
  if (node.op == "max_pool1d") {
    node.accept_only({"kernel_size", "stride", "padding"});
    return {max_pool_forward, max_pool_backward};
  }
  if (node.op != "flatten" && node.op != "relu") node.decline("this op is not supported");
  node.accept_only({});
  if (node.op == "relu") return {relu_forward, relu_backward};
  return {flatten_forward, flatten_backward};
}

double cross_entropy(Tensor& logits, const int64_t* labels, int64_t samples, double factor,
                     const Fault& fault) {
  const int64_t classes = logits.shape[0];
  const int64_t summed = fault.one_tile("classes", classes);
  double loss = 0;
  for (int64_t sample = 0; sample < samples; ++sample) {
    const float* y = &logits.data[sample * classes];
    const double highest = *std::max_element(y, y + classes);
    double sum = 0;
    for (int64_t i = 0; i < summed; ++i) sum += std::exp(y[i] - highest);
    for (int64_t i = 0; i < classes; ++i) {
      logits.gradient[(sample * classes) + i] =
          factor * ((std::exp(y[i] - highest) / sum) - (i == labels[sample] ? 1 : 0));
    }
    loss += std::log(sum) + highest - y[labels[sample]];
  }
  return loss;
}

double mse(Tensor& outputs, const float* targets, int64_t samples, double factor) {
  const int64_t size = element_count(outputs.shape);
  double loss = 0;
  for (int64_t i = 0; i < samples * size; ++i) {
    const double error = outputs.data[i] - targets[i];
    loss += error * error / static_cast<double>(size);
    outputs.gradient[i] = 2 * factor * error / static_cast<double>(size);
  }
  return loss;
}

}  // namespace tiled
