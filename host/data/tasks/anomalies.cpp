// Anomaly detection: a sample that an autoencoder rebuilds badly is flagged.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "data/features/interpolation.hpp"
#include "data/tasks/scores.hpp"
#include "data/tasks/worst.hpp"

namespace trainhost {
namespace {

class AnomalyScorer final : public Scorer {
 public:
  AnomalyScorer(const InferenceSettings& config, const Dataset& dataset, Calibration threshold)
      : config_(config),
        dataset_(dataset),
        loss_(config.loss_op()),
        threshold_(std::move(threshold)) {
    const std::vector<double>& scale = dataset.input_scaling.scale;
    for (const int64_t channel : scale.empty() ? std::vector<int64_t>() : dataset.input_channels())
      units_.push_back(channel < 0 ? 1 : scale[channel]);
  }

  bool reads_inputs() const override { return true; }

  void add(const Sample& sample) override {
    double squares = 0;
    double sizes = 0;
    double losses = 0;

    double own_squares = 0;  // in the data's units
    for (size_t start = 0; start < sample.output.size(); start += sample.input.size()) {
      for (size_t i = 0; i < sample.input.size(); ++i) {
        const double error = double{sample.output[start + i]} - sample.input[i];
        squares += error * error;
        sizes += std::abs(error);
        const double unit = units_.empty() ? 1 : units_[i];
        own_squares += error * error * unit * unit;
        losses += point_loss(loss_, error, config_.huber_delta);
      }
    }
    const auto count = static_cast<double>(sample.output.size());
    loss_sum_ += losses / count;
    square_sum_ += own_squares / count;
    windows_.push_back(sample.window);
    errors_.push_back((config_.anomaly_score == "mse" ? squares : sizes) / count);
  }

  Scores scores() const override {
    const auto samples = static_cast<double>(errors_.size());
    Scores scores{std::ssize(errors_),
                  {{"loss", loss_sum_ / samples}, {"rmse", std::sqrt(square_sum_ / samples)}}};
    if (!threshold_.empty()) add_detections(scores);
    return scores;
  }

  Calibration calibrate() const override {
    std::vector<double> errors = errors_;
    const auto count = static_cast<double>(errors.size());
    if (config_.threshold_quantile > 0) {
      std::ranges::sort(errors);
      return {config_.threshold_factor *
              interpolate(errors, config_.threshold_quantile * (count - 1))};
    }
    const double mean = std::reduce(errors.begin(), errors.end()) / count;
    double squares = 0;
    for (const double error : errors) squares += (error - mean) * (error - mean);
    const double deviation = std::sqrt(squares / std::max(count - 1, 1.0));
    return {config_.threshold_factor * (mean + (config_.threshold_sigmas * deviation))};
  }

  // The highest score of each label in each stretch of samples, so that no alarm is hidden.
  Json plot() const override {
    const size_t stretch = (errors_.size() / 600) + 1;
    std::array points{Json::array(), Json::array()};
    for (size_t start = 0; start < errors_.size(); start += stretch) {
      std::array<std::optional<size_t>, 2> highest;
      for (size_t i = start; i < std::min(start + stretch, errors_.size()); ++i) {
        std::optional<size_t>& own = highest[windows_[i].label];
        if (!own || score_of(i) > score_of(*own)) own = i;
      }
      for (const std::optional<size_t>& i : highest) {
        if (i) points[windows_[*i].label].push_back({*i, score_of(*i)});
      }
    }
    return {{"kind", "anomaly_scores"},
            {"normal", points[0]},
            {"anomalous", points[1]},
            {"threshold", threshold_.empty() ? Json() : Json(threshold_[0])}};
  }

  Predictions predictions() const override {
    Predictions all{{"score", "is_anomalous"}, {}};
    if (threshold_.empty()) all.columns.pop_back();
    for (size_t i = 0; i < errors_.size(); ++i) {
      all.values.push_back(score_of(i));
      if (!threshold_.empty()) all.values.push_back(score_of(i) <= threshold_[0] ? 0 : 1);
    }
    return all;
  }

 private:
  // A frame's error, or the least among the frames that hold its last row.
  double score_of(size_t index) const {
    const size_t holders =
        config_.anomaly_unit == "row" ? ((dataset_.frame_size - 1) / dataset_.hop) + 1 : 1;
    double least = errors_[index];
    for (size_t next = index + 1; next < std::min(index + holders, errors_.size()); ++next) {
      if (windows_[next].offset != windows_[next - 1].offset + dataset_.hop)
        break;  // another file's
      least = std::min(least, errors_[next]);
    }
    return least;
  }

  void add_detections(Scores& scores) const {
    std::array<std::vector<double>, 2> by_label;
    std::array<std::array<int64_t, 2>, 2> confusion{};  // [anomalous][flagged]
    std::vector<std::array<size_t, 2>> alarms;          // runs of flagged samples, as [first, end)
    WorstSamples worst;
    for (size_t i = 0; i < errors_.size(); ++i) {
      const double score = score_of(i);
      const bool is_anomalous = windows_[i].label != 0;
      worst.add(windows_[i], std::log(score / threshold_[0]) * (is_anomalous ? -1 : 1), [&] {
        return Json{{"true", is_anomalous ? "anomalous" : "normal"}, {"score", score}};
      });
      by_label[windows_[i].label].push_back(score);
      const bool is_flagged = std::isnan(score) || score > threshold_[0];
      ++confusion[windows_[i].label][is_flagged ? 1 : 0];
      if (!is_flagged) continue;
      if (alarms.empty() || alarms.back()[1] != i) alarms.push_back({i, i});
      ++alarms.back()[1];
    }
    const auto count = [&](size_t label, size_t flag) {
      return static_cast<double>(confusion[label][flag]);
    };
    const double caught = count(1, 1);
    scores.add("f1", 2 * caught / ((2 * caught) + count(0, 1) + count(1, 0)));
    scores.add("false_alarm_rate", count(0, 1) / (count(0, 0) + count(0, 1)));
    scores.add("precision", caught / (caught + count(0, 1)));
    scores.add("recall", caught / (caught + count(1, 0)));
    scores.add("accuracy", (caught + count(0, 0)) / static_cast<double>(errors_.size()));
    scores.add("auroc", area_under_roc(by_label[1], by_label[0]));
    scores.add("threshold", threshold_[0]);
    scores.tables["confusion_matrix"] = confusion;
    scores.tables["alarms"] = alarms;
    scores.tables["worst"] = worst.json(dataset_);
    const double share = (caught + count(1, 0)) / static_cast<double>(errors_.size());
    scores.tables["baseline"] = {{"f1", 2 * share / (1 + share)}, {"false_alarm_rate", 1.0}};
  }

  const InferenceSettings& config_;
  const Dataset& dataset_;
  std::string loss_;
  Calibration threshold_;
  std::vector<double> units_;  // of each input, in the data's own
  std::vector<Window> windows_;
  std::vector<double> errors_;
  double loss_sum_ = 0;
  double square_sum_ = 0;
};

}  // namespace

std::unique_ptr<Scorer> anomaly_scorer(const InferenceSettings& config, const Dataset& dataset,
                                       const Calibration& calibration) {
  return std::make_unique<AnomalyScorer>(config, dataset, calibration);
}

}  // namespace trainhost
