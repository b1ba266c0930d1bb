// A finished run's model, for a program that links libtrainhost.
//
// Every call throws trainhost::Failure. Calls from several threads run one after the other.
#pragma once

#include <string_view>
#include <trainhost/session.hpp>

namespace trainhost {

class StoredRun;

// A row of numbers for each sample, in the targets' own units.
struct Answers {
  // The classes, whose probabilities these are; the targets; or an anomaly's score and flag.
  std::vector<std::string> columns;
  int64_t columns_per_answer = 1;  // an answer comes first, and then its interval or its flag
  std::vector<double> values;      // [sample][column]
  std::vector<int64_t> rows;       // each sample's `row`, as `trainhost predict` gives it
};

enum class ExportFormat : uint8_t { onnx, c, tflite, arduino, zephyr, npu };

struct ExportOptions {
  std::filesystem::path output{};  // empty for the run's folder
  bool overwrites = false;
  bool embeds_samples = false;   // whether the C self-test may hold samples of the training data
  std::string prefix = "model";  // of the C's names and files
};

class TrainedModel {
 public:
  // Takes the quantized model, if the run has one and `wants_float` is false.
  explicit TrainedModel(const std::filesystem::path& run, Options options = {},
                        bool wants_float = false, const std::vector<std::string>& overrides = {});
  TrainedModel(TrainedModel&&) noexcept;
  TrainedModel& operator=(TrainedModel&&) noexcept;
  ~TrainedModel();

  // "classification", "regression", "forecasting", "anomaly_detection",
  // "multilabel_classification" or "sequence_labeling", whose answers have a row for each step.
  std::string_view task() const;
  // The names of the table's columns that the model was trained on, and of those that held its
  // labels or targets. Both are empty unless that data was a table.
  std::vector<std::string> input_columns() const;
  std::vector<std::string> answer_columns() const;

  // The data is prepared as the training data was, and needs no labels. With `is_future`, a
  // forecast is made only from the end of each series.
  Answers predict(const Data& data, bool is_future = false) const;
  // Gives `write` the CSV of `trainhost predict`, piece by piece. Returns the number of samples.
  int64_t write_predictions(const Data& data, bool is_future,
                            const std::function<void(std::string_view)>& write) const;
  // Scores labelled data. Returns the JSON of `trainhost evaluate --json`.
  std::string evaluate(const Data& data) const;
  // Scores the model as a stream over one long recording. Returns the JSON of `--events`.
  std::string evaluate_stream(const std::filesystem::path& recording,
                              const std::filesystem::path& events) const;
  // Returns the ONNX or TFLite file, or the folder of the C sources or of the NPU's files.
  std::filesystem::path export_model(ExportFormat format, const ExportOptions& options = {}) const;

 private:
  Options options_;
  std::unique_ptr<StoredRun> run_;
};

}  // namespace trainhost
