#include "session/announcements.hpp"

#include <fmt/ranges.h>

#include <set>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "base/url.hpp"
#include "config/keys.hpp"
#include "data/corpus.hpp"
#include "data/tasks/scores.hpp"
#include "data/tasks/verdict.hpp"
#include "session/members/member.hpp"
#include "store/migration.hpp"
#include "store/records.hpp"

namespace trainhost {

std::string describe_test(const Json& json) {
  static const std::vector<std::string> shown{"accuracy",
                                              "f1",
                                              "micro_f1",
                                              "exact_match",
                                              "average_precision",
                                              "false_alarm_rate",
                                              "auroc",
                                              "threshold",
                                              "mse",
                                              "mae",
                                              "rmse",
                                              "r2",
                                              "mase",
                                              "mse_normalized",
                                              "mae_normalized",
                                              "nll",
                                              "crps",
                                              "coverage",
                                              "interval_width",
                                              "loss"};
  Scores scores;
  for (const auto& [metric, value] : json.items()) scores.add(metric, number_in(value));
  return describe_scores(scores, shown);
}

namespace {

// Leaves out the choices that only say that nothing special is done.
void log_choices(const Config& config) {
  constexpr size_t kWidth = 90;
  static const std::set<std::string> plain{"resampling filtered",
                                           "duplicates drop",
                                           "unequal_lengths error",
                                           "sampling_rate 1",
                                           "scale 1",
                                           "log_threshold 1.0e-100",
                                           "perturbation 0",
                                           "label_smoothing 0",
                                           "batch_statistics measured",
                                           "validate_every_epochs 1",
                                           "lambda_reg 0",
                                           "reading inferred",
                                           "channels_last false",
                                           "missing fill",
                                           "season 1",
                                           "class_weights none",
                                           "augment_config none",
                                           "augment_copies 1"};
  std::vector<std::string> lines;
  for (const Key& key : config_keys()) {
    if (!config.choices.contains(key.name)) continue;
    const std::string leaf = key.leaf();
    const std::string item = leaf + " " + config.choices.at(key.name);
    if (plain.contains(item) || leaf == "stride_size" || leaf == "log_every_epochs" ||
        (leaf == "early_stopping_patience" && !config.early_stopping) ||
        (leaf == "split_factor" && !config.split_rows.empty()) ||
        (leaf == "target_at" && (!config.task.regresses() || !is_framed(config))) ||
        (leaf == "auto_quantization" && config.quantization == 0))
      continue;
    if (!lines.empty()) lines.back() += ",";
    if (lines.empty() || lines.back().size() + item.size() >= kWidth) lines.emplace_back();
    lines.back() += " " + item;
  }
  const char* lead = "chosen";
  for (const std::string& line : lines) logger().info("{:<8}{}", std::exchange(lead, ""), line);
}

void log_members(const Setting& members, const sdk::Program& program) {
  logger().info("model    an ensemble of {} parameters", format_count(program.parameter_count()));
  for (const Member& member : read_members(members))
    logger().info("         {:<6.3g}{}{}", member.weight, describe_member(member.keys),
                  member.is_bagged ? ", in each fold" : "");
}

}  // namespace

void log_inputs(const Setup& setup) {
  const Dataset& dataset = setup.dataset;
  const sdk::Program& program = setup.model.program;
  if (setup.ranks.are_several()) {
    logger().info("ranks    {}, of which {} on this machine; {} adds up their gradients",
                  setup.ranks.rank().count, setup.ranks.neighbours().size(),
                  setup.device.reduces() ? "the plugin" : "MPI");
  }
  logger().info("data     {}: {}, samples of {}",
                setup.config.synthetic ? "generated signals"
                                       : without_secrets(setup.config.input_data_path.string()),
                dataset.describe_answers(), sdk::describe(dataset.sample_shape));
  const char* lead = "columns";
  for (const std::string& line : describe_reading(dataset.roles, dataset.survey))
    logger().info("{:<9}{}", std::exchange(lead, ""), line);
  logger().info(
      "split    {} training, {} validation, {} test{}", format_count(std::ssize(dataset.training)),
      format_count(std::ssize(dataset.validation)), format_count(std::ssize(dataset.test)),
      dataset.split_by == "stratified" ? "" : ", by " + dataset.split_by);
  if (is_framed(setup.config))
    logger().info("frames   {} rows, with a hop of {}", dataset.frame_size, dataset.hop);
  int64_t frozen = 0;
  for (const sdk::Variable& variable : program.variables) {
    if (variable.is_parameter && !setup.model.learns(variable))
      frozen += sdk::element_count(variable.shape);
  }
  if (const std::optional<Setting>& members = setup.config.members)
    return log_members(*members, program);
  const std::vector<std::string> table = layer_table(program);
  logger().info("model    {}: {} layers, {} parameters{}", setup.model_name, table.size() - 1,
                format_count(program.parameter_count()),
                frozen > 0 ? fmt::format(", {} of them frozen", format_count(frozen)) : "");
  for (const std::string& note : setup.fitting_notes) logger().info("         {}", note);
  for (const std::string& line : table) logger().info("         {}", line);
}

void log_recipe(const Setup& setup, int64_t updates_in_epoch) {
  const Config& config = setup.config;
  if (setup.trained || (config.wants_folds && config.training_epochs == 0)) return;
  log_choices(config);
  const bool is_too_small = config.choices.contains("training.keep_weights") &&
                            config.keep_weights == "last" &&
                            !setup.validation.held_out.validation.empty();
  logger().info("train    {} updates{}", format_count(config.total_updates(updates_in_epoch)),
                is_too_small ? "; the validation split is too small to judge by, so the last "
                               "weights are kept"
                             : "");
}

void log_scores(const std::string& lead, const Task& task, const Json& scores) {
  logger().info("{}: {}  ({} samples)", lead, describe_test(scores),
                format_count(scores.at("samples")));
  if (scores.contains("baseline")) {
    logger().info("baseline, {}: {}", describe_baseline(task, scores),
                  describe_test(baseline_in(scores)));
  }
  if (const std::string verdict = verdict_on(task, scores); !verdict.empty())
    logger().warn("{}", verdict);
}

void log_backend(const Summary& summary) {
  logger().info("backend  {} ({}): {}, {}", summary.backend, summary.device,
                summary.compile_backend, summary.precision);
}

namespace {

// A quantized model's scores follow the float one's.
void log_headline(const Json& summary) {
  const Json& float_layers = field(summary, "/quantization/float_layers");
  if (!float_layers.empty()) {
    logger().info("these layers stay in floating point: {}",
                  fmt::join(float_layers.get<std::vector<std::string>>(), ", "));
  }
  const std::string path = headline_path(summary);
  if (path.empty()) return;
  const std::string split = text_in(headline_of(summary).at("split"));
  const Json& epoch = summary.at("best_epoch");
  std::string lead = epoch == 0 ? split : fmt::format("{} of epoch {}", split, text_in(epoch));
  if (path.starts_with("/quantization")) {
    logger().info("{}, float:     {}", split, describe_test(summary.at(split)));
    lead = split + ", quantized";
  }
  log_scores(lead, task_of(text_in(summary.at("task"))), field(summary, path));
}

}  // namespace

void log_outcome(const RunFolder& folder, const Json& summary, const TrainingState& state) {
  if (summary.at("status") != "interrupted") return log_headline(summary);
  logger().warn("interrupted {}; go on with: trainhost --resume {}",
                state.status == Status::running
                    ? fmt::format("in epoch {}, after step {}", state.epochs + 1, state.global_step)
                    : "in the quantization stage",
                shell_word(folder.path.string()));
}

bool log_if_finished(const RunFolder& folder, Config config) {
  const Json summary = read_json_file(folder.summary());
  if (!is_finished(summary)) return false;
  const std::string reason = text_in(field(summary, "/stop_reason"));
  logger().info("{} is finished: it {} after {} epochs{}", folder.path.string(),
                summary.at("status") == "completed" ? "completed" : "stopped early",
                text_in(field(summary, "/epochs")), reason.empty() ? "" : ": " + reason);
  log_headline(summary);
  logger().info("its best weights are {}", folder.best_weights().string());
  if (!is_present(folder.config())) return true;
  const ConfigValues before =
      migrated(config_values(read_text_file(folder.config()), folder.config().string()),
               summary.at("format_version"));
  config.adopt(before);
  for (const KeyChange& change :
       changed_keys(before, config_values(config.resolved, config.file.string()))) {
    if (change.after == "auto" || change.key.starts_with("train_logging.")) continue;
    logger().warn(
        "{} was {}, and {} has no effect on a finished run; to train on, start a new run with "
        "training.init_from",
        change.key, without_secrets(change.before), without_secrets(change.after));
  }
  return true;
}

}  // namespace trainhost
