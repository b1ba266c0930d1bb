#include "session/stage.hpp"

#include "base/failure.hpp"
#include "base/log.hpp"
#include "outputs/progress.hpp"
#include "outputs/watch/profile.hpp"
#include "session/recorder.hpp"
#include "session/stop_command.hpp"

namespace trainhost {

Variant::Variant(const Setup& setup, Config settings, sdk::Program program, StageRules stage_rules)
    : config(std::move(settings)),
      model(adopt_program(std::move(program), config)),
      validation(config, config, setup.dataset),
      rules(std::move(stage_rules)) {}

Stage::Stage(const Setup& given_setup, Plan given_plan, StartingPoint start,
             Timeline& given_timeline, const Variant* variant)
    : setup(given_setup),
      is_first(variant == nullptr),
      config(variant == nullptr ? setup.config : variant->config),
      model(variant == nullptr ? setup.model : variant->model),
      validation(variant == nullptr ? setup.validation : variant->validation),
      plan(std::move(given_plan)),
      timeline(given_timeline),
      metrics_bytes(std::holds_alternative<Checkpoint>(start)
                        ? std::get<Checkpoint>(start).metrics_bytes()
                        : 0),
      executable(setup.device.compile(model.program, plan.options)),
      state(begin(std::move(start))),
      trainer(config, setup.dataset, validation, replica(), plan.batches, state, timeline,
              variant == nullptr ? std::nullopt : std::optional(variant->rules)),
      summary{.backend = setup.device.plugin().name,
              .device = std::string(sdk::field_text(setup.device.info().description)),
              .ranks = setup.ranks.rank().count,
              .model_name = setup.model_name,
              .parameters = model.program.parameter_count(),
              .chosen = config.choices,
              .precision = plan.options.precision.precision,
              .compile_backend = executable.backend()} {}

TrainingState Stage::begin(StartingPoint start) {
  if (const auto* checkpoint = std::get_if<Checkpoint>(&start))
    return checkpoint->restore(config, model.program, executable);
  start_from(std::get<Weights>(start), model, config.ema_decay > 0, executable);
  return {};
}

void Stage::run(const RunFolder& folder, const RunIdentity& identity,
                const ProgressCallback& on_progress, const std::function<void()>& afterwards) {
  Recorder recorder(folder, *this, identity);
  try {
    const int64_t first_step = state.global_step;
    fit(recorder, on_progress);
    if (summary.status != Status::interrupted) score();
    if (timeline.is_profiling() && setup.ranks.is_first())
      profile(folder, state.global_step - first_step);
    summary.plugin_metrics = setup.device.metrics();
    recorder.save_best();
    if (afterwards) afterwards();
    setup.ranks.share_warnings();
    if (const auto usage = setup.device.memory_usage()) summary.peak_bytes = usage->peak_bytes;
  } catch (const std::exception& error) {
    summary.status = Status::failed;
    summary.error = error.what();
    try {
      recorder.finish(trainer.plot());
    } catch (const std::exception& second) {
      logger().error("{}", second.what());  // the first error decides the exit code
    }
    throw;
  }
  recorder.finish(quantized_plot.is_null() ? trainer.plot() : quantized_plot);
}

void Stage::fit(Recorder& recorder, const ProgressCallback& on_progress) {
  if (is_first && setup.trained) {
    trainer.adopt(setup.trained->epoch, setup.trained->calibration);
  } else {
    ProgressLog progress(config, validation.monitor.metric(), trainer.updater().updates_in_epoch(),
                         state.global_step, on_progress);
    StopCommandObserver stop_command(config.stop_command, config.stop_command_timeout, setup.ranks,
                                     timeline);
    trainer.fit(std::array<Observer*, 3>{&progress, &stop_command, &recorder});
    recorder.checkpoint(trainer);
  }
  summary.status = state.status == Status::running ? Status::interrupted : state.status;
}

void Stage::score() {
  if (state.status == Status::early_stopped) {
    logger().info("stopped early after {}: {}",
                  state.epoch_updates == 0 ? fmt::format("epoch {}", state.epochs)
                                           : fmt::format("step {}", state.global_step),
                  state.stop_reason);
  }
  if (!state.best) {
    fail(ExitCode::bad_input,
         "no epoch had a finite {}, so none is the best; set another training.monitor",
         validation.monitor.metric());
  }
  trainer.calibrate();
  if (config.test_enabled && !setup.dataset.test.empty()) {
    summary.test = trainer.test();
  } else {
    trainer.review_validation();
  }
}

void Stage::profile(const RunFolder& folder, int64_t updates) {
  ProfiledRun run{time_phases(timeline), Json::array(), updates, trainer.updater().loader_threads(),
                  summary.compile_backend};
  try {
    replace_file(folder.trace(), trace_text(timeline));
    logger().info("trace    {}", folder.trace().string());
    run.layers = time_layers(model, setup.dataset, executable, plan.options.usual_samples);
  } catch (const Failure& failure) {
    logger().warn("the profile is not whole: {}", failure.what());
  }
  summary.profile = profile_json(run);
  log_profile(summary.profile);
}

}  // namespace trainhost
