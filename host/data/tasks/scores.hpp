// What a model's outputs are worth: over every sample of a split, in double precision, whatever the
// batch size. docs/tasks.md defines the metrics.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/json.hpp"
#include "config/settings.hpp"
#include "data/dataset.hpp"

namespace trainhost {

struct Scores {
  int64_t samples = 0;
  std::vector<std::pair<std::string, double>> metrics;  // the first is the loss
  Json tables = Json::object();                         // what is more than one number

  // NaN if there is none of this name.
  double operator[](std::string_view metric) const;
  void add(std::string metric, double value) { metrics.emplace_back(std::move(metric), value); }
};

bool higher_is_better(std::string_view metric);
// "0.0123", "99.50%"
std::string format_metric(std::string_view metric, double value);

// Formats the `metrics` that the scores have: "loss 0.0123  accuracy 99.50%".
std::string describe_scores(const Scores& scores, std::span<const std::string> metrics);

// What is chosen after training, without the test data: an anomaly threshold, or how much conformal
// prediction widens each answer's interval.
using Calibration = std::vector<double>;

bool needs_calibration(const InferenceSettings& config);

// What `predict` writes: a row of numbers for each sample, or where steps have the labels for
// each of its steps.
struct Predictions {
  std::vector<std::string> columns;
  std::vector<double> values;  // [sample][column]
};

struct Sample {
  const Window& window;
  std::span<const float> input;
  std::span<const float> output;  // each ensemble member's in turn
};

class Scorer {
 public:
  Scorer() = default;
  Scorer(const Scorer&) = delete;
  Scorer& operator=(const Scorer&) = delete;
  virtual ~Scorer() = default;

  // Unless it does, a sample's input is empty.
  virtual bool reads_inputs() const { return false; }
  // Samples must come in the order of their split.
  virtual void add(const Sample& sample) = 0;
  // Even before any sample, it has every metric that the config gets.
  virtual Scores scores() const = 0;
  // Computes a calibration from the samples so far, for a later scorer.
  virtual Calibration calibrate() const { return {}; }
  // A bounded choice of the samples, for the report: plot.json of docs/runs.md. Null for classes.
  virtual Json plot() const { return nullptr; }
  // The answers for every sample, where the config predicts. The labels and the targets play no
  // part.
  virtual Predictions predictions() const = 0;
};

// `calibration` is empty until there is one.
std::unique_ptr<Scorer> make_scorer(const InferenceSettings& config, const Dataset& dataset,
                                    const Calibration& calibration = {});

// The metrics that a validation has, the loss first.
std::vector<std::string> metric_names(const InferenceSettings& config, const Dataset& dataset);

// The scorers behind it.
std::unique_ptr<Scorer> class_scorer(const InferenceSettings& config, const Dataset& dataset);
std::unique_ptr<Scorer> step_scorer(const InferenceSettings& config, const Dataset& dataset);
std::unique_ptr<Scorer> label_set_scorer(const InferenceSettings& config, const Dataset& dataset);
std::unique_ptr<Scorer> value_scorer(const InferenceSettings& config, const Dataset& dataset,
                                     const Calibration& calibration);
std::unique_ptr<Scorer> anomaly_scorer(const InferenceSettings& config, const Dataset& dataset,
                                       const Calibration& calibration);

// The area under the ROC curve, with ties counting half. NaN unless both have scores.
double area_under_roc(std::vector<double> positives, std::vector<double> negatives);

// A quantile of the standard normal distribution.
double normal_quantile(double level);

// Among `samples` misses in rising order and from 1, the one that gives this level of coverage.
int64_t conformal_rank(int64_t samples, double level);

// One element's part in the loss mse, mae or huber.
double point_loss(std::string_view loss, double error, double huber_delta);

}  // namespace trainhost
