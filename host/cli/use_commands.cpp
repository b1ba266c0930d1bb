// predict and evaluate.
#include <spdlog/spdlog.h>

#include <algorithm>

#include "cli/commands.hpp"
#include "failure.hpp"
#include "quantize/rewrite.hpp"
#include "run/files.hpp"
#include "run/format_version.hpp"
#include "run/inference.hpp"
#include "run/log.hpp"
#include "run/records.hpp"
#include "run/stored_run.hpp"
#include "text/text.hpp"
#include "train/announcements.hpp"

namespace trainhost {
namespace {

// A spreadsheet would run a cell that starts like a formula.
std::string csv_cell(std::string text) {
  if (text.find_first_of("=+-@\t\r") == 0 && !parse_real(text)) text.insert(0, "'");
  if (text.find_first_of("\",\r\n") == std::string::npos) return text;
  replace_all(text, "\"", "\"\"");
  return "\"" + text + "\"";
}

void write_csv(const Dataset& dataset, const Predictions& predictions,
               const std::function<void(std::string_view)>& write) {
  const bool has_label = dataset.task == Task::classification;
  std::string text = has_label ? "file,row,label" : "file,row";
  for (const std::string& column : predictions.columns)
    text += "," + csv_cell(has_label ? "p(" + column + ")" : column);
  const size_t width = predictions.columns.size();
  for (size_t i = 0; i < dataset.origins.size(); ++i) {
    const std::span<const double> row = std::span(predictions.values).subspan(i * width, width);
    text += fmt::format("\n{},{}", csv_cell(dataset.sources[dataset.origins[i].source].name),
                        dataset.origins[i].row);
    if (has_label)
      text += "," + csv_cell(predictions.columns[std::ranges::max_element(row) - row.begin()]);
    for (const double value : row) text += fmt::format(",{}", static_cast<float>(value));
    if (text.size() > 65536) write(std::exchange(text, ""));
  }
  write(text + "\n");
}

std::unique_ptr<Scorer> run_over(const Arguments& arguments, const StoredRun& run,
                                 const Dataset& dataset) {
  spdlog::info("model    {} ({})", run.model.path.string(),
               is_quantized(run.network.program) ? "quantized" : "float");
  if (needs_calibration(run.config) && run.model.calibration.empty())
    spdlog::warn("{}: has no {} for these keys, so none is applied", run.model.path.string(),
                 run.config.conformal ? "conformal widening" : "threshold");
  std::unique_ptr<Scorer> scorer = make_scorer(run.config, dataset, run.model.calibration);
  Inference(run.network, run.config, arguments.backend, arguments.plugin_folders)
      .score(dataset, *scorer);
  return scorer;
}

}  // namespace

int predict_command(const Arguments& arguments) {
  if (arguments.output.empty()) set_verbosity("quiet");  // stdout is the table's alone
  if (!arguments.output.empty() && is_present(arguments.output) && !arguments.overwrite)
    reject("{}: exists already; choose another --output, or add --overwrite", arguments.output);
  StoredRun run(arguments.file, arguments.wants_float, arguments.overrides);
  const Dataset dataset = run.load(arguments.data, false);
  const Predictions predictions = run_over(arguments, run, dataset)->predictions();
  if (arguments.output.empty()) {
    write_csv(dataset, predictions, [](std::string_view text) { fmt::print("{}", text); });
    if (std::fflush(stdout) != 0)
      fail(ExitCode::unexpected, "the predictions cannot be written; free some space");
    return 0;
  }
  Replacement replacement(arguments.output);
  write_csv(dataset, predictions, [&](std::string_view text) { replacement.file().append(text); });
  replacement.commit(Durability::synced);
  spdlog::info("wrote {} predictions to {}", format_count(std::ssize(dataset.test)),
               arguments.output);
  return 0;
}

int evaluate_command(const Arguments& arguments) {
  if (arguments.json) set_verbosity("quiet");
  StoredRun run(arguments.file, arguments.wants_float, arguments.overrides);
  const Dataset dataset = run.load(arguments.data, true);
  Json json{{"format_version", kFormatVersion}, {"quantized", is_quantized(run.network.program)}};
  json.update(scores_json(run_over(arguments, run, dataset)->scores(), true));
  if (arguments.json) fmt::print("{}\n", json_text(json, 2));
  log_test(json, run.model.epoch);
  return 0;
}

}  // namespace trainhost
