#include "train/announcements.hpp"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include "run/files.hpp"
#include "run/records.hpp"
#include "text/text.hpp"
#include "text/text_file.hpp"
#include "train/progress.hpp"

namespace trainhost {
namespace {

std::string describe_test(const Json& json) {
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
  Scores scores;
  for (const auto& [metric, value] : json.items()) scores.add(metric, number_in(value));
  return describe_scores(scores, shown);
}

}  // namespace

void log_inputs(const Job& job) {
  const Dataset& dataset = job.dataset;
  const sdk::Program& program = job.model.program;
  if (job.ranks.are_several()) {
    spdlog::info("ranks    {}, of which {} on this machine; {} adds up their gradients",
                 job.ranks.seat().count, job.ranks.neighbours().size(),
                 job.device.reduces() ? "the plugin" : "MPI");
  }
  spdlog::info("data     {}: {}, samples of {}",
               job.config.synthetic ? "generated signals" : job.config.input_data_path.string(),
               dataset.describe_answers(), sdk::describe(dataset.sample_shape));
  spdlog::info(
      "split    {} training, {} validation, {} test", format_count(std::ssize(dataset.training)),
      format_count(std::ssize(dataset.validation)), format_count(std::ssize(dataset.test)));
  int64_t frozen = 0;
  for (const sdk::Variable& variable : program.variables) {
    if (variable.is_parameter && !job.model.learns(variable))
      frozen += sdk::element_count(variable.shape);
  }
  spdlog::info("model    {}: {} layers, {} parameters{}", job.model_name, program.nodes.size(),
               format_count(program.parameter_count()),
               frozen > 0 ? fmt::format(", {} of them frozen", format_count(frozen)) : "");
  for (const std::string& line : layer_table(program)) spdlog::info("         {}", line);
}

void log_test(const Json& test, int64_t epoch) {
  spdlog::info("test of epoch {}: {}  ({} samples)", epoch, describe_test(test),
               format_count(test.at("samples")));
  if (test.contains("baseline"))
    spdlog::info("repeating the last value: {}", describe_test(test.at("baseline")));
}

void log_quantization(const Json& in_float, const Json& quantization) {
  if (!field(quantization, "/float_layers").empty()) {
    spdlog::info("these layers stay in floating point: {}",
                 fmt::join(quantization.at("float_layers").get<std::vector<std::string>>(), ", "));
  }
  if (in_float.is_null()) return;
  const std::string split = quantization.at("test").is_null() ? "validation" : "test";
  spdlog::info("{}, float:     {}", split, describe_test(in_float));
  spdlog::info("{}, quantized: {}", split, describe_test(quantization.at(split)));
}

bool log_if_finished(const RunFolder& folder, const Config& config) {
  const Json summary = read_json_file(folder.summary());
  if (!is_finished(summary)) return false;
  const std::string reason = text_in(field(summary, "/stop_reason"));
  spdlog::info("{} is finished: it {} after {} epochs{}", folder.path.string(),
               summary.at("status") == "completed" ? "completed" : "stopped early",
               text_in(field(summary, "/epochs")), reason.empty() ? "" : ": " + reason);
  if (field(summary, "/test").is_object()) log_test(summary.at("test"), summary.at("best_epoch"));
  if (field(summary, "/quantization/test").is_object())
    log_quantization(summary.at("test"), summary.at("quantization"));
  spdlog::info("its best weights are {}", folder.best_weights().string());
  if (!is_present(folder.config())) return true;
  const ConfigValues before =
      config_values(read_text_file(folder.config()), folder.config().string());
  for (const KeyChange& change :
       changed_keys(before, config_values(config.resolved, config.file.string()))) {
    if (change.after == "auto" || change.key.starts_with("train_logging.")) continue;
    spdlog::warn(
        "{} was {}, and {} has no effect on a finished run; to train on, start a new run with "
        "training.init_from",
        change.key, change.before, change.after);
  }
  return true;
}

}  // namespace trainhost
