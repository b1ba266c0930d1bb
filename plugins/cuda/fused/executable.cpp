#include "fused/executable.hpp"

#include <algorithm>
#include <limits>

namespace trainhost::cuda::fused {
namespace {

class Executable final : public sdk::Executable {
 public:
  Executable(sdk::Program program, Plan plan, int64_t max_samples, Launcher& launcher)
      : program_(std::move(program)),
        plan_(std::move(plan)),
        machine_(launcher.machine),
        sample_floats_(plan_.layout.input_floats + plan_.layout.target_floats),
        output_floats_(sdk::element_count(program_.values[program_.outputs[0]].shape)),
        state_(plan_, machine_),
        answers_(machine_.allocate_mapped(
            std::max<int64_t>(((max_samples * output_floats_) + 3) / 4, plan_.stages.size() + 1))),
        queue_(plan_, state_, launcher, max_samples) {}

  std::string backend() const override { return kBackend; }

  void forward_backward(const sdk::Batch& batch, const sdk::Step& step) override {
    queue_.push(with_batch(batch, record_of(step, false)), step.groups);
  }
  void train_step(const sdk::Batch& batch, const sdk::Step& step) override {
    queue_.push(with_batch(batch, record_of(step, true)), step.groups);
  }
  void apply_update(const sdk::Step& step) override {
    queue_.make_room(0);
    queue_.push(record_of(step, true), step.groups);
  }
  std::optional<ThResult> next_result(bool wait) override { return queue_.next_result(wait); }

  void infer(const sdk::Batch& batch, std::span<void* const> outputs) override {
    StepRecord record = with_batch(batch, {});
    record.outputs = reinterpret_cast<float*>(answers_.get());
    queue_.push(record, {});
    finish();
    std::copy_n(record.outputs, batch.samples * output_floats_, static_cast<float*>(outputs[0]));
  }

  bool keep_samples(int64_t count) override {
    finish();
    kept_.reset();
    const int64_t quads = ((count * sample_floats_) + 3) / 4;
    if (count > std::numeric_limits<int32_t>::max() ||
        quads * sizeof(Quad) > machine_.free_bytes() / 2)
      return false;
    kept_ = machine_.allocate(quads);
    return true;
  }

  void write_samples(int64_t first, const sdk::Batch& batch) override {
    queue_.launch();
    std::vector<float> stored(batch.samples * sample_floats_);
    store(batch, stored.data());
    machine_.copy(stored.data(), reinterpret_cast<float*>(kept_.get()) + (first * sample_floats_),
                  stored.size() * sizeof(float));
    machine_.wait();
  }

  void train_on_rows(std::span<const int64_t> rows, int64_t first_place, const sdk::Step& step,
                     bool updates) override {
    const StepQueue::Room room = queue_.make_room(rows.size() * sizeof(int32_t));
    std::ranges::copy(rows, static_cast<int32_t*>(room.on_host));
    StepRecord record = record_of(step, updates);
    record.data = reinterpret_cast<const float*>(kept_.get());
    record.rows = static_cast<const int32_t*>(room.on_device);
    record.samples = std::ssize(rows);
    record.first_place = first_place;
    queue_.push(record, step.groups);
  }

  std::vector<sdk::State> state() const override {
    return sdk::standard_state(program_, sdk::read_optimizer(program_.optimizer));
  }
  void read_state(const sdk::State& state, void* destination) override {
    queue_.launch();
    state_.read(state, destination);
  }
  void write_state(const sdk::State& state, const void* source) override {
    queue_.launch();
    state_.write(state, source);
  }

  // By the first block's clock, so a batch norm's time includes its wait for the others.
  std::vector<ThLayerTime> time_layers(const sdk::Batch& batch, const sdk::Step& step) override {
    StepRecord record = with_batch(batch, record_of(step, false));
    record.times = reinterpret_cast<uint64_t*>(answers_.get());
    queue_.push(record, step.groups);
    finish();
    queue_.drop_newest_result();
    const auto seconds_from = [&](size_t boundary) {
      return 1e-9 * static_cast<double>(record.times[boundary + 1] - record.times[boundary]);
    };
    const size_t stages = plan_.stages.size();
    std::vector<ThLayerTime> times(program_.nodes.size(), {0, 1, 0, 0});
    for (size_t i = 0; i < stages; ++i) {
      ThLayerTime& time = times[plan_.nodes[i]];
      time.fused = 0;
      time.forward_seconds += seconds_from(i);
      time.backward_seconds += seconds_from((2 * stages) - i);
    }
    times.push_back({0, 0, seconds_from(stages), 0});
    return times;
  }

 private:
  static StepRecord record_of(const sdk::Step& step, bool updates) {
    const auto limit = [](double value) {
      return value > 0 ? static_cast<float>(value) : std::numeric_limits<float>::max();
    };
    StepRecord record{};
    record.update = step.settings.update;
    record.loss_factor = static_cast<float>(step.settings.loss_factor);
    record.clip_norm = limit(step.settings.clip_norm);
    record.clip_value = limit(step.settings.clip_value);
    record.accumulates = step.settings.accumulate != 0;
    record.updates = updates;
    return record;
  }

  // Each sample's inputs, then its target. A float holds any label, as outputs are limited.
  void store(const sdk::Batch& batch, float* stored) const {
    const int64_t inputs = plan_.layout.input_floats;
    const int64_t targets = plan_.layout.target_floats;
    const bool has_labels = plan_.layout.loss.kind == Loss::Kind::cross_entropy;
    if (!batch.targets.empty()) sdk::check_labels(program_, batch);
    for (int64_t i = 0; i < batch.samples; ++i, stored += sample_floats_) {
      std::copy_n(static_cast<const float*>(batch.inputs[0]) + (i * inputs), inputs, stored);
      if (batch.targets.empty()) continue;
      if (has_labels) {
        stored[inputs] = static_cast<float>(static_cast<const int64_t*>(batch.targets[0])[i]);
      } else {
        std::copy_n(static_cast<const float*>(batch.targets[0]) + (i * targets), targets,
                    stored + inputs);
      }
    }
  }

  StepRecord with_batch(const sdk::Batch& batch, StepRecord record) {
    const StepQueue::Room room = queue_.make_room(batch.samples * sample_floats_ * sizeof(float));
    store(batch, static_cast<float*>(room.on_host));
    record.data = static_cast<const float*>(room.on_device);
    record.samples = batch.samples;
    record.first_place = batch.first_place;
    return record;
  }

  void finish() {
    queue_.launch();
    machine_.wait();
  }

  sdk::Program program_;
  Plan plan_;
  Machine& machine_;
  int64_t sample_floats_;
  int64_t output_floats_;
  ModelState state_;
  Memory kept_;
  Memory answers_;   // outputs or times
  StepQueue queue_;  // last, since it waits for the device before any memory is freed
};

}  // namespace

std::unique_ptr<sdk::Executable> compile(const sdk::Program& program, Plan plan,
                                         int64_t max_samples, Launcher& launcher) {
  return std::make_unique<Executable>(program, std::move(plan), max_samples, launcher);
}

ThMemoryEstimate estimate_memory(const Plan& plan, int64_t max_samples) {
  const Layout& layout = plan.layout;
  const PacketSize packet(layout, max_samples);
  ThMemoryEstimate estimate{};
  estimate.parameter_bytes = (layout.parameter_quads + plan.packing.buffer_quads) * sizeof(Quad);
  estimate.gradient_bytes = (1 + layout.blocks) * sizeof(Quad) * layout.parameter_quads;
  estimate.optimizer_bytes = layout.slot_count * sizeof(Quad) * layout.parameter_quads;
  estimate.activation_bytes =
      ((int64_t{layout.blocks} * plan.spill_quads) + packet.records + packet.data) * sizeof(Quad);
  estimate.workspace_bytes = (plan.model_quads * sizeof(Quad)) - estimate.parameter_bytes -
                             estimate.gradient_bytes - estimate.optimizer_bytes;
  return estimate;
}

}  // namespace trainhost::cuda::fused
