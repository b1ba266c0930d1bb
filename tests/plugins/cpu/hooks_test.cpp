#include <trainhost/sdk/error.hpp>

#include <cmath>

#include "device.hpp"
#include "support/fixtures.hpp"

namespace trainhost::testing {
namespace {

using ::testing::HasSubstr;

constexpr const char* kWide =
    "[{op: conv1d, out_channels: 160, kernel_size: 3}, global_avg_pool, linear]";

sdk::PrecisionPolicy precision_for(const sdk::PrecisionRequest& request,
                                   const cpu::Abilities& abilities,
                                   int32_t effort = TH_COMPILE_BEST, const char* layers = kWide) {
  return cpu::choose_precision(request, abilities, model_of(layers, {40, 9}, 2).program,
                               {effort, 4, "", "", {}});
}

TEST(CpuPrecision, MixedIsBf16OnlyWhereThatIsFaster) {
  EXPECT_EQ(precision_for({"", false}, {true, true}).precision, "fp32");
  EXPECT_EQ(precision_for({"", true}, {true, true}).precision, "bf16");
  EXPECT_EQ(precision_for({"", true}, {true, true, false}).precision, "bf16");
  EXPECT_EQ(precision_for({"", true}, {true, false}, TH_COMPILE_NEVER).precision, "bf16");
  for (const auto& [policy, reason] :
       {std::pair{precision_for({"", true}, {}), "no bf16"},
        {precision_for({"", true}, {true, false}), "needs a LibTorch backend"},
        {precision_for({"", true}, {true, true}, TH_COMPILE_BEST, "[flatten, linear]"),
         "only in wide"}}) {
    EXPECT_EQ(policy.precision, "fp32");
    EXPECT_THAT(policy.reason, HasSubstr(reason));
  }
}

TEST(CpuPrecision, Bf16ByNameIsNativeWithTheInstructionsAndElseSaidToBeSlower) {
  const sdk::Program program = model_of(kWide, {40, 9}, 2).program;
  for (const bool has_bf16 : {false, true}) {
    const cpu::Abilities abilities{has_bf16, has_bf16};
    const sdk::PrecisionPolicy policy = precision_for({"bf16", false}, abilities);
    EXPECT_EQ(policy.precision, "bf16");
    EXPECT_EQ(policy.reason.find("slower") != std::string::npos, !has_bf16);
    EXPECT_EQ(cpu::choose_backend(program, {TH_COMPILE_BEST, 4, "", "", policy}, abilities).name,
              has_bf16 ? "native" : "eager");
  }
}

TEST(Compile, IsNativeUnlessToldOtherwiseOrUnable) {
  const auto choose = [](const std::string& layers, int32_t effort, const std::string& backend) {
    return cpu::choose_backend(model_of(layers, {2, 9}, 2).program, {effort, 4, backend, "", {}});
  };
  EXPECT_EQ(choose("[flatten, linear]", TH_COMPILE_IF_FREE, "").name, "native");
  EXPECT_EQ(choose("[flatten, linear]", TH_COMPILE_NEVER, "native").name, "native");
  EXPECT_EQ(choose("[flatten, linear]", TH_COMPILE_NEVER, "").name, "eager");
  EXPECT_EQ(choose("[flatten, linear]", TH_COMPILE_BEST, "inductor").name, "inductor");
  EXPECT_EQ(choose("[flatten, {op: pad, padding: 1}, linear]", TH_COMPILE_BEST, "").name, "native");
  // Only a host that does not decompose sends this composite.
  EXPECT_THAT(choose("[relu, mish, flatten, linear]", TH_COMPILE_BEST, "").fallback_reason,
              HasSubstr("layer 1 (mish)"));
  EXPECT_THROW(choose("[flatten, linear]", TH_COMPILE_BEST, "cuda_graph"), sdk::Error);
}

TEST(CpuTime, IsWithinAFactorOfTwoOfTheMeasuredSteps) {
  struct Case {
    const char* model;
    sdk::Shape sample;
    int64_t batch;
    double native_seconds;  // on two cores of an EPYC with AVX2
    double eager_seconds;
  };
  for (const Case& each : {Case{"CLS_1k_NPU", {1, 512}, 256, 4.47e-3, 25.2e-3},
                           Case{"CLS_13k_NPU", {3, 128}, 64, 0.558e-3, 5.16e-3},
                           Case{"mlp", {8}, 64, 0.0213e-3, 0.488e-3},
                           Case{"FCST_LSTM10", {3, 32}, 32, 0.0798e-3, 1.40e-3},
                           Case{"Lenet5", {1, 28, 28}, 64, 1.32e-3, 6.95e-3}}) {
    const Model model = model_of(zoo_layers(each.model), each.sample, 4);
    const auto step = [&](const char* backend) {
      return cpu::estimate_cpu_time(model.program, each.batch, backend, 8, 2).step_seconds;
    };
    EXPECT_NEAR(std::log2(step("native") / each.native_seconds), 0, 1) << each.model;
    EXPECT_NEAR(std::log2(step("eager") / each.eager_seconds), 0, 1) << each.model;
  }
}

TEST(Threads, StayWithinAQuotaUnlessAskedFor) {
  EXPECT_EQ(cpu::choose_threads(0, 16, {}), 16);
  EXPECT_EQ(cpu::choose_threads(0, 16, {std::nullopt, 2.5}), 2);
  EXPECT_EQ(cpu::choose_threads(0, 16, {std::nullopt, 0.5}), 1);
  EXPECT_EQ(cpu::choose_threads(5, 2, {std::nullopt, 1}), 5);
  EXPECT_EQ(cpu::choose_threads(0, 16, {}, 3), 5);
  EXPECT_EQ(cpu::choose_threads(0, 2, {}, 3), 1);
}

TEST(Budget, IsTheLesserOfRamAndTheGroup) {
  ThMemoryEstimate estimate{};
  cpu::set_budget(10, 100, {50, std::nullopt}, estimate);
  EXPECT_EQ(estimate.budget_bytes, 60);
  EXPECT_THAT(std::string(estimate.budget_source), HasSubstr("cgroup"));
  cpu::set_budget(10, 100, {500, std::nullopt}, estimate);
  EXPECT_EQ(estimate.budget_bytes, 110);
}

TEST(GroupLimits, Version2TakesTheTightestAncestor) {
  const ScratchFolder root;
  EXPECT_EQ(cpu::read_group_limits(root.path()).free_bytes, std::nullopt);
  root.write("proc/self/cgroup", "0::/outer/inner\n");
  root.write("sys/fs/cgroup/outer/memory.max", "1000\n");
  root.write("sys/fs/cgroup/outer/memory.current", "700\n");
  root.write("sys/fs/cgroup/outer/memory.stat", "anon 500\ninactive_file 200\n");
  root.write("sys/fs/cgroup/outer/cpu.max", "max 100000\n");
  root.write("sys/fs/cgroup/outer/inner/memory.max", "max\n");
  root.write("sys/fs/cgroup/outer/inner/cpu.max", "150000 100000\n");
  const cpu::GroupLimits limits = cpu::read_group_limits(root.path());
  EXPECT_EQ(limits.free_bytes, 500);
  EXPECT_EQ(limits.cores, 1.5);
}

TEST(GroupLimits, Version1HasAFolderAController) {
  const ScratchFolder root;
  root.write("proc/self/cgroup", "4:memory:/docker/a\n3:cpu,cpuacct:/docker/a\n");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "1000\n");
  root.write("sys/fs/cgroup/memory/memory.usage_in_bytes", "100\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  const cpu::GroupLimits limits = cpu::read_group_limits(root.path());
  EXPECT_EQ(limits.free_bytes, 900);
  EXPECT_EQ(limits.cores, std::nullopt);
}

}  // namespace
}  // namespace trainhost::testing
