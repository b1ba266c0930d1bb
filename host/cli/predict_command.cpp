#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>

#include "cli/commands.hpp"
#include "failure.hpp"
#include "run/files.hpp"
#include "run/inference.hpp"
#include "run/log.hpp"
#include "run/prediction_table.hpp"
#include "run/stored_run.hpp"
#include "text/text.hpp"
#include "text/url.hpp"

namespace trainhost {
namespace {

// The answers that are held at once, however many samples there are.
constexpr int64_t kAnswersAtOnce = 1 << 18;

using WriteText = std::function<void(std::string_view)>;

[[noreturn]] void reject_nonfinite(const Dataset& dataset, const Window& window) {
  std::vector<float> input(sdk::element_count(dataset.sample_shape));
  int64_t label = 0;
  dataset.gather({&window, 1}, input.data(), &label);
  const auto largest = std::ranges::max_element(input, {}, [](float x) { return std::abs(x); });
  const int64_t channel = dataset.input_channels()[largest - input.begin()];
  const Origin& origin = *dataset.provenance.find(window.offset);
  reject(
      "{}: the sample from row {} gives NaN or infinite answers; its inputs reach {:g}, so check "
      "it for values far outside the training data's",
      dataset.sources[origin.source].name, origin.row,
      channel < 0 ? *largest : dataset.input_scaling.restored(*largest, channel));
}

// For --future: the frame at the end of each series.
void keep_last_frames(const Config& config, const std::string& data, Dataset& dataset) {
  const Provenance& provenance = dataset.provenance;
  std::erase_if(dataset.test,
                [&](const Window& window) { return !provenance.find(window.offset)->is_last; });
  const size_t count = dataset.target_names.size();
  for (const Window& window : dataset.test) {
    const Origin& origin = *provenance.find(window.offset);
    const size_t next = (origin.fact + 1) * count;
    if (origin.facts_after == 0 || next >= provenance.truths.size() ||
        std::isnan(provenance.truths[next]))
      continue;
    reject(
        "{}: lacks the future variables of the {} rows after the end{}; add those rows with their "
        "targets empty, or add --set testing.future_data=FILE",
        dataset.sources[origin.source].name, config.forecast_horizon,
        origin.key == 0 ? "" : " of " + quote(provenance.texts[origin.key]));
  }
  if (dataset.test.empty()) {
    reject("{}: no series ends in {} rows without a gap; fill the gap, or raise dataset.max_gap",
           without_secrets(data), dataset.frame_size);
  }
}

void write_predictions(const Arguments& arguments, const StoredRun& run, const Dataset& dataset,
                       const WriteText& write) {
  Inference inference(run.network, run.config, arguments.backend, arguments.plugin_folders);
  const PredictionTable table(run.config, dataset, arguments.wants_future);
  // A row's anomaly score depends on the frames after it, and is one number.
  const size_t at_once = run.config.anomaly_unit == "row"
                             ? dataset.test.size()
                             : std::max<int64_t>(64, kAnswersAtOnce / dataset.answers);
  for (size_t first = 0; first < dataset.test.size(); first += at_once) {
    const std::unique_ptr<Scorer> scorer = make_scorer(run.config, dataset, run.model.calibration);
    const auto windows =
        std::span(dataset.test).subspan(first, std::min(at_once, dataset.test.size() - first));
    inference.score(dataset, windows, *scorer);
    const Predictions predictions = scorer->predictions();
    if (first == 0) write(table.header(predictions));
    const size_t width = predictions.columns.size();
    std::string text;
    for (size_t i = 0; i < windows.size(); ++i) {
      const auto values = std::span(predictions.values).subspan(i * width, width);
      const auto is_float = [](double value) { return std::abs(value) < 3.4e38; };
      if (!std::ranges::all_of(values, is_float)) reject_nonfinite(dataset, windows[i]);
      table.add(windows[i], predictions, values, text);
      if (text.size() > 65536) write(std::exchange(text, ""));
    }
    write(text);
  }
}

}  // namespace

int predict_command(const Arguments& arguments) {
  const std::string& output = arguments.output;
  if (output.empty() || is_stream(output)) set_verbosity("quiet");  // stdout may be the table's
  if (!output.empty() && is_present(output) && !is_stream(output) && !arguments.overwrite)
    reject("{}: exists already; choose another --output, or add --overwrite", output);
  StoredRun run(arguments.file, arguments.wants_float, arguments.overrides);
  if (arguments.wants_future && run.config.task != Task::forecasting)
    reject("--future is for a forecast, and this run's task is {}", task_name(run.config.task));
  Dataset dataset = run.load(arguments.data, false);
  if (arguments.wants_future) keep_last_frames(run.config, arguments.data, dataset);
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
