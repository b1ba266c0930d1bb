#include <spdlog/spdlog.h>

#include "cli/commands.hpp"
#include "export/target_review.hpp"
#include "failure.hpp"
#include "installation.hpp"
#include "model/zoo.hpp"
#include "run/log.hpp"
#include "train/announcements.hpp"
#include "train/interrupt.hpp"
#include "train/run.hpp"
#include "train/transfer.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;

// With --resume, a run's folder or its config.yaml stands for both the config and --output.
Arguments with_run_folder(Arguments arguments) {
  if (!arguments.resume) return arguments;
  std::error_code unreadable;
  const fs::path given = arguments.file;
  const bool is_folder = fs::is_directory(given, unreadable);
  RunFolder folder{is_folder ? given : given.parent_path()};
  if (folder.path.empty()) folder.path = ".";
  if (is_folder && !is_present(folder.config()))
    reject("{}: holds no run to resume; give the config, and the folder with --output",
           arguments.file);
  const bool is_run =
      is_folder || (given.filename() == folder.config().filename() && folder.holds_run());
  if (is_folder) arguments.file = folder.config();
  if (is_run && arguments.output.empty()) arguments.output = folder.path;
  return arguments;
}

void check_destination(const Config& config, const RunDestination& destination) {
  if (destination.resumes() && is_present(destination.folder().sweep()))
    reject("{}: holds a sweep; go on with `trainhost sweep --resume`",
           destination.folder().path.string());
  if (config.skip_train && destination.holds(weights_path(config.model_path))) {
    config.reject("testing.model_path",
                  "scoring would replace this run's records; choose another --output");
  }
  if (!config.init_from.empty() && destination.holds(weights_path(config.init_from)))
    config.reject("training.init_from",
                  "this run would replace those weights; choose another --output");
}

// Refuses a run that does not fit this machine, or whose model does not fit the target.
Plan plan_run(const Job& job, Summary& summary) {
  Plan plan{job.requested_options()};
  sdk::CompileOptions& options = plan.options;
  options.precision =
      job.device.resolve_precision(job.model.program, job.precision_request(), options);
  if (!options.precision.reason.empty()) {
    spdlog::warn("training in {}: {}", options.precision.precision, options.precision.reason);
  }
  summary.precision = options.precision.precision;
  const Preflight preflight(job.config, job.model.program, job.workers(), [&](int64_t samples) {
    return job.estimate_memory(with_samples(options, samples));
  });
  plan.batches = job.choose_batches(preflight, options);
  summary.memory = preflight.admit(options.max_samples);
  summary.target = review_target(job);
  admit_to_target(summary.target);
  if (job.config.quantization != 0 && !job.quantizes()) {
    spdlog::warn(
        "the quantization stage is not run without training; to quantize a trained run, set "
        "training.init_from and training_epochs: 0");
    summary.not_run.emplace_back("quantization");
  }
  return plan;
}

}  // namespace

int train_command(const Arguments& given) {
  Timeline timeline(given.profile);
  const Arguments arguments = with_run_folder(given);
  Config config = load_config(arguments.file, arguments.overrides);
  set_verbosity(config.verbosity);
  if (config.sweep_parameters)
    spdlog::warn("{}: sweep.parameters has no effect without `trainhost sweep`", arguments.file);
  RunDestination destination(config, choose_model(config, model_folder()).name, arguments.output,
                             arguments.if_taken());
  if (destination.resumes() && log_if_finished(destination.folder(), config)) return 0;
  check_destination(config, destination);
  std::optional<Checkpoint> checkpoint;
  if (destination.resumes()) checkpoint = Checkpoint::find(destination.folder());
  if (checkpoint) {
    checkpoint->adapt(config);
  } else if (arguments.resume) {
    spdlog::info("resume   there is no checkpoint yet, so the run starts");
  }

  std::optional<Timeline::Phase> phase(std::in_place, timeline, "load");
  const Job job(config, arguments.backend, arguments.plugin_folders);
  log_inputs(job);
  phase.emplace(timeline, "compile");
  Summary summary;
  const Plan plan = plan_run(job, summary);
  if (!config.batch_size) config.settle("batch_size", std::to_string(plan.options.usual_samples));
  const RunIdentity identity(job, plan.batches);
  Weights weights;
  if (checkpoint) {
    checkpoint->check(job, identity);
  } else {
    weights = job.trained ? job.trained->weights_for(job.model.program)
                          : starting_weights(config, job.model, job.dataset);
  }
  Executable executable = job.device.compile(job.model.program, plan.options);
  summary.compile_backend = executable.backend();
  spdlog::info("backend  {} ({}): {}, {}", job.device.plugin().name,
               sdk::field_text(job.device.info().description), summary.compile_backend,
               summary.precision);
  TrainingState state = checkpoint ? checkpoint->restore(job, executable) : TrainingState();
  if (!checkpoint) start_from(job, std::exchange(weights, {}), executable);
  const uint64_t metrics_bytes = checkpoint ? checkpoint->metrics_bytes() : 0;
  checkpoint.reset();
  phase.reset();

  catch_interrupts();
  Trainer trainer(job, executable, plan.batches, state, timeline);
  Recorder recorder(destination.claim(), job, identity, executable, state, timeline, metrics_bytes);
  Run{job, plan, executable, state, trainer, recorder, timeline, summary}.carry_out();
  return summary.status == Status::interrupted ? 128 + pending_interrupt() : 0;
}

}  // namespace trainhost
