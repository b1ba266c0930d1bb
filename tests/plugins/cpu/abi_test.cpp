// The built plugin, through the C ABI.
#include <atomic>
#include <cstdlib>
#include <new>
#include <thread>

#include "device/device.hpp"
#include "support/fixtures.hpp"

namespace {
std::atomic<int64_t> allocations{0};
}

// AddressSanitizer has its own operator new, and offers a hook in its place.
#ifdef __SANITIZE_ADDRESS__
extern "C" TH_EXPORT void __sanitizer_malloc_hook(const volatile void* /*memory*/,
                                                  size_t /*size*/) {
  ++allocations;
}
#else
[[gnu::noinline]] void* operator new(size_t size) {
  ++allocations;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept {
  std::free(memory);
}
[[gnu::noinline]] void operator delete(void* memory, size_t /*size*/) noexcept {
  std::free(memory);
}
#endif

namespace trainhost::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

// LibTorch starts a pool when its threads are set, and under AddressSanitizer a thread allocates as
// it starts. On a busy machine that can be late enough to be counted.
void wait_until_other_threads_sleep() {
  const auto running = [] {
    int count = 0;
    std::error_code without_proc;
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task", without_proc)) {
      std::string status;
      std::getline(std::ifstream(task.path() / "stat"), status);
      if (status.find(") R ") != std::string::npos) ++count;
    }
    return count;
  };
  for (int waits = 0; waits < 1000 && running() > 1; ++waits)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
}

class CpuPlugin : public ::testing::Test {
 protected:
  static constexpr int64_t kSamples = 64;

  CpuPlugin() {
    device.configure(2);
    step.groups = sdk::array_of(groups);
  }

  Executable compile(const std::string& backend) const {
    return device.compile(model.program, {TH_COMPILE_BEST, kSamples, backend, "", {}});
  }

  int64_t allocations_in_steps(const std::string& backend) {
    Executable executable = compile(backend);
    executable.write_weights(initial_weights(model));
    wait_until_other_threads_sleep();
    const int64_t before = allocations;
    for (const int64_t samples : {kSamples, int64_t{5}}) {
      const BatchView batch{samples, 0, inputs.data(), labels.data()};
      executable.train_step(batch, step);
      executable.forward_backward(batch, step);
      executable.apply_update(step);
      while (executable.next_result(true)) {
      }
      executable.infer(batch, logits.data());
    }
    return allocations - before;
  }

  Model model = model_of(zoo_layers("CLS_1k_NPU").insert(1, "dropout, "), {3, 128}, 4);
  Device device{load_plugin(CPU_PLUGIN)};
  std::vector<float> inputs = std::vector<float>((kSamples + 1) * 3 * 128, 1);
  std::vector<int64_t> labels = std::vector<int64_t>(kSamples + 1);
  std::vector<float> logits = std::vector<float>(kSamples * 4);
  std::array<ThGroup, 1> groups{{{sizeof(ThGroup), 0, 0.01, 0, 0}}};
  ThStep step = sdk::blank_record<ThStep>();
};

TEST_F(CpuPlugin, ANativeStepAllocatesNothing) {
  EXPECT_EQ(allocations_in_steps("native"), 0);
  EXPECT_EQ(device.metrics().at("threads"), 2);
  EXPECT_GT(allocations_in_steps("eager"), 0) << "the counter does not see into the plugin";
}

TEST_F(CpuPlugin, ThePreflightIsTheArena) {
  const ThMemoryEstimate estimate =
      device.preflight(model.program, {TH_COMPILE_BEST, kSamples, "", "", {}})
          .value_or(ThMemoryEstimate{});
  compile("native");
  const uint64_t predicted = estimate.parameter_bytes + estimate.gradient_bytes +
                             estimate.optimizer_bytes + estimate.activation_bytes +
                             estimate.workspace_bytes;
  EXPECT_NEAR(device.metrics().at("arena_bytes"), static_cast<double>(predicted), 128);
  EXPECT_GT(estimate.budget_bytes, estimate.resident_bytes);
}

TEST_F(CpuPlugin, BadArgumentsAreErrors) {
  Executable executable = compile("native");
  const auto refused = [](const char* words) { return ThrowsMessage<Failure>(HasSubstr(words)); };
  std::vector<float> values;
  const BatchView batch{kSamples, 0, inputs.data(), labels.data()};
  EXPECT_THAT([&] { executable.read_state("nothing", {1}, values); }, refused("no state called"));
  EXPECT_THAT([&] { executable.read_state("1.weight", {4}, values); }, refused("[4], not [3]"));
  EXPECT_THAT([&] { executable.train_step({kSamples + 1, 0, inputs.data(), labels.data()}, step); },
              refused("outside 1 to 64"));
  EXPECT_THAT([&] { executable.train_step({1, 0, inputs.data(), nullptr}, step); },
              refused("target is not a compact tensor"));
  step.groups.count = 0;
  EXPECT_THAT([&] { executable.train_step(batch, step); }, refused("0 groups"));
}

}  // namespace
}  // namespace trainhost::testing
