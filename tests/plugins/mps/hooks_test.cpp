// The MPS plugin, with substitute hooks and the CPU in the GPU's place.
#include <trainhost/sdk/error.hpp>

#include "mps/device.hpp"
#include "support/fixtures.hpp"

namespace trainhost::testing {
namespace {

struct SubstituteHooks : at::MPSHooksInterface {
  bool hasMPS() const override { return present; }
  bool isOnMacOSorNewer(unsigned major, unsigned /*minor*/) const override {
    return version >= major;
  }
  size_t getRecommendedMaxMemory() const override { return 8000; }
  size_t getDriverAllocatedMemory() const override { return driver_bytes; }
  size_t getCurrentAllocatedMemory() const override { return 1; }
  void deviceSynchronize() const override { ++synchronizations; }

  bool present = true;
  unsigned version = 14;
  size_t driver_bytes = 500;
  mutable int synchronizations = 0;
};

class Mps : public ::testing::Test {
 protected:
  SubstituteHooks hooks;
  mps::MpsDevice device{sdk::Host(nullptr), 0, hooks, c10::kCPU};
  sdk::Program program = model_of(zoo_layers("CLS_1k_NPU"), {1, 32}, 2).program;
};

TEST_F(Mps, WithoutTheDeviceItSaysSo) {
  hooks.present = false;
  EXPECT_THAT([&] { mps::MpsDevice(sdk::Host(nullptr), 0, hooks); },
              ::testing::ThrowsMessage<sdk::Error>(::testing::HasSubstr("MPS is unavailable")));
}

TEST_F(Mps, MixedIsBf16FromMacOS14AndScaledFp16Before) {
  EXPECT_EQ(device.resolve_precision(program, {"", false}, {}).precision, "fp32");
  EXPECT_EQ(device.resolve_precision(program, {"", true}, {}).precision, "bf16");
  hooks.version = 13;
  EXPECT_EQ(device.resolve_precision(program, {"", true}, {}).precision, "fp16");
  EXPECT_TRUE(device.resolve_precision(program, {"fp8", false}, {}).loss_scaling);
}

TEST_F(Mps, MemoryIsTheDriversAgainstTheRecommendedMaximum) {
  const ThMemoryEstimate estimate = device.preflight(program, {});
  EXPECT_EQ(estimate.resident_bytes, 500);
  EXPECT_EQ(estimate.budget_bytes, 8000);
  device.begin_range("train");
  hooks.driver_bytes = 900;
  device.end_range();
  hooks.driver_bytes = 600;
  EXPECT_EQ(device.memory_usage().current_bytes, 600);
  EXPECT_EQ(device.memory_usage().peak_bytes, 900);
  EXPECT_EQ(hooks.synchronizations, 2);
}

TEST_F(Mps, CompilesToAotEagerWithNoFloat64AndNeverWaitsInAStep) {
  EXPECT_EQ(device.compile(program, {TH_COMPILE_IF_FREE, 4, "", "", {}})->backend(), "eager");
  EXPECT_THROW(device.compile(program, {TH_COMPILE_BEST, 4, "inductor", "", {}}), sdk::Error);
  const auto executable = device.compile(program, {TH_COMPILE_BEST, 4, "", "", {}});
  EXPECT_EQ(executable->backend(), "aot_eager");
  for (const sdk::State& state : executable->state()) {
    EXPECT_TRUE(sdk::same_type(state.dtype, sdk::kFloat32) ||
                sdk::same_type(state.dtype, sdk::kInt64));
  }
  std::vector<float> inputs(size_t{4} * 32, 1);
  std::vector<int64_t> labels(4);
  const std::array<void*, 2> data{inputs.data(), labels.data()};
  const std::array groups{ThGroup{}};
  executable->train_step({4, 0, std::span(data).first(1), std::span(data).last(1)}, {{}, groups});
  EXPECT_EQ(executable->next_result(true).value_or(ThResult{}).samples, 4);
  EXPECT_EQ(hooks.synchronizations, 0);
}

}  // namespace
}  // namespace trainhost::testing
