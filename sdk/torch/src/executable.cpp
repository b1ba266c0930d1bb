#include <ATen/ops/from_blob.h>
#include <ATen/ops/tensor.h>
#include <c10/core/DeviceGuard.h>
#include <trainhost/sdk/error.hpp>
#include <trainhost/torch/backends.hpp>

#include <algorithm>

#include "layer_clock.hpp"
#include "ops.hpp"
#include "precision_guards.hpp"
#include "training.hpp"
#include "transfer.hpp"
#include "warm_up.hpp"

namespace trainhost::kit {
namespace {

// Host memory as a tensor like `like`, with its own number of rows if that is not 0.
at::Tensor borrow(const void* data, const at::Tensor& like, int64_t rows = 0) {
  std::vector<int64_t> shape = like.sizes().vec();
  if (rows > 0) shape[0] = rows;
  return at::from_blob(const_cast<void*>(data), shape, like.scalar_type());
}

// LibTorch's own message carries a stack trace, and its out-of-memory error has a type of its own.
template <class Body>
auto translated(const Body& body) {
  try {
    return body();
  } catch (const c10::OutOfMemoryError& error) {
    throw sdk::Error(TH_OUT_OF_MEMORY, error.what_without_backtrace());
  } catch (const c10::Error& error) {
    throw sdk::Error(TH_INTERNAL, error.what_without_backtrace());
  }
}

std::vector<at::Tensor> uploaded_tensors(const Training& training) {
  std::vector<at::Tensor> tensors = training.batch();
  tensors.insert(tensors.end(), {training.controls(), training.counters()});
  return tensors;
}

class Executable final : public sdk::Executable {
 public:
  Executable(const sdk::Program& program, const sdk::CompileOptions& options, const Target& target)
      : device_(target.device),
        sum_over_ranks_(target.sum_over_ranks),
        usual_samples_(options.usual_samples > 0 ? options.usual_samples : options.max_samples),
        usual_groups_(options.usual_groups),
        autotunes_(options.mode == "max-autotune"),
        training_(program, options.precision, target.device, options.max_samples),
        uploader_(target, uploaded_tensors(training_)),
        results_(target) {
    usual_groups_.resize(program.group_count);
    training_.fused_update = target.fused_update;
  }

  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  // Queued copies still use the staging buffers.
  ~Executable() override {
    try {
      Marker end;
      end.place(device_);
      end.wait();
    } catch (const c10::Error&) {
      return;  // a device that has failed has no queue left, and has said so already
    }
  }

  // Leaves no trace: the host has not written the weights yet, and dropout has no state.
  void warm_up(const StepCompiler& compiler, const sdk::Host& host) {
    training_.may_be_opaque = compiler.name != "inductor";
    const StepFunction eager = [&] {
      training_.forward_backward(usual_samples_, usual_groups_);
      training_.update();
    };
    try {
      on_device(true, [&] {
        fill_for_trial(training_);
        StepFunction candidate = compiler.compile(eager, training_.tensors());
        check_trial(run_trial(training_, candidate), training_, eager);
        compiled_ = std::move(candidate);
      });
      backend_ = compiler.name;
    } catch (const std::exception& error) {
      training_.may_be_opaque = true;
      host.log(TH_LOG_WARNING, "the " + compiler.name + " backend cannot be used: " + error.what() +
                                   "; training in eager");
    }
    training_.reset();
  }

  std::string backend() const override { return backend_; }

  void forward_backward(const sdk::Batch& batch, const sdk::Step& step) override {
    train(batch, step, false);
  }
  void apply_update(const sdk::Step& step) override { train({}, step, true); }
  void train_step(const sdk::Batch& batch, const sdk::Step& step) override {
    train(batch, step, true);
  }
  std::optional<ThResult> next_result(bool wait) override {
    return translated([&] { return results_.pop(wait); });
  }

  void reduce(int64_t own_samples, int64_t all_samples) override {
    if (!sum_over_ranks_) throw sdk::Error(TH_INVALID, "this device has joined no ranks");
    on_device(true, [&] { training_.reduce(sum_over_ranks_, own_samples, all_samples); });
  }

  void infer(const sdk::Batch& batch, std::span<void* const> outputs) override {
    on_device(false, [&] {
      uploader_.upload(sources_of(batch));
      const std::vector<at::Tensor> results = training_.infer(batch.samples);
      for (size_t i = 0; i < outputs.size(); ++i) borrow(outputs[i], results[i]).copy_(results[i]);
    });
  }

  std::vector<sdk::State> state() const override { return training_.state(); }

  void read_state(const sdk::State& state, void* destination) override {
    const at::Tensor tensor = training_.tensor_of(state);
    translated([&] { borrow(destination, tensor).copy_(tensor); });
  }

  void write_state(const sdk::State& state, const void* source) override {
    const at::Tensor tensor = training_.tensor_of(state);
    translated([&] { tensor.copy_(borrow(source, tensor)); });
  }

  // In eager, since a compiled step has no layers left.
  std::vector<ThLayerTime> time_layers(const sdk::Batch& batch, const sdk::Step& step) override {
    std::vector<ThLayerTime> times;
    on_device(true, [&] {
      upload(batch, step, false);
      LayerClock clock(device_, training_.program().nodes.size() + 1);
      training_.forward_backward(batch.samples, step.groups, &clock);
      times = clock.times();
    });
    return times;
  }

 private:
  template <class Body>
  void on_device(bool trains, const Body& body) const {
    translated([&] {
      const c10::DeviceGuard guard(device_);
      set_cuda_switches(device_, trains && training_.precision() != "fp32", autotunes_);
      body();
    });
  }

  std::vector<at::Tensor> sources_of(const sdk::Batch& batch) const {
    std::vector<at::Tensor> sources;
    for (const std::span<void* const> pointers : {batch.inputs, batch.targets}) {
      for (const void* data : pointers) {
        sources.push_back(borrow(data, training_.batch()[sources.size()], batch.samples));
      }
    }
    sources.resize(training_.batch().size());
    return sources;
  }

  void upload(const sdk::Batch& batch, const sdk::Step& step, bool updates) {
    // On a GPU, or in compiled code, a bad label is an assertion or a stray read.
    if (batch.samples > 0) sdk::check_labels(training_.program(), batch);
    std::vector<at::Tensor> sources = sources_of(batch);
    sources.push_back(at::tensor(Training::control_values(step, updates)));
    sources.push_back(
        at::tensor(dropout_counters(training_.program(), step.settings.update, batch.first_place)));
    uploader_.upload(sources);
  }

  // The compiled step has one batch size and one choice of statistics, and lacks the gradients of
  // the groups that are usually frozen.
  bool suits_compiled(const sdk::Batch& batch, const sdk::Step& step) const {
    return compiled_ && batch.samples == usual_samples_ &&
           std::ranges::equal(step.groups, usual_groups_,
                              [](const ThGroup& now, const ThGroup& usual) {
                                return now.frozen_statistics == usual.frozen_statistics &&
                                       now.frozen >= usual.frozen;
                              });
  }

  // A batch of no samples is an update alone.
  void train(const sdk::Batch& batch, const sdk::Step& step, bool updates) {
    on_device(true, [&] {
      upload(batch, step, updates);
      if (suits_compiled(batch, step)) {
        compiled_();
      } else {
        if (batch.samples > 0) training_.forward_backward(batch.samples, step.groups);
        if (updates) training_.update();
      }
      results_.push({0, 0, step.settings.update, batch.samples, 0, 0}, updates, training_.report());
    });
  }

  c10::Device device_;
  SumOverRanks sum_over_ranks_;
  int64_t usual_samples_;
  std::vector<ThGroup> usual_groups_;
  bool autotunes_;
  Training training_;
  Uploader uploader_;
  Results results_;
  std::string backend_ = "eager";
  StepFunction compiled_;
};

}  // namespace

StepCompiler step_compiler(const std::string& backend, const Target& target,
                           const sdk::CompileOptions& options, const sdk::Host& host) {
  if (backend == "aot_eager") return aot_eager();
  return backend == "inductor" ? inductor(target, options, host) : StepCompiler();
}

std::unique_ptr<sdk::Executable> compile(const sdk::Program& program,
                                         const sdk::CompileOptions& options, const Target& target,
                                         const StepCompiler& compiler, const sdk::Host& host) {
  check_supported(program);
  return translated([&] {
    auto executable = std::make_unique<Executable>(program, options, target);
    if (compiler.compile) executable->warm_up(compiler, host);
    return executable;
  });
}

}  // namespace trainhost::kit
