#include <spdlog/spdlog.h>

#include "cli/commands.hpp"
#include "installation.hpp"
#include "model/zoo.hpp"
#include "plugin/discovery.hpp"
#include "run/recorder.hpp"
#include "text/text.hpp"
#include "train/interrupt.hpp"
#include "train/preflight.hpp"
#include "train/setup.hpp"
#include "train/trainer.hpp"

namespace trainhost {
namespace {

std::filesystem::path choose_plugin(const Arguments& arguments, const Config& config) {
  const std::vector<std::filesystem::path> folders = plugin_folders(arguments.plugin_folders);
  if (arguments.backend != "auto") return find_plugin(arguments.backend, folders);
  return config.num_gpus == 0 ? find_plugin("cpu", folders) : best_plugin(folders);
}

void log_inputs(const Config& config, const Dataset& dataset, const std::string& model_name,
                const sdk::Program& program) {
  spdlog::info("data     {}: {} classes, samples of {}",
               config.synthetic ? "generated signals" : config.input_data_path.string(),
               dataset.labels.size(), sdk::describe(dataset.sample_shape));
  spdlog::info(
      "split    {} training, {} validation, {} test", format_count(std::ssize(dataset.training)),
      format_count(std::ssize(dataset.validation)), format_count(std::ssize(dataset.test)));
  spdlog::info("model    {}: {} layers, {} parameters", model_name, program.nodes.size(),
               format_count(program.parameter_count()));
}

// Whatever happens, the folder ends up with the best weights so far and a summary.
void train_and_test(Trainer& trainer, Monitor& monitor, Recorder& recorder, const Device& device,
                    bool tests, Summary& summary) {
  try {
    summary.ending =
        trainer.train(monitor, [&](const EpochRecord& record) { recorder.record_epoch(record); });
    recorder.save_best();
    const TrainingState& state = trainer.state();
    if (summary.ending == Ending::early_stopped) {
      spdlog::info("stopped early after epoch {}: {} is no longer improving", state.epochs,
                   monitor.metric());
    }
    if (summary.ending == Ending::interrupted) {
      spdlog::warn("interrupted in epoch {}", state.epochs + 1);
    } else if (tests && state.best) {
      summary.test = trainer.test();
      spdlog::info("test of epoch {}: accuracy {:.2f}%  F1 {:.4f}  loss {:.4f}  ({} samples)",
                   state.best->epoch, 100 * summary.test->accuracy, summary.test->f1,
                   summary.test->loss, format_count(summary.test->samples));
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
  const Config config = load_config(arguments.file, arguments.overrides);
  const ZooModel chosen = choose_model(config, model_folder());
  const RunDestination destination(config, chosen.name, arguments.output, arguments.overwrite);
  const std::filesystem::path plugin_path = choose_plugin(arguments, config);

  const Dataset dataset = load_dataset(config);
  const Model model =
      build_model(chosen.layers, dataset.sample_shape, std::ssize(dataset.labels), config);
  const sdk::Program& program = model.program;
  Monitor monitor(config, !dataset.validation.empty());
  const std::vector<PlannedBatch> batches = choose_batches(config, dataset, program);
  log_inputs(config, dataset, chosen.name, program);

  const Device device(load_plugin(plugin_path));
  device.configure(static_cast<int>(config.num_threads.value_or(0)));
  const sdk::CompileOptions options = choose_compile_options(config, device, program, batches);
  Summary summary{.backend = device.plugin().name,
                  .device = std::string(sdk::field_text(device.info().description)),
                  .precision = options.precision.precision,
                  .model = chosen.name,
                  .parameters = program.parameter_count(),
                  .monitor = monitor.metric(),
                  .predicted_bytes = run_preflight(device, program, options, config)};
  Executable executable = device.compile(program, options);
  executable.write_weights(initial_weights(model));
  summary.compile_backend = executable.backend();
  spdlog::info("backend  {} ({}): {}, {}", summary.backend, summary.device, summary.compile_backend,
               summary.precision);

  catch_interrupts();
  Trainer trainer(config, dataset, device, executable, batches, options.max_samples);
  Recorder recorder(destination.claim(), config, dataset, program, trainer.state());
  train_and_test(trainer, monitor, recorder, device, config.test_enabled && !dataset.test.empty(),
                 summary);
  return summary.ending == Ending::interrupted ? 128 + pending_interrupt() : 0;
}

}  // namespace trainhost
