
#include <cmath>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/format_version.hpp"
#include "base/interrupt.hpp"
#include "base/log.hpp"
#include "commands/commands.hpp"
#include "commands/sweep/trials.hpp"
#include "config/config.hpp"
#include "config/programs.hpp"
#include "data/tasks/scores.hpp"
#include "data/tasks/verdict.hpp"
#include "device/ranks/launch.hpp"
#include "outputs/report/facts.hpp"
#include "outputs/report/pages.hpp"
#include "store/records.hpp"

namespace trainhost {
namespace {

constexpr int64_t kMostFolds = 1000;

RunFolder fold_folder(const RunFolder& folder, int64_t fold) {
  return {folder.path / fmt::format("fold-{}", fold)};
}

// The deviation is the sample's.
Json spread_of(const Json& folds, const std::string& path) {
  std::vector<double> values;
  for (const Json& fold : folds) {
    if (const double value = number_in(field(fold, path)); std::isfinite(value))
      values.push_back(value);
  }
  if (values.empty()) return nullptr;
  const auto count = static_cast<double>(values.size());
  double mean = 0;
  for (const double value : values) mean += value / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {{"mean", mean},
          {"std", std::sqrt(squares / (count - 1))},
          {"min", std::ranges::min(values)},
          {"max", std::ranges::max(values)}};
}

Json fold_json(const RunFolder& fold, const Json& summary) {
  const Json& scores = field(summary, headline_path(summary));
  Json json{{"run", fold.path.filename().string()},
            {"training_samples", field(summary, "/data/training_samples")},
            {"baseline", field(summary, "/headline/baseline")}};
  for (const auto& [name, value] : scores.items()) {
    if (value.is_number()) json["test"][name] = value;
  }
  return json;
}

Json folds_json(int64_t count, const Json& folds, const Json& summary) {
  Json json{{"format_version", kFormatVersion},
            {"folds", count},
            {"status", std::ssize(folds) == count ? "completed" : "running"},
            {"split_by", field(summary, "/data/split_by")},
            {"metric", field(summary, "/headline/metric")},
            {"scores", Json::object()},
            {"baseline", spread_of(folds, "/baseline")},
            {"runs", folds}};
  for (const auto& [name, value] : field(folds, "/0/test").items()) {
    if (name != "samples" && name != "interval_level")
      json["scores"][name] = spread_of(folds, "/test/" + name);
  }
  return json;
}

TextTable spread_table(const Json& json) {
  TextTable table{{"Test score", "mean", "std", "min", "max"}};
  const auto add = [&](const std::string& name, const std::string& metric, const Json& spread) {
    if (spread.is_null()) return;
    std::vector<std::string>& row = table.emplace_back(1, name);
    for (const char* part : {"mean", "std", "min", "max"})
      row.push_back(format_metric(metric, number_in(spread.at(part))));
  };
  for (const auto& [metric, spread] : json.at("scores").items()) add(metric, metric, spread);
  add("baseline " + text_in(json.at("metric")), text_in(json.at("metric")), json.at("baseline"));
  return table;
}

}  // namespace

int run_cross_validation(const Request& request, int64_t count) {
  if (count < 2 || count > kMostFolds) reject("--folds is {}; give 2 to {}", count, kMostFolds);
  if (launched_ranks() > 0)
    reject("cv is one process; start it without mpirun or srun, and set training.num_gpus");
  std::vector<std::string> overrides = request.overrides;
  overrides.push_back(fmt::format("dataset.folds={}", count));
  const Config config = load_config(request.file, overrides);
  set_verbosity(config.verbosity);
  if (config.skip_train) config.reject("testing.skip_train", "cv trains; remove this");
  require_consent(config, request.options.allows_programs);
  RunDestination destination(config.projects_path, config.run_name, config, "cv", request.output,
                             request.if_taken);
  if (destination.resumes() &&
      field(read_json_file(destination.folder().folds()), "/folds") != count)
    reject("{}: holds no cross-validation of {} folds; choose another --output",
           destination.folder().path.string(), count);
  catch_interrupts();
  const RunFolder& folder = destination.claim();
  for (int64_t fold = 1; request.if_taken == IfTaken::overwrite && fold <= kMostFolds; ++fold)
    remove_run(fold_folder(folder, fold));
  log_to_file(folder.log());

  Json folds = Json::array();
  Json json = folds_json(count, folds, nullptr);
  std::vector<RunView> runs;
  TrialRunner runner(request, config.choices);
  const auto take = [&](int64_t fold, const std::string& error) {
    if (!error.empty()) reject("fold {} of {}: {}", fold, count, error);
    const RunFolder run = fold_folder(folder, fold);
    const Json summary = read_json_file(run.summary());
    folds.push_back(fold_json(run, summary));
    json = folds_json(count, folds, summary);
    replace_file(folder.folds(), json_text(json, 2) + "\n");
    const std::string metric = text_in(json.at("metric"));
    logger().info("fold {}/{}  {} {}  ({} test samples)", fold, count, metric,
                  format_metric(metric, number_in(field(summary, "/headline/score"))),
                  text_in(field(folds.back(), "/test/samples")));
    if (constexpr size_t kCompared = 8; runs.size() < kCompared) runs.push_back(read_run(run));
  };
  replace_file(folder.folds(), json_text(json, 2) + "\n");
  for (int64_t fold = 1; fold <= count && pending_interrupt() == 0; ++fold) {
    runner.start(fold_folder(folder, fold),
                 {overrides.back(), fmt::format("dataset.fold={}", fold), "testing.enable=true"},
                 {count - fold + 1, count}, std::bind_front(take, fold));
  }
  runner.finish();
  if (pending_interrupt() != 0) {
    logger().warn("interrupted after {} folds; add --resume to go on", folds.size());
    return 128 + pending_interrupt();
  }
  const std::string way = text_in(json.at("split_by"));
  const std::string title =
      fmt::format("{} folds, {}{}", count, way == "stratified" ? "" : "by ", way);
  if (config.report) {
    replace_file(folder.report(), comparison_page("Cross-validation " + run_name(folder), runs,
                                                  section(title, table_html(spread_table(json)))));
  }
  logger().info("\n{}", title);
  for (const std::string& line : table_lines(spread_table(json))) logger().info("{}", line);
  logger().info("\nsaved to {}", folder.folds().string());
  return 0;
}

}  // namespace trainhost
