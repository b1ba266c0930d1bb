#include "fp8.hpp"

#include <ATen/ops/_scaled_mm.h>
#include <ATen/ops/constant_pad_nd.h>
#include <torch/csrc/autograd/custom_function.h>

namespace trainhost::kit {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

struct Scaled {
  at::Tensor values;
  at::Tensor scale;

  Scaled transposed() const { return {values.t(), scale}; }
};

Scaled quantize(const at::Tensor& tensor, at::ScalarType type) {
  const double largest = type == at::kFloat8_e4m3fn ? 448 : 57344;
  const at::Tensor wide = tensor.to(at::kFloat);
  const at::Tensor scale = wide.abs().amax().clamp_min(1e-12).div(largest);
  return {wide.div(scale).clamp(-largest, largest).to(type), scale};
}

// cuBLASLt takes the left operand by rows and the right one by columns.
at::Tensor multiply(const Scaled& left, const Scaled& right) {
  // The CPU emulates it with a product of its own, which autocast would round again.
  const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
  return at::_scaled_mm(left.values.contiguous(), right.values.t().contiguous().t(), left.scale,
                        right.scale, {}, {}, at::kBFloat16);
}

class Product : public torch::autograd::Function<Product> {
 public:
  static at::Tensor forward(AutogradContext* context, const at::Tensor& input,
                            const at::Tensor& weight) {
    const Scaled x = quantize(input, at::kFloat8_e4m3fn);
    const Scaled w = quantize(weight, at::kFloat8_e4m3fn);
    context->save_for_backward({x.values, x.scale, w.values, w.scale});
    return multiply(x, w.transposed());
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const variable_list saved = context->get_saved_variables();
    const Scaled gradient = quantize(gradients[0], at::kFloat8_e5m2);
    return {multiply(gradient, {saved[2], saved[3]}),
            multiply(gradient.transposed(), {saved[0], saved[1]})};
  }
};

}  // namespace

at::Tensor fp8_linear(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias) {
  at::Tensor rows = input.reshape({-1, input.size(-1)});
  const int64_t count = rows.size(0);
  // The weight's gradient sums over the rows, so they too must be a multiple of 16.
  if (count % 16 != 0) rows = at::constant_pad_nd(rows, {0, 0, 0, 16 - (count % 16)});
  at::Tensor output = Product::apply(rows, weight).narrow(0, 0, count);
  if (bias.defined()) output = output.add(bias.to(at::kBFloat16));
  std::vector<int64_t> shape = input.sizes().vec();
  shape.back() = weight.size(0);
  return output.view(shape);
}

}  // namespace trainhost::kit
