// The LibTorch backends. Eager runs the step as it is written. The others are given that step,
// which reads and writes the same tensors every time, and return a faster way to do the same.
//
// The kit writes the step once, as ATen ops on tensors that last for the run. The batch, the rates,
// the dropout keys, the step count and the loss scale are all such tensors, and a skipped update is
// one whose coefficients change nothing. So the step has no branch and never reads a value on the
// host.
//
// A compile backend is then a function from that step to a faster one with the same effect.
// `aot_eager` records its ops below autograd, through a boxed dispatcher fallback. `inductor` hands
// the recording to a Python helper, which replays it under `torch.export`. `cuda_graph` captures
// the step, and on CUDA Inductor's is captured too. Each group's parameters are one flat tensor, so
// an update is a few ops on any model. Without autocast or Inductor, an LSTM is oneDNN's on the
// CPU, and an LSTM or a GRU is cuDNN's on CUDA. Otherwise they are unrolled.
#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/Stream.h>
#include <trainhost/sdk/device.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace trainhost::kit {

// Replaces a contiguous tensor of floats or doubles with its sum over the ranks, in the order of
// the current stream.
using SumOverRanks = std::function<void(const at::Tensor&)>;

// What an update reads and writes. All is float32 on the device, unless it says otherwise.
struct UpdateTensors {
  struct Group {
    int32_t index = 0;  // among the program's
    at::Tensor parameters;
    at::Tensor gradients;
    std::vector<at::Tensor> slots;
  };

  std::vector<Group> groups;  // those that have parameters, each flat
  at::Tensor step_controls;   // [3]: 1 if it updates, clip_norm and clip_value, never 0
  at::Tensor group_controls;  // [group_count, 3]: the rate, the weight decay, and 1 if it learns
  at::Tensor step_counts;     // int64 [group_count]
  at::Tensor bad_loss;        // [1]: 1 if any loss of this update was not finite
  at::Tensor report;          // [3]: the update sets the last two, its norm and its TH_OUTCOME_*
};

// A device's own kernels for the update, in the order of the current stream. A recording cannot see
// them, so they do not suit aot_eager or inductor.
using FusedUpdate = std::function<void(const sdk::Optimizer&, const UpdateTensors&)>;

struct Target {
  c10::Device device = c10::kCPU;
  bool pinned = false;                       // stage batches in page-locked memory
  std::optional<c10::Stream> copy_stream{};  // to upload on, beside the stream that computes
  std::string identity{};                    // the hardware, as far as compiled code depends on it
  SumOverRanks sum_over_ranks{};             // of a device that has joined
  FusedUpdate fused_update{};                // in place of some sixty small ops
};

using StepFunction = std::function<void()>;

struct StepCompiler {
  std::string name = TH_EAGER_BACKEND;
  // May run the step, and may throw.
  std::function<StepFunction(const StepFunction& step, const std::vector<at::Tensor>& tensors)>
      compile{};
  // Whether the executable may keep `compile`, and call it again when a run freezes batch norm's
  // statistics. Without that, the steps from then on are eager's.
  bool recompiles = false;
};

// Records the ATen ops of forward, backward and update once, and replays them without autograd.
StepCompiler aot_eager();
// Has PyTorch's Inductor compile that recording, in a Python process, and caches the package.
StepCompiler inductor(const Target& target, const sdk::CompileOptions& options,
                      const sdk::Host& host);

// One of those two by its name, or else eager.
StepCompiler step_compiler(const std::string& backend, const Target& target,
                           const sdk::CompileOptions& options, const sdk::Host& host);

// Throws TH_UNSUPPORTED for the first op or attribute that the kit lacks.
void check_supported(const sdk::Program& program);

// A compiled step must first match eager in a warm-up. If it does not, or cannot be made, this
// warns and returns eager. Throws TH_UNSUPPORTED, by name, for an op that the kit lacks.
std::unique_ptr<sdk::Executable> compile(const sdk::Program& program,
                                         const sdk::CompileOptions& options, const Target& target,
                                         const StepCompiler& compiler, const sdk::Host& host);

// Throws TH_DEVICE_ERROR if a few fp32 steps on `device` differ from the same steps on the CPU.
void check_against_cpu(const sdk::Program& program, c10::Device device);

}  // namespace trainhost::kit
