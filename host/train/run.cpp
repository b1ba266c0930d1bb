#include "train/run.hpp"

#include <spdlog/spdlog.h>

#include "export/onnx.hpp"
#include "export/target_review.hpp"
#include "failure.hpp"
#include "text/text.hpp"
#include "train/announcements.hpp"
#include "train/quantization_stage.hpp"
#include "watch/profile.hpp"

namespace trainhost {

void Run::carry_out() {
  try {
    const int64_t first_step = state.global_step;
    if (job.trained) {
      trainer.adopt(job.trained->epoch, job.trained->calibration);
    } else {
      train();
    }
    summary.status = state.status == Status::running ? Status::interrupted : state.status;
    if (summary.status != Status::interrupted) score();
    if (timeline.is_profiling() && job.ranks.is_first()) profile(state.global_step - first_step);
    summary.plugin_metrics = job.device.metrics();
    if (!job.stage) deliver();
    job.ranks.share_warnings();
    if (const auto usage = job.device.memory_usage()) summary.peak_bytes = usage->peak_bytes;
    if (summary.status == Status::interrupted && !job.stage) {
      spdlog::warn(
          "interrupted {}; go on with: trainhost --resume {}",
          state.status == Status::running
              ? fmt::format("in epoch {}, after step {}", state.epochs + 1, state.global_step)
              : "in the quantization stage",
          shell_word(recorder.folder().path.string()));
    }
  } catch (const std::exception& error) {
    summary.status = Status::failed;
    summary.error = error.what();
    try {
      recorder.finish(summary, trainer.plot());
    } catch (const std::exception& second) {
      spdlog::error("{}", second.what());  // the first error decides the exit code
    }
    throw;
  }
  if (!job.stage && summary.status != Status::interrupted)
    log_headline(summary_json(job, summary, state));
  recorder.finish(summary, quantized_plot.is_null() ? trainer.plot() : quantized_plot);
}

void Run::checkpoint() {
  if (job.ranks.is_first()) trainer.prepare_checkpoint();
  recorder.checkpoint();
}

void Run::train() {
  Progress progress(job.config, job.monitor.metric(), trainer.updates_in_epoch(),
                    state.global_step);
  const auto goes_on = [&] {
    return state.status == Status::running && job.ranks.interrupt() == 0;
  };
  while (goes_on()) {
    for (const Record& record : trainer.advance(recorder.next_duty(), progress)) {
      const Timeline::Phase phase(timeline, "record");
      progress.show(record, state.status != Status::running);
      recorder.add(record);
    }
    if (goes_on() && recorder.is_checkpoint_due()) checkpoint();
    if (goes_on() && recorder.is_report_due()) recorder.report(summary, trainer.plot());
  }
  checkpoint();
}

void Run::score() {
  if (state.status == Status::early_stopped) {
    spdlog::info("stopped early after {}: {}",
                 state.epoch_updates == 0 ? fmt::format("epoch {}", state.epochs)
                                          : fmt::format("step {}", state.global_step),
                 state.stop_reason);
  }
  if (!state.best) {
    fail(ExitCode::bad_input,
         "no epoch had a finite {}, so none is the best; set another training.monitor",
         job.monitor.metric());
  }
  trainer.calibrate();
  if (job.config.test_enabled && !job.dataset.test.empty()) {
    summary.test = trainer.test();
  } else {
    trainer.review_validation();
  }
}

void Run::deliver() {
  if (!state.best) return;
  recorder.save_best();
  std::optional<Quantized> quantized;
  if (job.quantizes() && summary.status != Status::interrupted) {
    quantized = run_quantization_stage(*this);
    if (!quantized) summary.status = Status::interrupted;
  }
  executable.release();
  if (!job.ranks.is_first()) return;
  if (!quantized) {
    export_onnx(job.model.program, state.best_weights, state.best->epoch, state.calibration);
    return;
  }
  summary.quantization = quantized->summary;
  quantized_plot = quantized->plot;
  const Network& network = quantized->network;
  save_weights(recorder.folder().quantized_weights(), network.program, network.weights,
               quantized->epoch, quantized->calibration, job.dataset, job.config);
  export_onnx(network.program, network.weights, quantized->epoch, quantized->calibration);
  if (!summary.target.is_null()) summary.target = review_trained(job, network, summary.target);
}

void Run::export_onnx(const sdk::Program& program, const Weights& weights, int64_t epoch,
                      const Calibration& calibration) {
  try {
    write_onnx(recorder.folder().onnx(), program, weights,
               describe_weights(program, epoch, calibration, job.dataset, job.config), job.config,
               job.dataset);
  } catch (const Failure& failure) {
    spdlog::warn("there is no model.onnx: {}", failure.what());
    summary.not_run.emplace_back("onnx");
  }
}

void Run::profile(int64_t updates) {
  ProfiledRun run{time_phases(timeline), Json::array(), updates, job.workers(),
                  summary.compile_backend};
  try {
    replace_file(recorder.folder().trace(), trace_text(timeline));
    spdlog::info("trace    {}", recorder.folder().trace().string());
    run.layers = time_layers(job, executable, plan.options.usual_samples);
  } catch (const Failure& failure) {
    spdlog::warn("the profile is not whole: {}", failure.what());
  }
  summary.profile = profile_json(run);
  log_profile(summary.profile);
}

}  // namespace trainhost
