
#include <algorithm>
#include <cmath>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "session/inference.hpp"
#include "session/positions.hpp"
#include "session/predictions.hpp"
#include "store/stored_run.hpp"

namespace trainhost {
namespace {

// The answers that are held at once, however many samples there are.
constexpr int64_t kAnswersAtOnce = 1 << 18;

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

// Keeps only the frame at the end of each series.
void keep_last_frames(const FeatureSettings& config, const Data& data, Dataset& dataset) {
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
           describe_data(data), dataset.frame_size);
  }
}

}  // namespace

Dataset load_unanswered(StoredRun& run, const Data& data, bool is_future) {
  if (is_future && !run.config.task.forecasts())
    reject("--future is for a forecast, and this run's task is {}", run.config.task.name);
  Dataset dataset = run.load(data, false);
  if (is_future) keep_last_frames(run.config, data, dataset);
  check_positions(run.network.program, dataset);
  run.announce();
  return dataset;
}

void predict_in_parts(const StoredRun& run, const Dataset& dataset, const Options& options,
                      const TakePredictions& take) {
  Inference inference(run.network, run.config, options);
  const int64_t steps = dataset.task.labels_steps() ? dataset.target_size() : 1;
  // A row's anomaly score depends on the frames after it, and is one number.
  const size_t at_once = run.config.anomaly_unit == "row"
                             ? dataset.test.size()
                             : std::max<int64_t>(64, kAnswersAtOnce / dataset.answers / steps);
  for (size_t first = 0; first < dataset.test.size(); first += at_once) {
    const std::unique_ptr<Scorer> scorer = make_scorer(run.config, dataset, run.model.calibration);
    const auto windows =
        std::span(dataset.test).subspan(first, std::min(at_once, dataset.test.size() - first));
    inference.score(dataset, windows, *scorer);
    const Predictions predictions = scorer->predictions();
    const auto is_float = [](double value) { return std::abs(value) < 3.4e38; };
    const auto wrong = std::ranges::find_if_not(predictions.values, is_float);
    if (wrong != predictions.values.end())
      reject_nonfinite(
          dataset,
          windows[(wrong - predictions.values.begin()) / predictions.columns.size() / steps]);
    take(windows, predictions);
  }
}

}  // namespace trainhost
