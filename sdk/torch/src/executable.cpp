#include <ATen/ops/from_blob.h>
#include <ATen/ops/tensor.h>
#include <c10/core/DeviceGuard.h>
#include <trainhost/sdk/error.hpp>
#include <trainhost/torch/backends.hpp>
#include <trainhost/torch/device.hpp>

#include <algorithm>
#include <list>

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

std::vector<at::Tensor> uploaded_tensors(const Training& training) {
  std::vector<at::Tensor> tensors = training.batch();
  tensors.insert(tensors.end(), {training.controls(), training.counters()});
  return tensors;
}

class Executable final : public sdk::Executable {
 public:
  Executable(const sdk::Program& program, const sdk::CompileOptions& options, const Target& target,
             StepCompiler compiler, const sdk::Host& host)
      : compiler_(std::move(compiler)),
        host_(host),
        device_(target.device),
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
      // The device has failed, and has said so already. To free page-locked memory, LibTorch would
      // call it again, and throw where nothing may.
      using Buffers = std::list<std::pair<Uploader, Results>>;
      static auto* const abandoned = new (std::nothrow) Buffers;
      if (abandoned != nullptr) abandoned->emplace_back(std::move(uploader_), std::move(results_));
    }
  }

  // Leaves every tensor as it was made. Dropout has no state.
  void warm_up() {
    training_.may_be_opaque = compiler_.name != "inductor";
    const StepFunction eager = [&] {
      training_.forward_backward(usual_samples_, usual_groups_);
      training_.update();
    };
    std::optional<std::string> failure;
    try {
      on_device(true, [&] {
        fill_for_trial(training_);
        StepFunction candidate = compiler_.compile(eager, training_.tensors());
        check_trial(run_trial(training_, candidate), training_, eager);
        compiled_ = std::move(candidate);
      });
    } catch (const std::exception& error) {
      failure = error.what();
    }
    training_.reset();  // which throws if the device is lost, and has no eager to fall back to
    backend_ = failure ? TH_EAGER_BACKEND : compiler_.name;
    if (!failure) return;
    training_.may_be_opaque = true;
    host_.log(TH_LOG_WARNING, "the " + compiler_.name + " backend cannot be used: " + *failure +
                                  "; training in eager");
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

  // Statistics that are frozen during a run stay so, as in a quantization stage, so the step is
  // compiled again. A warm-up overwrites every tensor, and their values wait on the host.
  void follow_statistics(std::span<const ThGroup> groups) {
    const auto statistics = &ThGroup::frozen_statistics;
    if (!compiled_ || !compiler_.recompiles ||
        std::ranges::equal(groups, usual_groups_, {}, statistics, statistics))
      return;
    for (size_t i = 0; i < groups.size(); ++i)
      usual_groups_[i].frozen_statistics = groups[i].frozen_statistics;
    const std::vector<at::Tensor> tensors = training_.tensors();
    std::vector<at::Tensor> values(tensors.size());
    for (size_t i = 0; i < tensors.size(); ++i)
      values[i] =
          tensors[i].to(at::kCPU, tensors[i].scalar_type(), /*non_blocking=*/false, /*copy=*/true);
    compiled_ = {};
    warm_up();
    for (size_t i = 0; i < tensors.size(); ++i) tensors[i].copy_(values[i]);
  }

  // A batch of no samples is an update alone.
  void train(const sdk::Batch& batch, const sdk::Step& step, bool updates) {
    on_device(true, [&] {
      if (batch.samples > 0) follow_statistics(step.groups);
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

  StepCompiler compiler_;
  sdk::Host host_;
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
    auto executable = std::make_unique<Executable>(program, options, target, compiler, host);
    if (compiler.compile) executable->warm_up();
    return executable;
  });
}

}  // namespace trainhost::kit
