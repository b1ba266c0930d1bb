#include "strides.hpp"

namespace loops {
namespace {

// One sample's y += a b, or its gradients.
class Product {
 public:
  Product(const Call& call, int64_t sample)
      : a_(call.inputs[0]->row(sample)),
        b_(call.inputs[1]->row(sample)),
        y_(call.is_backward ? call.output.gradient_row(sample) : call.output.row(sample)),
        a_gradient_(call.is_backward ? call.inputs[0]->gradient_row(sample) : nullptr),
        b_gradient_(call.is_backward ? call.inputs[1]->gradient_row(sample) : nullptr) {}

  void add(int64_t a, int64_t b, int64_t y) const {
    if (a_gradient_ == nullptr) {
      y_[y] += a_[a] * b_[b];
      return;
    }
    a_gradient_[a] += y_[y] * b_[b];
    b_gradient_[b] += y_[y] * a_[a];
  }

 private:
  const float* a_;
  const float* b_;
  float* y_;
  float* a_gradient_;
  float* b_gradient_;
};

// A tap of the kernel, at an output position where it meets no padding. Each is a place in a
// channel.
struct Tap {
  int64_t input;
  int64_t weight;
  int64_t output;
};

std::vector<Tap> taps_of(const Call& call) {
  std::vector<Tap> taps{{0, 0, 0}};
  for (size_t axis = 0; axis + 1 < call.output.shape.size(); ++axis) {
    const int64_t inputs = call.inputs[0]->shape[1 + axis];
    const int64_t width = call.inputs[1]->shape[2 + axis];
    const int64_t outputs = call.output.shape[1 + axis];
    const int64_t stride = call.node.integers("stride")[axis];
    const int64_t dilation = call.node.integers("dilation")[axis];
    const int64_t padding = call.node.integers("padding")[axis];
    std::vector<Tap> longer;
    for (const Tap& tap : taps) {
      for (int64_t k = 0; k < width; ++k) {
        for (int64_t o = 0; o < outputs; ++o) {
          const int64_t i = (o * stride) + (k * dilation) - padding;
          if (i >= 0 && i < inputs)
            longer.push_back(
                {(tap.input * inputs) + i, (tap.weight * width) + k, (tap.output * outputs) + o});
        }
      }
    }
    taps = std::move(longer);
  }
  return taps;
}

}  // namespace

// All three are broadcast to [..., m, k, n].
void matmul(const Call& call) {
  sdk::Shape a = call.inputs[0]->shape;
  sdk::Shape b = call.inputs[1]->shape;
  sdk::Shape y = call.output.shape;
  sdk::Shape terms = y;
  terms.insert(terms.end() - 1, a.back());
  a.push_back(1);
  b.insert(b.end() - 2, 1);
  y.insert(y.end() - 1, 1);
  const std::array strides{sdk::broadcast_strides(a, terms), sdk::broadcast_strides(b, terms),
                           strides_of(y)};
  for (int64_t sample = 0; sample < call.output.rows; ++sample) {
    const Product product(call, sample);
    for_each(terms, strides, [&](Places<3> at) { product.add(at[0], at[1], at[2]); });
  }
}

void convolution(const Call& call) {
  const Tensor& weight = *call.inputs[1];
  const int64_t outputs = weight.shape[0];
  const int64_t inputs = weight.shape[1];  // of a group
  const int64_t group_outputs = outputs / call.node.integer("groups");
  const int64_t input_size = call.inputs[0]->size() / call.inputs[0]->shape[0];
  const int64_t kernel_size = weight.size() / outputs / inputs;
  const int64_t output_size = call.output.size() / outputs;
  const std::vector<Tap> taps = taps_of(call);
  for (int64_t sample = 0; sample < call.output.rows; ++sample) {
    const Product product(call, sample);
    for (int64_t o = 0; o < outputs; ++o) {
      for (int64_t i = 0; i < inputs; ++i) {
        const int64_t channel = (o / group_outputs * inputs) + i;
        for (const Tap& tap : taps) {
          product.add((channel * input_size) + tap.input,
                      (((o * inputs) + i) * kernel_size) + tap.weight,
                      (o * output_size) + tap.output);
        }
      }
    }
  }
  if (call.inputs.size() > 2)
    link_all(call, *call.inputs[2], {outputs, output_size},
             {sdk::Shape{1, 0}, sdk::Shape{output_size, 1}});
}

}  // namespace loops
