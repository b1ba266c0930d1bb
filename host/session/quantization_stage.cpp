#include "session/quantization_stage.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "base/digest.hpp"
#include "base/failure.hpp"
#include "base/log.hpp"
#include "model/fixed_values.hpp"
#include "model/grids.hpp"
#include "model/quantization_steps.hpp"
#include "outputs/export/target_review.hpp"
#include "session/run_length.hpp"
#include "train/bit_search.hpp"
#include "train/ranges.hpp"

namespace trainhost {
namespace {

constexpr size_t kMostSearchSamples = 4096;

std::vector<Window> search_windows(const Dataset& dataset, const HeldOut& held_out) {
  const std::vector<Window>& all =
      held_out.validation.empty() ? dataset.training : held_out.validation;
  std::vector<Window> windows(std::min(all.size(), kMostSearchSamples));
  for (size_t i = 0; i < windows.size(); ++i) windows[i] = all[i * all.size() / windows.size()];
  return windows;
}

// The best float network with plain weights. Its variables name `groups`, which start as the first
// stage's, since the config's patterns may be of variables that are folded away.
Network plain_network(const Stage& first, std::vector<ParameterGroup>& groups) {
  Network network{first.model.program, first.state.best_weights};
  for (sdk::Variable& variable : network.program.variables)
    variable.is_frozen = variable.is_parameter && !first.model.learns(variable);
  network = with_plain_weights(std::move(network));
  groups = first.model.groups;
  for (sdk::Variable& variable : network.program.variables) {
    if (!std::exchange(variable.is_frozen, false) || groups[variable.group].frozen) continue;
    groups.resize(first.model.groups.size() + 1, {1, true, false});
    variable.group = static_cast<int32_t>(groups.size() - 1);
  }
  network.program.group_count = static_cast<int32_t>(groups.size());
  return network;
}

Scheme choose_scheme(Stage& first, const Network& network) {
  const Setup& setup = first.setup;
  Scheme scheme = uniform_scheme(network.program, setup.config, setup.config.weight_bits);
  scheme.momentum = range_momentum(first.plan.batches);
  if (!searches_bits(setup.config)) return scheme;
  // Only rank 0 has reviewed the target.
  const bool is_too_large =
      setup.ranks.any(field(first.summary.target, "/needs_narrower_weights") == true);
  if (!is_too_large && !setup.config.auto_quantization) return scheme;
  const auto fits = [&](const Scheme& candidate) {
    return !is_too_large || setup.ranks.any(setup.ranks.is_first() &&
                                            fits_target({first.config, first.config, setup.dataset},
                                                        network, candidate));
  };
  const std::vector<Window> windows = search_windows(setup.dataset, first.validation.held_out);
  BatchBuffer buffer(setup.dataset, first.plan.options.max_samples);
  first.executable.release();
  Executable executable = setup.device.compile(
      network.program, setup.stage_options(first.plan.options, first.summary.compile_backend));
  return search_bits(network, scheme, setup.config, fits, [&](const Weights& weights) {
    executable.write_weights(weights);
    const std::unique_ptr<Scorer> scorer = make_scorer(setup.config, setup.dataset);
    evaluate(executable, buffer, windows, *scorer, setup.ranks);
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
  config.training_epochs = quantization_epochs(config);
  if (config.is_lbfgs()) config.optimizer = "adam";
  config.lr_scheduler = "cosine";
  config.warmup_epochs = config.max_steps = config.validate_every_steps = config.quantization = 0;
  config.lr_min = config.ema_decay = 0;
  config.validate_every_epochs = 1;
  config.early_stopping = config.report = false;
  config.log_every_epochs = std::min(config.log_every_epochs, 1 + (config.training_epochs / 10));
  config.stop_when.clear();
  config.freeze.clear();  // plain_network has the groups
  config.lr_scales.reset();
  return config;
}

std::optional<Checkpoint> usable_checkpoint(const RunFolder& folder, const Variant& variant,
                                            const Dataset& dataset, const RunIdentity& identity) {
  try {
    std::optional<Checkpoint> checkpoint = Checkpoint::find(folder);
    if (checkpoint) checkpoint->check(variant.config, dataset, variant.model.program, identity);
    if (checkpoint) return checkpoint;
  } catch (const Failure& failure) {
    logger().warn(
        "the quantization stage starts again, since its checkpoint is damaged or is of other "
        "weights, widths or another method");
    logger().debug("{}", failure.what());
  }
  std::error_code error;  // the first write reports that
  for (const std::filesystem::path& file : folder.files()) std::filesystem::remove(file, error);
  std::filesystem::create_directory(folder.path, error);
  return std::nullopt;
}

// Leaves the best weights in `network`, and returns the stage's own summary; null if it is
// interrupted.
Json train_rounded(const Stage& first, Config config, const RunFolder& folder,
                   const ProgressCallback& on_progress, const std::vector<ParameterGroup>& groups,
                   Network& network) {
  const Setup& setup = first.setup;
  config.test_enabled = false;
  const bool trains = config.quantization_method == "QAT";
  const int64_t epochs = config.training_epochs;
  const auto update_steps = [&](Executable& executable, int64_t epoch) {
    executable.read_weights(network.weights);
    update_weight_steps(network);
    if (!trains || epoch <= epochs / 2) update_activation_steps(network);
    executable.write_weights(network.weights);
  };
  // A model that is only quantized has the statistics of its own training, of which the data here
  // may be a small or one-sided sample.
  const int64_t measuring_epochs = first.config.training_epochs == 0 ? 0 : epochs;
  Variant variant(setup, config, network.program,
                  {trains ? (epochs / 2) - 1 : measuring_epochs, update_steps});
  variant.model.groups = groups;
  variant.model.program.variables = network.program.variables;
  variant.model.program.group_count = network.program.group_count;
  for (ParameterGroup& group : variant.model.groups) group.frozen = group.frozen || !trains;
  Plan plan{setup.stage_options(first.plan.options, first.summary.compile_backend),
            first.plan.batches};
  if (first.config.is_lbfgs())
    plan.batches = plan_batches(std::ssize(setup.dataset.training), plan.batches.front().samples, 1,
                                needs_two_samples(network.program), setup.ranks.rank());
  RunIdentity identity(setup.dataset, plan.batches);
  Digest start;
  start.add(config.quantization_method);
  for (const std::vector<float>& values : network.weights) start.add_array(std::span(values));
  identity.data_digest += start.hex();

  std::optional<Checkpoint> checkpoint = Checkpoint::share(
      setup.ranks.is_first() ? usable_checkpoint(folder, variant, setup.dataset, identity)
                             : std::nullopt,
      folder, setup.ranks);
  const bool resumes = checkpoint.has_value();
  Timeline timeline(false);
  Stage stage(setup, plan, resumes ? StartingPoint(std::move(*checkpoint)) : network.weights,
              timeline, &variant);
  const Summary& summary = stage.summary;
  if (summary.compile_backend != first.summary.compile_backend ||
      summary.precision != first.summary.precision) {
    logger().info("         {} in {} is skipped for this stage, which runs in {} and fp32",
                  first.summary.compile_backend, first.summary.precision, summary.compile_backend);
  }
  if (!resumes)
    calibrate_ranges(stage.config, setup.dataset, stage.replica(), plan.batches, network);
  stage.run(folder, identity, on_progress);
  if (summary.status == Status::interrupted) return nullptr;
  network.weights = stage.state.best_weights;
  return stage.describe();
}

// The scores are of the folded network, so they are the device's.
void score_deployed(const Stage& first, const Config& config, Quantized& result) {
  const Variant variant(first.setup, config, result.network.program);
  const Plan plan{first.setup.stage_options(
                      first.plan.options, result.summary.at("compile_backend").get<std::string>()),
                  first.plan.batches};
  Timeline timeline(false);
  Stage stage(first.setup, plan, result.network.weights, timeline, &variant);
  Trainer& trainer = stage.trainer;
  const TrainingState& state = stage.state;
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
    const std::string_view metric = config.task.tolerated_metric;
    logger().warn(
        "quantization takes the validation {} from {} to {}, beyond its tolerance; try more bits "
        "or "
        "quantization_epochs, or dataset.normalize",
        metric, format_metric(metric, (*in_float)[metric]),
        format_metric(metric, (*validation)[metric]));
  }
}

}  // namespace

std::optional<Quantized> run_quantization_stage(Stage& first, const RunFolder& folder,
                                                const ProgressCallback& on_progress) {
  std::vector<ParameterGroup> groups;
  Network network = plain_network(first, groups);
  const Scheme scheme = choose_scheme(first, network);
  first.executable.release();
  Config config = stage_config(first.config, scheme);
  Json widths = Json::object();
  for (const sdk::Node& node : network.program.nodes) {
    if (is_product(node)) widths[node.name] = scheme.weight_bits.at(node.name);
  }
  const double average = average_bits(network.program, scheme);
  logger().info("quantize {} for {} epochs, with weights of {:.3g} bits on average: {}",
                config.quantization_method, config.training_epochs, average, json_text(widths));
  network = with_fake_quantization(network, scheme);
  const Json trained = train_rounded(first, config, folder, on_progress, groups, network);
  if (trained.is_null()) return std::nullopt;

  Quantized result{for_deployment(network),
                   trained.at("best_epoch"),
                   {},
                   {{"method", config.quantization_method},
                    {"weight_bits", widths},
                    {"average_bits", average},
                    {"activation_bits", config.activation_bits}}};
  result.summary["float_layers"] = float_layers(result.network.program);
  for (const char* key : {"compile_backend", "epochs", "best_epoch", "train_seconds"})
    result.summary[key] = trained.at(key);
  score_deployed(first, config, result);
  return result;
}

}  // namespace trainhost
