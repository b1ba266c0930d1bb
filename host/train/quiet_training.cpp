#include "train/quiet_training.hpp"

#include "base/failure.hpp"
#include "model/fixed_values.hpp"
#include "model/quantized_rewrite.hpp"
#include "train/ranges.hpp"
#include "train/trainer.hpp"

namespace trainhost {
namespace {

class Pulse final : public Observer {
 public:
  explicit Pulse(const Heartbeat& heartbeat) : heartbeat_(heartbeat) {}

  void on_update(const TrainingState& /*state*/, Clock::time_point now) override {
    if (now < next_) return;
    next_ = now + std::chrono::milliseconds(20);
    heartbeat_();
  }

 private:
  const Heartbeat& heartbeat_;
  Clock::time_point next_{};
};

std::vector<PlannedBatch> batches_for(const Config& config, const Dataset& dataset,
                                      const sdk::Program& program) {
  const int64_t samples = std::ssize(dataset.training);
  return plan_batches(samples, std::max<int64_t>(config.batch_size.value_or(64), 2),
                      config.is_lbfgs() ? samples : config.gradient_accumulation_steps,
                      needs_two_samples(program));
}

}  // namespace

Weights train_quietly(const Workbench& bench, const Config& config, const Dataset& dataset,
                      const Model& model, const Weights& start) {
  Ranks& alone = Ranks::alone();
  const std::vector<PlannedBatch> batches = batches_for(config, dataset, model.program);
  Executable executable =
      compile_plainly(bench, config, model.program, largest_share(batches, model.program, alone));
  start_from(start, model, config.ema_decay > 0, executable);
  const Validation validation(config, config, dataset);
  TrainingState state;
  Timeline timeline(false);
  Pulse pulse(bench.heartbeat);
  Trainer trainer(config, dataset, validation, {model, bench.device, executable, alone}, batches,
                  state, timeline);
  trainer.fit(std::array<Observer*, 1>{&pulse});
  if (state.status == Status::running) throw Abandoned();
  if (!state.best)
    fail(ExitCode::diverged, "no epoch had a finite {}; lower training.learning_rate",
         validation.monitor.metric());
  return std::move(state.best_weights);
}

Network quantize_quietly(const Workbench& bench, const Config& config, const Dataset& dataset,
                         const Network& network) {
  Network rounded = with_plain_weights(network);
  const std::vector<PlannedBatch> batches = batches_for(config, dataset, rounded.program);
  Scheme scheme = uniform_scheme(rounded.program, config, config.weight_bits);
  scheme.momentum = range_momentum(batches);
  rounded = with_fake_quantization(rounded, scheme);
  const Model model = adopt_program(rounded.program, config);
  Ranks& alone = Ranks::alone();
  Executable executable =
      compile_plainly(bench, config, model.program, largest_share(batches, model.program, alone));
  calibrate_ranges(config, dataset, {model, bench.device, executable, alone}, batches, rounded);
  return for_deployment(rounded);
}

}  // namespace trainhost
