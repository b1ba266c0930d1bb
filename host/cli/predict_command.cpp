#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <iterator>

#include "cli/commands.hpp"
#include "failure.hpp"
#include "run/files.hpp"
#include "run/inference.hpp"
#include "run/log.hpp"
#include "run/stored_run.hpp"
#include "text/text.hpp"

namespace trainhost {
namespace {

// The answers that are held at once, however many samples there are.
constexpr int64_t kAnswersAtOnce = 1 << 18;

using WriteText = std::function<void(std::string_view)>;

// A spreadsheet would run a cell that starts like a formula.
std::string csv_cell(std::string text) {
  if (text.find_first_of("=+-@\t\r") == 0 && !parse_real(text)) text.insert(0, "'");
  if (text.find_first_of("\",\r\n") == std::string::npos) return text;
  replace_all(text, "\"", "\"\"");
  return "\"" + text + "\"";
}

std::string csv_header(const Dataset& dataset, const Predictions& predictions) {
  const bool has_label = dataset.task == Task::classification;
  std::string text = has_label ? "file,row,label" : "file,row";
  for (const std::string& column : predictions.columns)
    text += "," + csv_cell(has_label ? "p(" + column + ")" : column);
  return text + "\n";
}

[[noreturn]] void reject_nonfinite(const Dataset& dataset, size_t sample) {
  std::vector<float> input(sdk::element_count(dataset.sample_shape));
  int64_t label = 0;
  dataset.gather({&dataset.test[sample], 1}, input.data(), &label);
  const auto largest = std::ranges::max_element(input, {}, [](float x) { return std::abs(x); });
  const size_t channel = (largest - input.begin()) / (input.size() / dataset.channels);
  const Origin& origin = dataset.origins[sample];
  reject(
      "{}: the sample from row {} gives NaN or infinite answers; its inputs reach {:g}, so check "
      "it for values far outside the training data's",
      dataset.sources[origin.source].name, origin.row,
      dataset.input_scaling.restored(*largest, channel));
}

// `first` is the place of the predictions' first sample in the test split.
void write_rows(const Dataset& dataset, size_t first, const Predictions& predictions,
                const WriteText& write) {
  const size_t width = predictions.columns.size();
  std::string text;
  for (size_t i = 0; i < predictions.values.size() / width; ++i) {
    const std::span<const double> row = std::span(predictions.values).subspan(i * width, width);
    const auto is_float = [](double value) { return std::abs(value) < 3.4e38; };
    if (!std::ranges::all_of(row, is_float)) reject_nonfinite(dataset, first + i);
    const Origin& origin = dataset.origins[first + i];
    text += fmt::format("{},{}", csv_cell(dataset.sources[origin.source].name), origin.row);
    if (dataset.task == Task::classification)
      text += "," + csv_cell(predictions.columns[std::ranges::max_element(row) - row.begin()]);
    for (const double value : row)
      fmt::format_to(std::back_inserter(text), ",{}", static_cast<float>(value));
    text += '\n';
    if (text.size() > 65536) write(std::exchange(text, ""));
  }
  write(text);
}

void write_predictions(const Arguments& arguments, const StoredRun& run, const Dataset& dataset,
                       const WriteText& write) {
  Inference inference(run.network, run.config, arguments.backend, arguments.plugin_folders);
  // A row's anomaly score depends on the frames after it, and is one number.
  const size_t at_once = run.config.anomaly_unit == "row"
                             ? dataset.test.size()
                             : std::max<int64_t>(64, kAnswersAtOnce / dataset.answers);
  for (size_t first = 0; first < dataset.test.size(); first += at_once) {
    const std::unique_ptr<Scorer> scorer = make_scorer(run.config, dataset, run.model.calibration);
    const size_t count = std::min(at_once, dataset.test.size() - first);
    inference.score(dataset, std::span(dataset.test).subspan(first, count), *scorer);
    const Predictions predictions = scorer->predictions();
    if (first == 0) write(csv_header(dataset, predictions));
    write_rows(dataset, first, predictions, write);
  }
}

}  // namespace

int predict_command(const Arguments& arguments) {
  const std::string& output = arguments.output;
  if (output.empty() || is_stream(output)) set_verbosity("quiet");  // stdout may be the table's
  if (!output.empty() && is_present(output) && !is_stream(output) && !arguments.overwrite)
    reject("{}: exists already; choose another --output, or add --overwrite", output);
  StoredRun run(arguments.file, arguments.wants_float, arguments.overrides);
  const Dataset dataset = run.load(arguments.data, false);
  run.announce();
  if (output.empty()) {
    write_predictions(arguments, run, dataset, [](std::string_view text) {
      if (std::fwrite(text.data(), 1, text.size(), stdout) < text.size() ||
          std::fflush(stdout) != 0)
        fail(ExitCode::unexpected, "the predictions cannot be written; free some space");
    });
    return 0;
  }
  Replacement replacement(output, Links::followed);
  write_predictions(arguments, run, dataset,
                    [&](std::string_view text) { replacement.file().append(text); });
  replacement.commit(Durability::synced);
  spdlog::info("wrote {} predictions to {}", format_count(std::ssize(dataset.test)), output);
  return 0;
}

}  // namespace trainhost
