#include "cuda/decisions.hpp"

#include <trainhost/sdk/error.hpp>

#include "support/fixtures.hpp"

namespace trainhost::testing {
namespace {

TEST(Cuda, ThePrecisionFollowsTheComputeCapability) {
  const sdk::Program program = model_of(zoo_layers("mlp"), {32}, 2).program;
  const auto choices = [&](int capability) {
    std::string all;
    for (const sdk::PrecisionRequest& request :
         {sdk::PrecisionRequest{"", false}, {"", true}, {"fp8", false}}) {
      all += kit::choose_precision(request, cuda::precision_facts(capability), program).precision +
             " ";
    }
    return all;
  };
  EXPECT_EQ(choices(61), "fp32 fp32 fp16 ");
  EXPECT_EQ(choices(75), "fp32 fp16 fp16 ");
  EXPECT_EQ(choices(80), "fp32 bf16 bf16 ");
  EXPECT_EQ(choices(89), "fp32 bf16 fp8 ");
  EXPECT_EQ(choices(120), "fp32 bf16 fp8 ");
}

constexpr cuda::GpuFacts kH100{90, {132, 227 << 10}};

TEST(Cuda, TheBackendFollowsCompileModelAndMode) {
  const sdk::Program program = model_of(zoo_layers("mlp"), {8}, 2).program;
  const auto choice = [&](int32_t effort, const char* backend, const char* mode) {
    return cuda::choose_backend(program, {effort, 1, backend, mode, {}}, kH100).name;
  };
  EXPECT_EQ(choice(TH_COMPILE_IF_FREE, "", ""), "cuda_graph");
  EXPECT_EQ(choice(TH_COMPILE_NEVER, "", ""), "eager");
  EXPECT_EQ(choice(TH_COMPILE_BEST, "", ""), "inductor");
  EXPECT_EQ(choice(TH_COMPILE_BEST, "", "max-autotune"), "inductor");
  EXPECT_EQ(choice(TH_COMPILE_BEST, "", "reduce-overhead"), "cuda_graph");
  EXPECT_EQ(choice(TH_COMPILE_NEVER, "aot_eager", ""), "aot_eager");
  EXPECT_THROW(choice(TH_COMPILE_BEST, "native", ""), sdk::Error);
}

TEST(Cuda, WhatTheFusedBackendLacksGoesToTheGraphWithTheReason) {
  const auto choice = [](const char* model, const sdk::Shape& shape, const char* precision,
                         const cuda::GpuFacts& gpu) {
    const cuda::BackendChoice chosen =
        cuda::choose_backend(model_of(zoo_layers(model), shape, 2).program,
                             {TH_COMPILE_IF_FREE, 64, "fused", "", {precision, false, ""}}, gpu);
    EXPECT_EQ(chosen.plan.has_value(), chosen.name == "fused");
    return chosen.name + ": " + chosen.fallback_reason;
  };
  using ::testing::MatchesRegex;
  EXPECT_EQ(choice("mlp", {8}, "fp32", kH100), "fused: ");
  EXPECT_EQ(choice("mlp", {8}, "bf16", kH100), "cuda_graph: in bf16");
  EXPECT_EQ(choice("mlp", {8}, "fp32", {90, kH100.limits, true}), "cuda_graph: on several GPUs");
  EXPECT_THAT(choice("mlp", {8}, "fp32", {75, kH100.limits}), MatchesRegex("cuda_graph: .*8.0"));
  EXPECT_THAT(choice("Lenet5", {1, 28, 28}, "fp32", kH100), MatchesRegex("cuda_graph: .*conv2d.*"));
  EXPECT_THAT(choice("mlp", {20000}, "fp32", kH100), MatchesRegex("cuda_graph: .*parameters"));
}

TEST(Cuda, TheEstimateGrowsWithTheWorkAndFallsWithCapture) {
  const sdk::Program program = model_of(zoo_layers("fcn"), {3, 512}, 2).program;
  const auto estimate = [&](const char* backend, int64_t samples) {
    const sdk::CompileOptions options{TH_COMPILE_IF_FREE, samples, backend, "", {}};
    return cuda::estimate_time(program, options, cuda::choose_backend(program, options, kH100),
                               kH100);
  };
  for (const char* backend : {"eager", "cuda_graph", "fused"})
    EXPECT_GT(estimate(backend, 1024).step_seconds, 2 * estimate(backend, 16).step_seconds);
  EXPECT_LT(estimate("cuda_graph", 16).step_seconds, estimate("eager", 16).step_seconds);
  EXPECT_LT(estimate("cuda_graph", 16).start_seconds, estimate("inductor", 16).start_seconds);
}

TEST(Cuda, TheAllocatorsCacheCountsAsFree) {
  ThMemoryEstimate estimate{};
  cuda::set_budget({.free = 100, .reserved = 30, .allocated = 10}, estimate);
  EXPECT_EQ(estimate.budget_bytes - estimate.resident_bytes, 120);
  EXPECT_EQ(estimate.shares_host_memory, 0);
  cuda::set_budget({}, estimate);
  EXPECT_EQ(estimate.budget_bytes, 1) << "a full GPU must not pass for one of unknown size";
}

}  // namespace
}  // namespace trainhost::testing
