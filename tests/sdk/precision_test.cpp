#include <trainhost/torch/precision.hpp>

#include <ATen/ops/randn.h>
#include <ATen/ops/tensor.h>

#include <thread>

#include "fp8.hpp"
#include "ops.hpp"
#include "plugins/cpu/reference.hpp"
#include "precision_guards.hpp"
#include "support/fixtures.hpp"

namespace trainhost::testing {
namespace {

TEST(Precision, DegradesInOrderWithAReason) {
  const sdk::Program aligned = model_of(zoo_layers("mlp"), {32}, 2).program;
  const auto choose = [&](const char* wanted, const std::vector<std::string>& native) {
    const sdk::PrecisionPolicy policy =
        kit::choose_precision({wanted, false}, {native, {}}, aligned);
    EXPECT_EQ(policy.reason.empty(), policy.precision == wanted);
    EXPECT_EQ(policy.loss_scaling, policy.precision == "fp16");
    return policy.precision;
  };
  EXPECT_EQ(choose("fp8", {"fp8", "bf16", "fp16"}), "fp8");
  EXPECT_EQ(choose("fp8", {"bf16", "fp16"}), "bf16");
  EXPECT_EQ(choose("fp8", {"fp16"}), "fp16");
  EXPECT_EQ(choose("fp8", {}), "fp32");
  EXPECT_EQ(choose("fp16", {"bf16"}), "fp32");
  EXPECT_EQ(choose("tf32", {"bf16"}), "fp32");
  EXPECT_EQ(choose("fp32", {"tf32"}), "fp32");
  const sdk::PrecisionPolicy unaligned = kit::choose_precision(
      {"fp8", false}, {{"fp8", "bf16"}, {}}, model_of("[linear]", {32}, 3).program);
  EXPECT_EQ(unaligned.precision, "bf16");
  EXPECT_THAT(unaligned.reason, ::testing::HasSubstr("multiples of 16"));
}

TEST(Precision, EachLayersIsWhatAutocastReallyGives) {
  for (const char* name : {"transformer", "CLS_4k_NPU"}) {
    const Model model = model_of(zoo_layers(name), {3, 32}, 4);
    const sdk::Program& program = model.program;
    const Weights weights = initial_weights(model);
    std::vector<at::Tensor> variables(weights.size());
    for (size_t i = 0; i < weights.size(); ++i)
      variables[i] = at::tensor(weights[i]).view(program.variables[i].shape);
    std::vector<at::Tensor> values(program.values.size());
    values[program.inputs[0]] = at::randn({2, 3, 32});
    const kit::AutocastGuard autocast(c10::kCPU, "bf16");
    kit::run_forward(program, variables, {.keep_values = true}, values);
    const std::vector<std::string> claimed = kit::layer_precisions(program, "bf16", false);
    for (size_t i = 0; i < claimed.size(); ++i) {
      EXPECT_EQ(values[program.nodes[i].outputs[0]].scalar_type(),
                claimed[i] == "bf16" ? at::kBFloat16 : at::kFloat)
          << name << " layer " << program.nodes[i].name;
    }
  }
}

TEST(Autocast, EndsWithItsGuardAndStaysOnItsThread) {
  {
    const kit::AutocastGuard autocast(c10::kCPU, "fp16");
    EXPECT_TRUE(at::autocast::is_autocast_enabled(c10::kCPU));
    EXPECT_FALSE(at::autocast::is_autocast_cache_enabled());
    std::thread([] { EXPECT_FALSE(at::autocast::is_autocast_enabled(c10::kCPU)); }).join();
  }
  EXPECT_FALSE(at::autocast::is_autocast_enabled(c10::kCPU));
}

double relative_error(const at::Tensor& found, const at::Tensor& expected) {
  return found.to(at::kDouble).sub(expected).norm().div(expected.norm()).item<double>();
}

// The same rounding, with the product in float64.
at::Tensor rounded(const at::Tensor& x, at::ScalarType type, double largest) {
  const at::Tensor scale = x.detach().abs().max().div(largest);
  return x.detach().div(scale).to(type).to(at::kDouble).mul(scale);
}

TEST(Fp8, ItsThreeProductsAreThoseOfTheRoundedOperandsAtAnyScale) {
  at::manual_seed(1);
  for (const double size : {1e-6, 1.0, 1e5}) {
    const at::Tensor x = at::randn({21, 48}).mul(size).requires_grad_();
    const at::Tensor weight = at::randn({32, 48}).requires_grad_();
    const at::Tensor gradient = at::randn({21, 32}).div(size).to(at::kBFloat16);
    const at::Tensor y = kit::fp8_linear(x, weight, {});
    y.backward(gradient);
    const at::Tensor x8 = rounded(x, at::kFloat8_e4m3fn, 448);
    const at::Tensor weight8 = rounded(weight, at::kFloat8_e4m3fn, 448);
    const at::Tensor gradient8 = rounded(gradient.to(at::kFloat), at::kFloat8_e5m2, 57344);
    constexpr double kBf16 = 1.0 / 256;
    EXPECT_LT(relative_error(y, x8.mm(weight8.t())), kBf16);
    EXPECT_LT(relative_error(x.grad(), gradient8.mm(weight8)), kBf16);
    EXPECT_LT(relative_error(weight.grad(), gradient8.t().mm(x8)), kBf16);
    const double against_exact =
        relative_error(y, x.to(at::kDouble).mm(weight.to(at::kDouble).t()));
    EXPECT_GT(against_exact, 0.01);
    EXPECT_LT(against_exact, 0.06);
  }
}

}  // namespace
}  // namespace trainhost::testing
