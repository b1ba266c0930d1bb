#include "train/recipe.hpp"

#include <algorithm>
#include <cmath>

#include "base/log.hpp"
#include "base/text.hpp"
#include "config/yaml.hpp"
#include "data/choices.hpp"
#include "data/features/frame_chain.hpp"
#include "model/layer_costs.hpp"
#include "train/class_weights.hpp"

namespace trainhost {
namespace {

constexpr double kUsualUpdates = 2000;
constexpr double kUsualPasses = 30;
constexpr double kUsualFlops = 2e12;
constexpr double kLeastUpdates = 300;
constexpr double kLeastPasses = 3;
constexpr int64_t kLbfgsUpdates = 100;
constexpr int64_t kManySamples = 5000;
constexpr int64_t kManyParameters = 200'000;

int64_t divided_up(int64_t count, int64_t part) {
  return (count + part - 1) / part;
}

class RecipeChooser {
 public:
  RecipeChooser(TrainingSettings& config, const RecipeFacts& facts)
      : config_(config), facts_(facts), is_long_(is_open("training_epochs")) {}

  void choose_all() {
    choose("batch_statistics", "measured");
    choose_batch();
    choose_length();
    choose_solver();
    choose_regularisers();
    const bool may_weigh =
        config_.sampler == "shuffle" && !config_.is_lbfgs() && config_.dialect.weighs_rare_classes;
    choose("class_weights", facts_.has_rare_class && may_weigh ? "rare" : "none");
    choose_stopping();
    choose("auto_quantization", config_.dialect.bit_search);
  }

 private:
  bool is_open(const std::string& leaf) const { return config_.is_open("training." + leaf); }
  bool is_given(const std::string& leaf) const {
    return config_.places.contains("training." + leaf) && !is_open(leaf);
  }
  void choose(const std::string& leaf, const std::string& value) {
    config_.choose("training." + leaf, value);
  }
  void choose_count(const std::string& leaf, int64_t value) { choose(leaf, std::to_string(value)); }

  int64_t updates_in_epoch() const {
    if (config_.is_lbfgs()) return 1;
    const int64_t batch = config_.batch_size.value_or(facts_.training_samples);
    return divided_up(divided_up(facts_.training_samples, batch),
                      config_.gradient_accumulation_steps);
  }

  void choose_batch() {
    const int64_t samples = facts_.training_samples;
    int64_t size = 16;
    while (size < 64 && samples > 32 * size) size *= 2;
    choose_count("batch_size",
                 std::max<int64_t>(2, divided_up(samples, divided_up(samples, size))));
  }

  void choose_length() {
    if (config_.is_lbfgs()) return choose_count("training_epochs", kLbfgsUpdates);
    const auto samples = static_cast<double>(facts_.training_samples);
    const auto updates = static_cast<double>(updates_in_epoch());
    const double passes = static_cast<double>(facts_.distinct_training) / samples;
    const double wanted = std::max(kUsualUpdates / updates, kUsualPasses * passes);
    const double least = std::max(kLeastUpdates / updates, kLeastPasses * passes);
    const double affordable = kUsualFlops / (samples * std::max(facts_.flops, 1.0));
    const double epochs = std::max(least, std::min(wanted, affordable));
    choose_count("training_epochs", static_cast<int64_t>(std::ceil(epochs)));
  }

  void choose_solver() {
    // Adam does not take such a rate, or a momentum.
    const bool suits_sgd =
        is_given("momentum") || (is_given("learning_rate") && config_.learning_rate > 0.02);
    choose("optimizer", suits_sgd ? "sgd" : "adamw");
    const bool suits_cosine =
        is_given("learning_rate") || is_given("warmup_epochs") || is_given("lr_min");
    choose("lr_scheduler", config_.is_lbfgs() ? "none" : suits_cosine ? "cosine" : "one_cycle");
    choose("learning_rate", yaml_real(usual_rate()));
    choose("weight_decay", config_.optimizer == "adamw" ? "0.1" : "0.0001");
  }

  double usual_rate() const {
    const std::string& optimizer = config_.optimizer;
    if (config_.is_lbfgs()) return 1;
    if (config_.is_ridge()) return 1e-4;  // for any epochs that follow it
    const double rate = optimizer.starts_with("adam")      ? 0.01
                        : optimizer.starts_with("rmsprop") ? 0.001
                                                           : 0.02;
    // Adam moves every weight by about the rate, which wide layers and trained ones do not bear.
    return !facts_.is_trained && facts_.parameters < kManyParameters ? rate : rate / 10;
  }

  // They slow learning down, so a config that sets its own length does not get them.
  void choose_regularisers() {
    const bool has_few = is_long_ && !config_.is_lbfgs() && facts_.distinct_training < kManySamples;
    const bool perturbs = has_few && config_.task.classifies() && facts_.is_raw_series;
    choose("label_smoothing", perturbs ? "0.1" : "0");
    choose("perturbation", perturbs ? "1" : "0");
    // This also clears the weights of a column that never varied, which nothing else moves.
    const double penalty = 0.03 / static_cast<double>(facts_.training_samples);
    choose("lambda_reg", has_few && facts_.is_table ? fmt::format("{:.1g}", penalty) : "0");
  }

  void choose_stopping() {
    const bool is_asked_for =
        config_.early_stopping || is_given("early_stopping_patience") ||
        is_given("early_stopping_min_delta") ||
        (lowercase(config_.monitor) != "auto" && config_.dialect.monitor_asks_for_stopping);
    const bool can_judge = facts_.distinct_validation >= kEnoughToJudge;
    choose("keep_weights", can_judge || is_asked_for ? "best" : "last");
    choose("early_stopping", config_.keep_weights == "best" ? "true" : "false");

    const int64_t epochs = std::max<int64_t>(config_.training_epochs, 1);
    const bool counts_epochs = !is_long_ || config_.validate_every_steps > 0 ||
                               is_given("early_stopping_patience") ||
                               config_.lr_scheduler.ends_with("plateau");
    choose_count("validate_every_epochs", counts_epochs ? 1 : divided_up(epochs, 40));
    const int64_t period = config_.validate_every_epochs;
    config_.choose("train_logging.log_every_epochs",
                   std::to_string(is_long_ ? period * divided_up(epochs, 20 * period) : 1));
    // Most of the gain comes as the rate falls, so a pause of half the run is no end yet.
    const int64_t updates_between = config_.validate_every_steps > 0 ? config_.validate_every_steps
                                                                     : period * updates_in_epoch();
    const int64_t pause = std::max<int64_t>(200, config_.total_updates(updates_in_epoch()) / 2);
    choose_count("early_stopping_patience",
                 std::clamp<int64_t>(divided_up(pause, updates_between), 5, 1'000'000));
  }

  TrainingSettings& config_;
  const RecipeFacts& facts_;
  bool is_long_;  // its length is chosen here, and not by the config
};

}  // namespace

RecipeFacts recipe_facts(const TrainingSettings& config, const InferenceSettings& inference,
                         const Dataset& dataset, const Model& model) {
  const auto distinct = [&](const std::vector<Window>& windows) {
    // Each forecast has new targets, however much its frame overlaps.
    const int64_t rows = config.task.forecasts() ? inference.forecast_horizon : dataset.frame_size;
    return std::ssize(windows) * std::min(dataset.hop, rows) / rows;
  };
  int64_t validation = distinct(dataset.validation) / (inference.conformal ? 2 : 1);
  // Held-out frames of labelled steps lie side by side.
  if (config.task.labels_steps()) validation = std::ssize(dataset.validation);
  if (config.validation_samples > 0) validation = std::min(validation, config.validation_samples);
  return {.training_samples = std::ssize(dataset.training),
          .distinct_training = distinct(dataset.training),
          .distinct_validation = validation,
          .is_table = dataset.sample_shape.size() == 1,
          .is_raw_series = dataset.input_kind == "series" && !has_frame_transforms(inference),
          .parameters = model.program.parameter_count(),
          .flops = training_flops(model),
          .has_rare_class = has_rare_class(dataset),
          .is_trained = !config.init_from.empty()};
}

void choose_recipe(TrainingSettings& config, const RecipeFacts& facts) {
  RecipeChooser(config, facts).choose_all();
}

void take_back_advanced_choices(TrainingSettings& config) {
  const auto take_back = [&](const std::string& leaf, const std::string& value) {
    const auto chosen = config.choices.find("training." + leaf);
    if (chosen == config.choices.end()) return;
    chosen->second = value;
    config.set(chosen->first, value);
  };
  if (config.optimizer == "adamw") take_back("optimizer", "adam");
  if (config.optimizer == "adam") take_back("weight_decay", "0.0001");
  take_back("label_smoothing", "0");
  take_back("lambda_reg", "0");
}

}  // namespace trainhost
