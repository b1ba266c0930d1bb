#include "native/native.hpp"

#include <cmath>

#include "native/network.hpp"
#include "native/plan.hpp"
#include "native/samples.hpp"
#include "native/team.hpp"
#include "native/update.hpp"

namespace trainhost::cpu {
namespace {

constexpr int64_t kSampling = 13;  // a prime, so as not to keep step with the epochs

// Everything that reserves memory.
struct Planned {
  Planned(const sdk::Program& program, int64_t max_samples, ThreadBudget threads,
          Precision precision)
      : plan(program, max_samples, threads, precision), network(plan, program), update(plan) {}

  Plan plan;
  Network network;
  Update update;
};

class Native final : public sdk::Executable, private Planned {
 public:
  Native(const sdk::Program& program, int64_t max_samples, ThreadBudget threads,
         const sdk::Host& host, Precision precision)
      : Planned(program, max_samples, threads, precision),
        program_(program),
        host_(host),
        is_narrow_(suits_narrow_vectors(program, max_samples, precision)),
        team_(static_cast<int>(plan.threads), threads.running) {
    plan.arena.allocate();
    network.initialize();
    host.report_metric("threads", static_cast<double>(plan.threads));
    host.report_metric("simd_lanes", static_cast<double>(plan.lanes));
    host.report_metric("arena_bytes",
                       static_cast<double>(plan.arena.allocated_bytes() -
                                           plan.variables.untouched_gradient_bytes()));
  }

  std::string backend() const override { return "native"; }

  void forward_backward(const sdk::Batch& batch, const sdk::Step& step) override {
    sdk::check_labels(program_, batch);
    train(&batch, step, false);
  }
  void apply_update(const sdk::Step& step) override { train(nullptr, step, true); }
  void train_step(const sdk::Batch& batch, const sdk::Step& step) override {
    sdk::check_labels(program_, batch);
    train(&batch, step, true);
  }
  bool keep_samples(int64_t count) override try {
    samples_ = nullptr;
    samples_ = std::make_unique<KeptSamples>(program_, count);
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
  void write_samples(int64_t first, const sdk::Batch& batch) override {
    sdk::check_labels(program_, batch);
    samples_->write(first, batch);
  }
  void train_on_rows(std::span<const int64_t> rows, int64_t first_place, const sdk::Step& step,
                     bool updates) override {
    const sdk::Batch batch = samples_->batch(std::ssize(rows), first_place);
    train(&batch, step, updates, rows.data());
  }
  std::optional<ThResult> next_result(bool /*wait*/) override { return results_.pop(); }

  void infer(const sdk::Batch& batch, std::span<void* const> outputs) override {
    const WithoutDenormals fast;
    const kernels::NarrowVectors vectors(is_narrow_);
    network.infer({0, plan.threads, plan.lanes, &batch}, team_, static_cast<float*>(outputs[0]));
  }

  std::vector<sdk::State> state() const override {
    return sdk::standard_state(program_, plan.optimizer);
  }
  void read_state(const sdk::State& state, void* destination) override {
    const kernels::NarrowVectors vectors(is_narrow_);
    plan.variables.read(state, destination);
  }
  void write_state(const sdk::State& state, const void* source) override {
    const kernels::NarrowVectors vectors(is_narrow_);
    plan.variables.write(state, source);
  }

  std::vector<ThLayerTime> time_layers(const sdk::Batch& batch, const sdk::Step& step) override {
    sdk::check_labels(program_, batch);
    if (const auto updates = static_cast<double>(tallied_updates_); updates > 0) {
      host_.report_metric("phases_in_a_step", static_cast<double>(tally_.phases) / updates);
      host_.report_metric("seconds_in_phases",
                          std::chrono::duration<double>(tally_.time).count() / updates);
    }
    LayerClock clock{std::vector<ThLayerTime>(program_.nodes.size() + 1)};
    const WithoutDenormals fast;
    const kernels::NarrowVectors vectors(is_narrow_);
    const Pass pass{0, plan.threads, plan.lanes, &batch, &step, nullptr, &clock};
    network.train(pass, team_);
    pass.on(team_, [&](const Pass& own) { update.gather_gradients(own); });
    for (size_t i = 0; i < program_.nodes.size(); ++i)
      clock.times[i].fused = network.is_fused(i) ? 1 : 0;
    return clock.times;
  }

 private:
  void train(const sdk::Batch* batch, const sdk::Step& step, bool updates,
             const int64_t* rows = nullptr) {
    const WithoutDenormals fast;
    const kernels::NarrowVectors vectors(is_narrow_);
    const Pass pass{0, plan.threads, plan.lanes, batch, &step, rows};
    const bool is_tallied =
        batch != nullptr && updates && step.settings.update % kSampling == kSampling - 1;
    tallied_updates_ += is_tallied ? 1 : 0;
    team_.count_in(is_tallied ? &tally_ : nullptr);
    ThResult result{};
    result.update = step.settings.update;
    if (batch != nullptr) {
      result.samples = batch->samples;
      result.loss_sum = network.train(pass, team_);
      losses_finite_ =
          (losses_finite_ || step.settings.accumulate == 0) && std::isfinite(result.loss_sum);
    }
    // Where the gradients' norm can decide nothing, the update does not wait for it.
    const bool is_sure = updates && batch != nullptr && losses_finite_ &&
                         step.settings.clip_norm <= 0 && plan.variables.are_gradients_bounded();
    pass.on(team_, [this, updates, is_sure](const Pass& own) {
      if (own.batch != nullptr) update.gather_gradients(own);
      if (updates) update.measure(own);
      if (is_sure) update.apply(own, 0);
    });
    const double norm = result.gradient_norm = updates ? update.gradient_norm() : 0;
    result.outcome = sdk::update_outcome(losses_finite_, norm);
    if (updates && result.outcome == TH_OUTCOME_DONE) {
      if (!is_sure) pass.on(team_, [this, norm](const Pass& own) { update.apply(own, norm); });
      update.count_update(step);
    }
    team_.count_in(nullptr);
    results_.push(result);
  }

  sdk::Program program_;
  sdk::Host host_;
  bool is_narrow_;
  Team team_;
  // Of one update in kSampling, for a profile:
  Team::Tally tally_;
  int64_t tallied_updates_ = 0;
  std::unique_ptr<KeptSamples> samples_;
  bool losses_finite_ = true;  // in every batch of the current update
  sdk::ResultQueue results_;
};

}  // namespace

std::unique_ptr<sdk::Executable> compile_native(const sdk::Program& program, int64_t max_samples,
                                                ThreadBudget threads, const sdk::Host& host,
                                                Precision precision) {
  const kernels::NarrowVectors vectors(suits_narrow_vectors(program, max_samples, precision));
  return std::make_unique<Native>(program, max_samples, threads, host, precision);
}

ThMemoryEstimate estimate_native_memory(const sdk::Program& program, int64_t max_samples,
                                        ThreadBudget threads, Precision precision) {
  const kernels::NarrowVectors vectors(suits_narrow_vectors(program, max_samples, precision));
  const Planned planned(program, max_samples, threads, precision);
  const Arena& arena = planned.plan.arena;
  ThMemoryEstimate estimate{};
  estimate.parameter_bytes = arena.bytes(Use::parameters);
  estimate.gradient_bytes =
      arena.bytes(Use::gradients) - planned.plan.variables.untouched_gradient_bytes();
  estimate.optimizer_bytes = arena.bytes(Use::optimizer);
  estimate.activation_bytes = arena.bytes(Use::activations);
  estimate.workspace_bytes = arena.bytes(Use::workspace);
  return estimate;
}

}  // namespace trainhost::cpu
