#include <spdlog/spdlog.h>

#include "cli/commands.hpp"
#include "config/programs.hpp"
#include "export/target_review.hpp"
#include "failure.hpp"
#include "installation.hpp"
#include "model/zoo.hpp"
#include "ranks/agreement.hpp"
#include "ranks/launch.hpp"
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
    return job.estimate_memory(with_samples(options, job.largest_share(samples)));
  });
  plan.batches = job.choose_batches(preflight, options);
  summary.memory =
      preflight.admit(std::max(plan.batches.front().samples, plan.batches.back().samples));
  if (job.ranks.is_first()) summary.target = review_target(job);
  admit_to_target(summary.target);
  if (job.config.quantization != 0 && !job.quantizes()) {
    spdlog::warn(
        "the quantization stage is not run without training; to quantize a trained run, set "
        "training.init_from and training_epochs: 0");
    summary.not_run.emplace_back("quantization");
  }
  return plan;
}

// Where a run goes, and what it goes on from. Only rank 0 looks at the folder.
struct Start {
  std::optional<RunDestination> destination;
  std::optional<Checkpoint> checkpoint;
  bool is_finished = false;

  Start(const Arguments& arguments, Config& config, Ranks& ranks) {
    if (ranks.is_first()) {
      destination.emplace(config, choose_model(config, installed_data("models")).name,
                          arguments.output, arguments.if_taken());
      is_finished = destination->resumes() && log_if_finished(destination->folder(), config);
      if (!is_finished) check_destination(config, *destination);
      if (!is_finished && destination->resumes())
        checkpoint = Checkpoint::find(destination->folder());
    }
    is_finished = ranks.any(is_finished);
    if (is_finished) return;
    const RunFolder folder{ranks.broadcast(destination ? destination->folder().path.string() : "")};
    checkpoint = Checkpoint::share(std::move(checkpoint), folder, ranks);
    if (checkpoint) {
      checkpoint->adapt(config);
    } else if (arguments.resume) {
      spdlog::info("resume   there is no checkpoint yet, so the run starts");
    }
  }

  RunFolder claim() { return destination ? destination->claim() : RunFolder(); }
};

int train(const Arguments& given, Ranks& ranks) {
  Timeline timeline(given.profile);
  const Arguments arguments = with_run_folder(given);
  Config config = load_config(arguments.file, arguments.overrides);
  if (config.num_gpus > 1 && launched_ranks() == 0)
    return launch_ranks(config.num_gpus, given.words);
  ranks.set_timeout(config.rank_timeout);
  set_verbosity(config.verbosity);
  if (config.sweep_parameters)
    spdlog::warn("{}: sweep.parameters has no effect without `trainhost sweep`", arguments.file);
  require_same_config(config, ranks);
  Start start(arguments, config, ranks);
  if (start.is_finished) return 0;
  std::optional<Checkpoint>& checkpoint = start.checkpoint;
  if (!checkpoint && !config.skip_train) require_say(config, arguments.allows_programs);
  withhold_programs(config, arguments.allows_programs);

  std::optional<Timeline::Phase> phase(std::in_place, timeline, "load");
  const Job job(config, arguments.backend, arguments.plugin_folders, ranks);
  log_inputs(job);
  phase.emplace(timeline, "compile");
  Summary summary;
  const Plan plan = plan_run(job, summary);
  if (!config.batch_size)
    config.set("training.batch_size", std::to_string(plan.batches.front().samples));
  const RunIdentity identity(job, plan.batches);
  log_recipe(job, identity.updates_in_epoch);
  Weights weights;
  if (checkpoint) {
    checkpoint->check(job, identity);
  } else {
    weights = job.trained ? job.trained->weights_for(job.model.program)
                          : starting_weights(config, job.model, job.dataset);
  }
  require_same_start(identity.data_digest, summary.precision, weights, ranks);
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
  ranks.share_warnings();
  Trainer trainer(job, executable, plan.batches, state, timeline);
  Recorder recorder(start.claim(), job, identity, executable, state, timeline, metrics_bytes);
  Run{job, plan, executable, state, trainer, recorder, timeline, summary}.carry_out();
  return summary.status == Status::interrupted ? 128 + ranks.interrupt() : 0;
}

}  // namespace

int train_command(const Arguments& given) {
  Ranks ranks;
  int code = 0;
  std::optional<Failure> failure;
  try {
    ranks.join();
    code = train(given, ranks);
  } catch (const std::exception& error) {
    failure = as_failure(error);
  }
  failure = ranks.leave(failure);
  if (failure) throw Failure(*failure);
  // A launcher kills the other ranks at the first code that is not 0, so only rank 0 gives one.
  return ranks.is_first() ? code : 0;
}

}  // namespace trainhost
