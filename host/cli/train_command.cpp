#include <spdlog/spdlog.h>

#include "cli/commands.hpp"
#include "failure.hpp"
#include "installation.hpp"
#include "model/zoo.hpp"
#include "run/recorder.hpp"
#include "text/text.hpp"
#include "train/interrupt.hpp"
#include "train/job.hpp"
#include "train/trainer.hpp"

namespace trainhost {
namespace {

void log_inputs(const Config& config, const Dataset& dataset, const std::string& model_name,
                const sdk::Program& program) {
  spdlog::info("data     {}: {}, samples of {}",
               config.synthetic ? "generated signals" : config.input_data_path.string(),
               dataset.describe_answers(), sdk::describe(dataset.sample_shape));
  spdlog::info(
      "split    {} training, {} validation, {} test", format_count(std::ssize(dataset.training)),
      format_count(std::ssize(dataset.validation)), format_count(std::ssize(dataset.test)));
  spdlog::info("model    {}: {} layers, {} parameters", model_name, program.nodes.size(),
               format_count(program.parameter_count()));
  for (const std::string& line : layer_table(program)) spdlog::info("         {}", line);
}

void log_test(const Scores& scores, int64_t epoch) {
  static const std::vector<std::string> shown{"accuracy",
                                              "f1",
                                              "false_alarm_rate",
                                              "auroc",
                                              "threshold",
                                              "mse",
                                              "mae",
                                              "rmse",
                                              "r2",
                                              "mse_normalized",
                                              "mae_normalized",
                                              "nll",
                                              "crps",
                                              "coverage",
                                              "interval_width",
                                              "loss"};
  spdlog::info("test of epoch {}: {}  ({} samples)", epoch, describe_scores(scores, shown),
               format_count(scores.samples));
  if (!scores.tables.contains("baseline")) return;
  Scores baseline;
  for (const auto& [metric, value] : scores.tables.at("baseline").items())
    baseline.add(metric, value);
  spdlog::info("repeating the last value: {}", describe_scores(baseline, shown));
}

// Whatever happens, the folder ends up with the best weights so far and a summary.
void train_and_test(const Job& job, Trainer& trainer, Monitor& monitor, Recorder& recorder,
                    Summary& summary) {
  const Device& device = job.device;
  try {
    summary.ending = Ending::completed;
    if (job.trained) {
      trainer.adopt(job.trained->epoch, job.trained->calibration);
    } else {
      summary.ending =
          trainer.train(monitor, [&](const EpochRecord& record) { recorder.record_epoch(record); });
    }
    recorder.save_best();
    const TrainingState& state = trainer.state();
    if (summary.ending == Ending::early_stopped) {
      spdlog::info("stopped early after epoch {}: {} is no longer improving", state.epochs,
                   monitor.metric());
    }
    if (summary.ending == Ending::interrupted) {
      spdlog::warn("interrupted in epoch {}", state.epochs + 1);
    } else if (state.best) {
      trainer.calibrate();
      if (job.config.test_enabled && !job.dataset.test.empty()) {
        summary.test = trainer.test();
        log_test(*summary.test, state.best->epoch);
      }
    } else {
      fail(ExitCode::bad_input,
           "no epoch had a finite {}, so none is the best; set another training.monitor",
           monitor.metric());
    }
    if (const auto usage = device.memory_usage()) summary.peak_bytes = usage->peak_bytes;
    summary.plugin_metrics = device.metrics();
  } catch (const std::exception& error) {
    summary.ending = Ending::failed;
    summary.error = error.what();
    try {
      recorder.finish(summary);
    } catch (const std::exception& second) {
      spdlog::error("{}", second.what());  // the first error decides the exit code
    }
    throw;
  }
  recorder.finish(summary);
}

}  // namespace

int train_command(const Arguments& arguments) {
  Config config = load_config(arguments.file, arguments.overrides);
  const RunDestination destination(config, choose_model(config, model_folder()).name,
                                   arguments.output, arguments.overwrite);
  const Job job(config, arguments.backend, arguments.plugin_folders);
  if (job.trained && destination.holds(job.trained->path)) {
    config.reject("testing.model_path",
                  "scoring would replace this run's records; choose another --output");
  }
  const sdk::Program& program = job.model.program;
  const Device& device = job.device;
  log_inputs(config, job.dataset, job.model_name, program);

  sdk::CompileOptions options = job.requested_options();
  options.precision = device.resolve_precision(program, job.precision_request(), options);
  if (!options.precision.reason.empty()) {
    spdlog::warn("training in {}: {}", options.precision.precision, options.precision.reason);
  }
  const Preflight preflight(config, program, [&](int64_t samples) {
    return device.preflight(program, with_samples(options, samples));
  });
  const std::vector<PlannedBatch> batches = job.choose_batches(preflight, options);
  if (!config.batch_size) config.settle("batch_size", std::to_string(options.usual_samples));

  Monitor monitor(config, job.dataset, !job.held_out.validation.empty());
  Summary summary{.backend = device.plugin().name,
                  .device = std::string(sdk::field_text(device.info().description)),
                  .precision = options.precision.precision,
                  .model = job.model_name,
                  .parameters = program.parameter_count(),
                  .monitor = monitor.metric(),
                  .predicted_bytes = preflight.admit(options.max_samples)};
  Executable executable = device.compile(program, options);
  executable.write_weights(job.trained ? job.trained->weights_for(program)
                                       : initial_weights(job.model));
  if (config.quantization != 0) {
    spdlog::warn(
        "the quantization stage is not run: the weights and the scores are the float model's");
    summary.not_run.emplace_back("quantization");
  }
  summary.compile_backend = executable.backend();
  spdlog::info("backend  {} ({}): {}, {}", summary.backend, summary.device, summary.compile_backend,
               summary.precision);

  catch_interrupts();
  Trainer trainer(config, job.dataset, job.held_out, device, executable, batches,
                  options.max_samples);
  Recorder recorder(destination.claim(), config, job.dataset, program, trainer.state());
  train_and_test(job, trainer, monitor, recorder, summary);
  return summary.ending == Ending::interrupted ? 128 + pending_interrupt() : 0;
}

}  // namespace trainhost
