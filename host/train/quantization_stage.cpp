#include "train/quantization_stage.hpp"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <ranges>

#include "digest.hpp"
#include "export/target_review.hpp"
#include "failure.hpp"
#include "quantize/bit_search.hpp"
#include "quantize/steps.hpp"

namespace trainhost {
namespace {

constexpr int64_t kCalibrationBatches = 100;
constexpr size_t kMostSearchSamples = 4096;

std::vector<Window> search_windows(const Job& job) {
  const std::vector<Window>& all =
      job.held_out.validation.empty() ? job.dataset.training : job.held_out.validation;
  std::vector<Window> windows(std::min(all.size(), kMostSearchSamples));
  for (size_t i = 0; i < windows.size(); ++i) windows[i] = all[i * all.size() / windows.size()];
  return windows;
}

Scheme choose_scheme(const Run& first, const Network& network) {
  const Job& job = first.job;
  Scheme scheme = uniform_scheme(network.program, job.config, job.config.weight_bits);
  scheme.momentum = 1.0 / static_cast<double>(std::clamp<int64_t>(std::ssize(first.plan.batches),
                                                                  10, kCalibrationBatches));
  if (!searches_bits(job.config)) return scheme;
  // Only rank 0 has reviewed the target.
  const bool is_too_large =
      job.ranks.any(field(first.summary.target, "/needs_narrower_weights") == true);
  if (!is_too_large && !job.config.auto_quantization) return scheme;
  const auto fits = [&](const Scheme& candidate) {
    return !is_too_large ||
           job.ranks.any(job.ranks.is_first() && fits_target(job, network, candidate));
  };
  const std::vector<Window> windows = search_windows(job);
  BatchBuffer buffer(job.dataset, first.plan.options.max_samples);
  return search_bits(network, scheme, job.config, fits, [&](const Weights& weights) {
    first.executable.write_weights(weights);
    const std::unique_ptr<Scorer> scorer = make_scorer(job.config, job.dataset);
    evaluate(first.executable, buffer, windows, *scorer, job.ranks);
    return scorer->scores();
  });
}

Config stage_config(Config config, const Scheme& scheme) {
  const bool trains = config.quantization_method == "QAT";
  const int64_t narrowest = std::ranges::min(std::views::values(scheme.weight_bits));
  // A weight must move half a step before anything changes.
  const double slowing = std::map<int64_t, double>{{8, 100}, {4, 10}, {2, 1}}.at(narrowest);
  config.learning_rate =
      trains ? config.quantization_learning_rate.value_or(config.learning_rate / slowing) : 0;
  const int64_t usual =
      std::max<int64_t>(config.task == Task::regression ? 50 : 10, config.training_epochs / 5);
  config.training_epochs = config.quantization_epochs.value_or(trains ? usual : 3);
  if (config.is_lbfgs()) config.optimizer = "adam";
  config.lr_scheduler = "cosine";
  config.warmup_epochs = config.max_steps = config.validate_every_steps = config.quantization = 0;
  config.lr_min = config.ema_decay = 0;
  config.validate_every_epochs = 1;
  config.early_stopping = config.report = false;
  config.log_every_epochs = std::min(config.log_every_epochs, 1 + (config.training_epochs / 10));
  config.stop_when.clear();
  return config;
}

// With ranges from the first batches.
void calibrate_ranges(const Job& job, const Plan& plan, Executable& executable, Network& network) {
  update_weight_steps(network);
  executable.write_weights(network.weights);
  const std::vector<ParameterGroup> frozen(job.model.groups.size(), {1, true, true});
  const std::vector<ThGroup> groups = step_groups(frozen, 0, 0);
  auto step = sdk::blank_record<ThStep>();
  step.groups = sdk::array_of(groups);
  Loader loader(job.config, job.dataset, plan.batches, 0, 0, 0);
  Reduction reduce(job, executable);
  for (; step.update < std::min(std::ssize(plan.batches), kCalibrationBatches); ++step.update) {
    const BatchView batch = loader.next();
    if (batch.samples > 0) executable.forward_backward(batch, step);
    executable.next_result(true);
    job.ranks.settle({});
    reduce(batch.samples, plan.batches[step.update].samples);
  }
  executable.read_weights(network.weights);
  update_activation_steps(network);
  executable.write_weights(network.weights);
}

std::optional<Checkpoint> usable_checkpoint(const RunFolder& folder, const Job& job,
                                            const RunIdentity& identity) {
  try {
    std::optional<Checkpoint> checkpoint = Checkpoint::find(folder);
    if (checkpoint) checkpoint->check(job, identity);
    if (checkpoint) return checkpoint;
  } catch (const Failure& failure) {
    spdlog::warn(
        "the quantization stage starts again, since its checkpoint is damaged or is of other "
        "weights, widths or another method");
    spdlog::debug("{}", failure.what());
  }
  std::error_code error;  // the first write reports that
  for (const std::filesystem::path& file : folder.files()) std::filesystem::remove(file, error);
  std::filesystem::create_directory(folder.path, error);
  return std::nullopt;
}

// Leaves the best weights in `network`, and returns the stage's own summary; null if it is
// interrupted.
Json train_rounded(const Run& first, Config config, Network& network) {
  config.test_enabled = false;
  const bool trains = config.quantization_method == "QAT";
  const int64_t epochs = config.training_epochs;
  const auto update_steps = [&](Executable& executable, int64_t epoch) {
    executable.read_weights(network.weights);
    update_weight_steps(network);
    if (!trains || epoch <= epochs / 2) update_activation_steps(network);
    executable.write_weights(network.weights);
  };
  Job job(first.job, config, network.program, {trains ? (epochs / 2) - 1 : epochs, update_steps});
  for (ParameterGroup& group : job.model.groups) group.frozen = group.frozen || !trains;
  Plan plan{stage_options(first.plan.options, first.summary.compile_backend), first.plan.batches};
  if (first.job.config.is_lbfgs())
    plan.batches = plan_batches(std::ssize(job.dataset.training), plan.batches.front().samples, 1,
                                needs_two_samples(network.program), job.ranks.seat());
  RunIdentity identity(job, plan.batches);
  Digest start;
  start.add(config.quantization_method);
  for (const std::vector<float>& values : network.weights) start.add_array(std::span(values));
  identity.data_digest += start.hex();

  Executable executable = job.device.compile(job.model.program, plan.options);
  Summary summary{.precision = "fp32", .compile_backend = executable.backend()};
  if (summary.compile_backend != first.summary.compile_backend ||
      summary.precision != first.summary.precision) {
    spdlog::info("         {} in {} is skipped for this stage, which runs in {} and fp32",
                 first.summary.compile_backend, first.summary.precision, summary.compile_backend);
  }
  const RunFolder folder = first.recorder.folder().quantization();
  const std::optional<Checkpoint> checkpoint = Checkpoint::share(
      job.ranks.is_first() ? usable_checkpoint(folder, job, identity) : std::nullopt, folder,
      job.ranks);
  TrainingState state = checkpoint ? checkpoint->restore(job, executable) : TrainingState();
  if (!checkpoint) calibrate_ranges(job, plan, executable, network);
  Timeline timeline(false);
  Trainer trainer(job, executable, plan.batches, state, timeline);
  Recorder recorder(folder, job, identity, executable, state, timeline,
                    checkpoint ? checkpoint->metrics_bytes() : 0);
  Run{job, plan, executable, state, trainer, recorder, timeline, summary}.carry_out();
  if (summary.status == Status::interrupted) return nullptr;
  network.weights = state.best_weights;
  return summary_json(job, summary, state);
}

// The scores are of the folded network, so they are the device's.
void score_deployed(const Run& first, const Config& config, Quantized& result) {
  const Job job(first.job, config, result.network.program);
  Executable executable = job.device.compile(
      job.model.program,
      stage_options(first.plan.options, result.summary.at("compile_backend").get<std::string>()));
  executable.write_weights(result.network.weights);
  TrainingState state;
  Timeline timeline(false);
  Trainer trainer(job, executable, first.plan.batches, state, timeline);
  trainer.adopt(result.epoch, {});
  trainer.calibrate();
  result.calibration = state.calibration;
  const std::optional<Scores> validation = state.best.value_or(Record()).validation;
  const std::optional<Scores> in_float = first.state.best.value_or(Record()).validation;
  result.summary["validation"] = scores_json(validation, true);
  result.summary["test"] =
      scores_json(first.summary.test ? std::optional(trainer.test()) : std::nullopt, true);
  if (!first.summary.test) trainer.review_validation();
  result.plot = trainer.plot();
  if (validation && in_float && !is_tolerated(config, *in_float, *validation)) {
    const std::string metric = tolerated_metric(config);
    spdlog::warn(
        "quantization takes the validation {} from {} to {}, beyond its tolerance; try more bits "
        "or "
        "quantization_epochs, or dataset.normalize",
        metric, format_metric(metric, (*in_float)[metric]),
        format_metric(metric, (*validation)[metric]));
  }
}

}  // namespace

std::optional<Quantized> run_quantization_stage(const Run& first) {
  Network network{first.job.model.program, first.state.best_weights};
  const Scheme scheme = choose_scheme(first, network);
  first.executable.release();
  Config config = stage_config(first.job.config, scheme);
  Json widths = Json::object();
  for (const sdk::Node& node : network.program.nodes) {
    if (is_product(node)) widths[node.name] = scheme.weight_bits.at(node.name);
  }
  const double average = average_bits(network.program, scheme);
  spdlog::info("quantize {} for {} epochs, with weights of {:.3g} bits on average: {}",
               config.quantization_method, config.training_epochs, average, json_text(widths));
  network = with_fake_quantization(network, scheme);
  const Json trained = train_rounded(first, config, network);
  if (trained.is_null()) return std::nullopt;

  Quantized result{for_deployment(network),
                   trained.at("best_epoch"),
                   {},
                   {{"method", config.quantization_method},
                    {"weight_bits", widths},
                    {"average_bits", average},
                    {"activation_bits", config.activation_bits}}};
  result.summary["float_layers"] = float_layers(result.network);
  for (const char* key : {"compile_backend", "epochs", "best_epoch", "train_seconds"})
    result.summary[key] = trained.at(key);
  config.freeze.clear();  // some of those layers are folded away
  config.lr_scales.reset();
  score_deployed(first, config, result);
  return result;
}

}  // namespace trainhost
