#include "session/training.hpp"

#include <csignal>

#include "base/failure.hpp"
#include "base/interrupt.hpp"
#include "base/log.hpp"
#include "config/programs.hpp"
#include "device/ranks/agreement.hpp"
#include "outputs/export/onnx.hpp"
#include "outputs/export/target_review.hpp"
#include "session/announcements.hpp"
#include "session/npu_export.hpp"
#include "session/quantization_stage.hpp"
#include "session/start.hpp"

namespace trainhost {
namespace {

// What the pre-flights have found.
struct Admission {
  Plan plan;
  std::optional<MemoryPrediction> memory{};
  Json target{};
};

// Refuses a run that does not fit this machine, or whose model does not fit the target.
Admission admit(const Setup& setup) {
  Admission admitted{{setup.requested_options()}};
  auto& [options, batches] = admitted.plan;
  options.precision =
      setup.device.resolve_precision(setup.model.program, setup.precision_request(), options);
  if (!options.precision.reason.empty())
    logger().warn("training in {}: {}", options.precision.precision, options.precision.reason);
  const Preflight preflight = setup.preflight([&](int64_t samples) {
    return setup.estimate_memory(with_samples(
        admitted.plan.options, largest_share(samples, setup.model.program, setup.ranks)));
  });
  batches = setup.choose_batches(preflight, options);
  admitted.memory = preflight.admit(std::max(batches.front().samples, batches.back().samples));
  if (setup.ranks.is_first()) admitted.target = setup.review_target();
  admit_to_target(admitted.target);
  if (setup.ranks.is_first() && setup.quantizes_for_npu()) announce_npu(setup);
  return admitted;
}

// A run is never refused for memory that the others will give back.
Admission admit_beside(const Setup& setup, SideBySide& others) {
  others.make_way_for(setup);
  try {
    return admit(setup);
  } catch (const Failure& failure) {
    if (failure.code() != ExitCode::refused || others.forks.running() == 0) throw;
  }
  others.forks.wait_until(0);
  return admit(setup);
}

// Rank 0 fits what is to be fitted, since other threads would give other bits. Empty after an
// interrupt.
std::optional<Weights> fitted_weights(const Setup& setup, const ProgressCallback& on_progress,
                                      MemberStore members) try {
  Weights weights = setup.first_weights();
  Clock::time_point next_progress = Clock::now();
  const Heartbeat heartbeat = [&] {
    if (pending_interrupt() != 0) throw Abandoned();
    if (!on_progress || Clock::now() < next_progress) return;
    next_progress = seconds_from_now(0.1);
    if (!on_progress({})) note_interrupt(SIGINT);
  };
  setup.ranks.set_timeout(0);  // the others wait for as long as that takes
  if (setup.ranks.is_first()) {
    weights = fit_first_weights({setup.device, heartbeat}, setup.config, setup.dataset, setup.model,
                                std::move(weights), members);
  }
  setup.ranks.barrier();
  setup.ranks.set_timeout(setup.config.rank_timeout);
  if (!setup.ranks.are_several()) return weights;
  const Json own{{"weights", packed_weights(weights)}};
  return unpacked_weights(parse_report(setup.ranks.broadcast(report_bytes(own))).at("weights"));
} catch (const Abandoned&) {
  if (setup.ranks.are_several())
    fail(ExitCode::unexpected, "interrupted before the first weights were fitted");
  return std::nullopt;
}

StartingPoint starting_point(const Setup& setup, std::optional<Checkpoint> checkpoint,
                             const RunIdentity& identity, const Plan& plan,
                             std::optional<Weights> fitted) {
  if (checkpoint) checkpoint->check(setup.config, setup.dataset, setup.model.program, identity);
  Weights weights = checkpoint ? Weights() : (fitted ? std::move(*fitted) : setup.first_weights());
  require_same_start(identity.data_digest, plan.options.precision.precision, weights, setup.ranks);
  if (checkpoint) return std::move(*checkpoint);
  return weights;
}

void note_admission(Admission admitted, Stage& stage) {
  stage.summary.memory = std::move(admitted.memory);
  stage.summary.target = std::move(admitted.target);
  if (stage.config.quantization != 0 && !stage.setup.quantizes()) {
    logger().warn(
        "the quantization stage is not run without training; to quantize a trained run, set "
        "training.init_from and training_epochs: 0");
    stage.summary.not_run.emplace_back("quantization");
  }
}

void save_onnx(const RunFolder& folder, const sdk::Program& program, const Weights& weights,
               int64_t epoch, const Calibration& calibration, Stage& stage) try {
  const Dataset& dataset = stage.setup.dataset;
  write_onnx(folder.onnx(), program, weights,
             describe_weights(program, epoch, calibration, dataset, stage.config), stage.config,
             dataset);
} catch (const Failure& failure) {
  logger().warn("there is no model.onnx: {}", failure.what());
  stage.summary.not_run.emplace_back("onnx");
}

// Saves the model that ships: the quantized one, if there is one.
void save_deployed(const RunFolder& folder, const std::optional<Quantized>& quantized,
                   Stage& stage) {
  const TrainingState& state = stage.state;
  stage.executable.release();
  if (!stage.setup.ranks.is_first() || !state.best) return;
  if (!quantized)
    return save_onnx(folder, stage.model.program, state.best_weights, state.best->epoch,
                     state.calibration, stage);

  const auto& [network, epoch, calibration, description, plot] = *quantized;
  Summary& summary = stage.summary;
  summary.quantization = description;
  stage.quantized_plot = plot;
  save_weights(folder.quantized_weights(), network.program, network.weights, epoch, calibration,
               stage.setup.dataset, stage.config);
  save_onnx(folder, network.program, network.weights, epoch, calibration, stage);
  if (!summary.target.is_null())
    summary.target =
        review_trained({stage.config, stage.config, stage.setup.dataset}, network, summary.target);
}

}  // namespace

RunResult run_training(Config config, const Options& options, const RunOptions& run,
                       DataCache& cache, BackendChooser& chooser, Ranks& ranks, Timeline& timeline,
                       SideBySide* others, Handover* handover) {
  Start start = handover == nullptr ? Start(run, config, ranks) : Start(handover->folder);
  if (start.is_finished) return {start.folder().path};
  if (!start.checkpoint && !config.skip_train) require_consent(config, options.allows_programs);
  withhold_programs(config, options.allows_programs);

  std::optional<Timeline::Phase> phase(std::in_place, timeline, "load");
  chooser.resumed_on = start.checkpoint ? start.checkpoint->backend() : "";
  const Setup setup(config, options, cache, chooser, ranks, start.resumed);
  log_inputs(setup);

  phase.emplace(timeline, "compile");
  Admission admitted = others == nullptr ? admit(setup) : admit_beside(setup, *others);
  if (others != nullptr && !others->place(setup, admitted.memory)) return {};
  const Plan& plan = admitted.plan;
  if (!config.batch_size)
    config.set("training.batch_size", std::to_string(plan.batches.front().samples));
  const RunIdentity identity(setup.dataset, plan.batches);
  log_recipe(setup, identity.updates_in_epoch);
  std::optional<Weights> fitted;
  double fit_seconds = 0;
  if (!start.checkpoint && !setup.trained && fits_first_weights(config, setup.model)) {
    phase.emplace(timeline, "fit");
    fitted = fitted_weights(setup, run.on_progress,
                            handover == nullptr ? MemberStore() : std::move(handover->members));
    if (!fitted) return {start.folder().path, pending_interrupt()};
    fit_seconds = phase->seconds();
    phase.emplace(timeline, "compile");
  }
  Stage stage(
      setup, plan,
      starting_point(setup, std::exchange(start.checkpoint, {}), identity, plan, std::move(fitted)),
      timeline);
  stage.summary.fit_seconds = fit_seconds;
  if (handover != nullptr) stage.summary.search = handover->search;
  note_admission(std::move(admitted), stage);
  log_backend(stage.summary);
  phase.reset();

  if (run.catches_signals) catch_interrupts();
  ranks.share_warnings();
  const RunFolder folder = start.claim();
  stage.run(folder, identity, run.on_progress, [&] {
    std::optional<Quantized> quantized;
    if (setup.quantizes() && stage.summary.status != Status::interrupted) {
      quantized = run_quantization_stage(stage, folder.quantization(), run.on_progress);
      if (!quantized) stage.summary.status = Status::interrupted;
    }
    save_deployed(folder, quantized, stage);
    if (quantized && ranks.is_first() && setup.quantizes_for_npu())
      stage.summary.quantization["npu"] = save_npu(folder, *quantized, stage, options);
    log_outcome(folder, stage.describe(), stage.state);
  });
  return {folder.path, stage.summary.status == Status::interrupted ? ranks.interrupt() : 0};
}

}  // namespace trainhost
