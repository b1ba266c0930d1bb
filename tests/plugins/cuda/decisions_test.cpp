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

TEST(Cuda, TheBackendFollowsCompileModelAndMode) {
  EXPECT_EQ(cuda::choose_backend({TH_COMPILE_IF_FREE, 1, "", "", {}}), "cuda_graph");
  EXPECT_EQ(cuda::choose_backend({TH_COMPILE_NEVER, 1, "", "", {}}), "eager");
  EXPECT_EQ(cuda::choose_backend({TH_COMPILE_BEST, 1, "", "", {}}), "inductor");
  EXPECT_EQ(cuda::choose_backend({TH_COMPILE_BEST, 1, "", "max-autotune", {}}), "inductor");
  EXPECT_EQ(cuda::choose_backend({TH_COMPILE_BEST, 1, "", "reduce-overhead", {}}), "cuda_graph");
  EXPECT_EQ(cuda::choose_backend({TH_COMPILE_NEVER, 1, "aot_eager", "", {}}), "aot_eager");
  EXPECT_THROW(cuda::choose_backend({TH_COMPILE_BEST, 1, "native", "", {}}), sdk::Error);
}

TEST(Cuda, TheAllocatorsCacheCountsAsFree) {
  ThMemoryEstimate estimate{};
  cuda::set_budget({.free = 100, .reserved = 30, .allocated = 10}, estimate);
  EXPECT_EQ(estimate.budget_bytes - estimate.resident_bytes, 120);
  EXPECT_EQ(estimate.shares_host_memory, 0);
}

}  // namespace
}  // namespace trainhost::testing
