#include <trainhost/trained_model.hpp>

#include "base/failure.hpp"
#include "base/format_version.hpp"
#include "data/step_places.hpp"
#include "model/quantized_rewrite.hpp"
#include "outputs/prediction_table.hpp"
#include "session/announcements.hpp"
#include "session/exports.hpp"
#include "session/inference.hpp"
#include "session/library_call.hpp"
#include "session/npu_export.hpp"
#include "session/positions.hpp"
#include "session/predictions.hpp"
#include "session/stream_scores.hpp"

namespace trainhost {
namespace {

// Adds a row for each step that no earlier window has.
void add_steps(const FeatureSettings& config, const Dataset& dataset,
               std::span<const Window> windows, const Predictions& part, Answers& answers) {
  const int64_t width = dataset.answers * dataset.target_size();
  auto values = part.values.begin();
  for (const Window& window : windows) {
    answers.values.insert(answers.values.end(), values + (window.label * dataset.answers),
                          values + width);
    values += width;
    const std::vector<StepPlace> places = step_places(config, dataset, window);
    for (const StepPlace& place : std::span(places).subspan(window.label))
      answers.rows.push_back(place.row);
  }
}

}  // namespace

TrainedModel::TrainedModel(const std::filesystem::path& run, Options options, bool wants_float,
                           const std::vector<std::string>& overrides)
    : options_(std::move(options)), run_(library_call(options_, [&] {
        return std::make_unique<StoredRun>(run, wants_float, overrides);
      })) {}

TrainedModel::TrainedModel(TrainedModel&&) noexcept = default;
TrainedModel& TrainedModel::operator=(TrainedModel&&) noexcept = default;
TrainedModel::~TrainedModel() = default;

std::string_view TrainedModel::task() const {
  return run_->config.task.name;
}

std::vector<std::string> TrainedModel::input_columns() const {
  const Roles& roles = run_->model.fitted.roles;
  std::vector<std::string> names;
  for (size_t i = 0; i < roles.columns.size(); ++i) {
    if (run_->config.task.forecasts() || std::ranges::count(roles.answers, i) == 0)
      names.push_back(roles.name_of(i));
  }
  return names;
}

std::vector<std::string> TrainedModel::answer_columns() const {
  const Roles& roles = run_->model.fitted.roles;
  std::vector<std::string> names(roles.answers.size());
  std::ranges::transform(roles.answers, names.begin(), [&](size_t i) { return roles.name_of(i); });
  return names;
}

Answers TrainedModel::predict(const Data& data, bool is_future) const {
  return library_call(options_, [&] {
    const Dataset dataset = load_unanswered(*run_, data, is_future);
    Answers answers;
    predict_in_parts(
        *run_, dataset, options_, [&](std::span<const Window> windows, const Predictions& part) {
          answers.columns = part.columns;
          answers.columns_per_answer =
              std::ssize(part.columns) / (dataset.task.reconstructs() ? 1 : dataset.answers);
          if (dataset.task.labels_steps())
            return add_steps(run_->config, dataset, windows, part, answers);
          answers.values.insert(answers.values.end(), part.values.begin(), part.values.end());
          for (const Window& window : windows)
            answers.rows.push_back(dataset.provenance.find(window.offset)->row);
        });
    return answers;
  });
}

int64_t TrainedModel::write_predictions(const Data& data, bool is_future,
                                        const std::function<void(std::string_view)>& write) const {
  return library_call(options_, [&] {
    const Dataset dataset = load_unanswered(*run_, data, is_future);
    const PredictionTable table(run_->config, dataset, is_future);
    predict_in_parts(
        *run_, dataset, options_, [&](std::span<const Window> windows, const Predictions& part) {
          if (windows.data() == dataset.test.data()) write(table.header(part));
          const size_t width = part.values.size() / windows.size();
          std::string text;
          for (size_t i = 0; i < windows.size(); ++i) {
            table.add(windows[i], part, std::span(part.values).subspan(i * width, width), text);
            if (text.size() > 65536) write(std::exchange(text, ""));
          }
          write(text);
        });
    if (!dataset.task.labels_steps()) return static_cast<int64_t>(dataset.test.size());
    int64_t steps = 0;
    for (const Window& window : dataset.test) steps += dataset.target_size() - window.label;
    return steps;
  });
}

std::string TrainedModel::evaluate(const Data& data) const {
  return library_call(options_, [&] {
    const Dataset dataset = run_->load(data, true);
    check_positions(run_->network.program, dataset);
    run_->announce();
    const std::unique_ptr<Scorer> scorer =
        make_scorer(run_->config, dataset, run_->model.calibration);
    Inference(run_->network, run_->config, options_).score(dataset, dataset.test, *scorer);
    const Scores scores = scorer->scores();
    if (!std::isfinite(scores["loss"]))
      reject("{}: gives NaN or infinite answers; `trainhost predict` names the sample",
             describe_data(data));
    Json json{{"format_version", kFormatVersion},
              {"quantized", is_quantized(run_->network.program)}};
    json.update(scores_json(scores, true));
    log_scores(fmt::format("test of epoch {}", run_->model.epoch), run_->config.task, json);
    return json_text(json, 2);
  });
}

std::string TrainedModel::evaluate_stream(const std::filesystem::path& recording,
                                          const std::filesystem::path& events) const {
  return library_call(
      options_, [&] { return json_text(score_stream(*run_, recording, events, options_), 2); });
}

std::filesystem::path TrainedModel::export_model(ExportFormat format,
                                                 const ExportOptions& options) const {
  return library_call(options_, [&] {
    const bool is_c = format == ExportFormat::c || format == ExportFormat::arduino ||
                      format == ExportFormat::zephyr;
    if (!is_c && options.prefix != ExportOptions().prefix)
      reject("--prefix names the C of --format c, arduino and zephyr; leave it out");
    if (format == ExportFormat::npu) return export_npu(*run_, options, options_);
    if (format == ExportFormat::tflite) return export_tflite(*run_, options);
    if (format == ExportFormat::onnx) return export_onnx(*run_, options);
    return export_c(*run_, format, options, options_);
  });
}

}  // namespace trainhost
