// Regression and forecasting, with or without a spread. All is normalised until it is summed.
#include <algorithm>
#include <boost/math/special_functions/erf.hpp>
#include <cmath>
#include <numbers>

#include "base/thinned.hpp"
#include "data/tasks/errors.hpp"
#include "data/tasks/examples.hpp"
#include "data/tasks/worst.hpp"
#include "model/model.hpp"

namespace trainhost {
namespace {

using std::numbers::pi;
using std::numbers::sqrt2;

// A Gaussian's calibration is checked at the levels 0.05, 0.10, ... 0.95.
constexpr int kGaussianLevels = 19;

double softplus(double x) {
  return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
}

double pinball(double level, double excess) {
  return (level * excess) + std::max(-excess, 0.0);
}

// The interval of one answer. Conformal prediction moves its ends out by a multiple of `unit`.
struct Interval {
  double centre = 0;
  double low = 0;
  double high = 0;
  double unit = 1;
};

size_t examples_kept(const InferenceSettings& config, const Dataset& dataset) {
  if (config.predicts) return 2 * dataset.test.size();
  return dataset.task.forecasts() ? 24 : 400;
}

class ValueScorer final : public Scorer {
 public:
  ValueScorer(const InferenceSettings& config, const Dataset& dataset, Calibration widening)
      : config_(config),
        dataset_(dataset),
        loss_(config.loss_op()),
        members_(static_cast<double>(config.ensemble_size)),
        reach_(normal_quantile((1 + config.interval_level) / 2)),
        widening_(std::move(widening)),
        centres_(dataset.answers),
        errors_(dataset),
        baseline_(dataset),
        seasonal_(dataset),
        misses_(config.conformal ? dataset.answers : 0),
        examples_(examples_kept(config, dataset)) {
    if (loss_ == "quantile") levels_ = config.quantiles;
    for (int i = 1; loss_ == "gaussian_nll" && i <= kGaussianLevels; ++i) {
      levels_.push_back(i / (kGaussianLevels + 1.0));
      standard_quantiles_.push_back(normal_quantile(levels_.back()));
    }
    below_.resize(levels_.size());
  }

  void add(const Sample& sample) override {
    ++samples_;
    const std::span<const float> targets = dataset_.targets_of(sample.window);
    const int64_t count = std::ssize(dataset_.target_names);
    Example* const example = examples_.next();
    if (example != nullptr) example->window = sample.window;
    if (levels_.empty()) average_points(sample.output, targets);
    if (!levels_.empty() || !widening_.empty() || config_.conformal || example != nullptr)
      add_intervals(sample.output, targets, example);
    errors_.add(centres_, targets);
    add_baselines(sample.window, targets);
    struct {
      double size = -1;
      int64_t answer = 0;
      double centre = 0;
    } worst;
    for (int64_t answer = 0; answer < dataset_.answers; ++answer) {
      if (const double size = std::abs(centres_[answer] - targets[answer]); size > worst.size)
        worst = {size, answer, centres_[answer]};
    }
    worst_.add(sample.window, config_.predicts ? 0 : worst.size, [&] {
      const size_t target = worst.answer % count;
      std::string name = dataset_.target_names[target];
      if (dataset_.task.forecasts()) name += "+" + std::to_string((worst.answer / count) + 1);
      return Json{{"target", name},
                  {"true", dataset_.target_scaling.restored(targets[worst.answer], target)},
                  {"predicted", dataset_.target_scaling.restored(worst.centre, target)}};
    });
  }

  Scores scores() const override {
    const auto count = static_cast<double>(samples_ * dataset_.answers);
    Scores scores = errors_.scores();
    scores.samples = samples_;
    scores.metrics.emplace(scores.metrics.begin(), "loss", loss_sum_ / members_ / count);
    if (dataset_.task.forecasts()) scores.add("mase", scaled_sum_ / scaled_count_);
    if (loss_ == "gaussian_nll") scores.add("nll", nll_sum_ / count);
    if (!levels_.empty()) {
      double gaps = 0;
      for (size_t i = 0; i < levels_.size(); ++i)
        gaps += std::abs((below_[i] / count) - levels_[i]);
      scores.add("crps", crps_sum_ / count);
      scores.add("calibration_error", gaps / static_cast<double>(levels_.size()));
    }
    if (!levels_.empty() || !widening_.empty()) {
      scores.add("coverage", covered_ / count);
      scores.add("interval_width", width_sum_ / count);
      const bool spans_quantiles = loss_ == "quantile" && widening_.empty();
      scores.tables["interval_level"] =
          spans_quantiles ? levels_.back() - levels_.front() : config_.interval_level;
    }
    add_tables(scores.tables);
    return scores;
  }

  Calibration calibrate() const override {
    Calibration widening;
    for (std::vector<double> misses : misses_) {
      const auto chosen =
          misses.begin() + conformal_rank(std::ssize(misses), config_.interval_level) - 1;
      std::ranges::nth_element(misses, chosen);
      widening.push_back(*chosen);
    }
    return widening;
  }

  Json plot() const override { return plot_examples(dataset_, examples_.kept()); }

  Predictions predictions() const override {
    return list_examples(dataset_, examples_.kept(), !levels_.empty() || !widening_.empty());
  }

 private:
  // Without a spread, the centres are known already. With one, its function gives them, and adds to
  // the loss and to the scores of its kind.
  void add_intervals(std::span<const float> output, std::span<const float> targets,
                     Example* example) {
    const bool is_gaussian = loss_ == "gaussian_nll";
    for (int64_t answer = 0; answer < dataset_.answers; ++answer) {
      const double actual = targets[answer];
      Interval interval{centres_[answer], centres_[answer], centres_[answer]};
      if (!levels_.empty())
        interval =
            is_gaussian ? gaussian(output, answer, actual) : quantiles(output, answer, actual);
      centres_[answer] = interval.centre;
      const double miss = std::max(interval.low - actual, actual - interval.high) / interval.unit;
      const double widening = widening_.empty() ? 0 : widening_[answer];
      if (config_.conformal) misses_[answer].push_back(miss);
      covered_ += miss <= widening ? 1 : 0;
      width_sum_ += errors_.unit_of(answer) *
                    std::max(0.0, interval.high - interval.low + (2 * widening * interval.unit));
      if (example == nullptr) continue;
      example->answers.push_back({interval.centre, interval.low - (widening * interval.unit),
                                  interval.high + (widening * interval.unit)});
    }
  }

  // The seasonal baseline repeats the last season before the forecast, or without one the last row.
  void add_baselines(const Window& window, std::span<const float> targets) {
    if (dataset_.task.forecasts()) {
      baseline_.add(repeat_rows(window, 1), targets);
    } else if (!config_.predicts) {
      guesses_.resize(targets.size());
      for (size_t i = 0; i < guesses_.size(); ++i) guesses_[i] = dataset_.usual_answers.at(i);
      baseline_.add(guesses_, targets);
    }
    const Origin* origin =
        dataset_.naive_errors.empty() ? nullptr : dataset_.provenance.find(window.offset);
    if (origin == nullptr) return;
    const std::span<const double> repeated = repeat_rows(
        window, std::cmp_less_equal(config_.season, origin->rows_before) ? config_.season : 1);
    seasonal_.add(repeated, targets);
    const int64_t count = std::ssize(dataset_.target_names);
    for (int64_t target = 0; target < count; ++target) {
      const double unit = dataset_.naive_errors[(origin->series * count) + target];
      if (unit == 0) continue;
      double own = 0;
      double seasonal = 0;
      for (int64_t answer = target; answer < dataset_.answers; answer += count) {
        own += std::abs(centres_[answer] - targets[answer]);
        seasonal += std::abs(repeated[answer] - targets[answer]);
      }
      scaled_sum_ += own / unit;
      seasonal_scaled_sum_ += seasonal / unit;
      scaled_count_ += static_cast<double>(dataset_.answers) / static_cast<double>(count);
    }
  }

  // The last so many rows before a forecast, again and again. Valid until the next call.
  std::span<const double> repeat_rows(const Window& window, int64_t rows) {
    const int64_t period = rows * std::ssize(dataset_.target_names);
    guesses_.resize(dataset_.answers);
    for (int64_t first = 0; first < dataset_.answers; first += period)
      std::copy_n(&dataset_.targets[window.target_offset - period],
                  std::min(period, dataset_.answers - first), &guesses_[first]);
    return guesses_;
  }

  void average_points(std::span<const float> output, std::span<const float> targets) {
    std::ranges::fill(centres_, 0);
    double losses = 0;
    const bool is_squared = loss_ == "mse";
    const bool is_absolute = loss_ == "mae";
    for (; !output.empty(); output = output.subspan(centres_.size())) {
      for (size_t answer = 0; answer < centres_.size(); ++answer) {
        const double error = double{output[answer]} - targets[answer];
        centres_[answer] += output[answer] / members_;
        losses += is_squared ? error * error
                             : (is_absolute ? std::abs(error)
                                            : point_loss(loss_, error, config_.huber_delta));
      }
    }
    loss_sum_ += losses;
  }

  // An ensemble's is the Gaussian with the mean and the variance of its members' mixture.
  Interval gaussian(std::span<const float> output, int64_t answer, double actual) {
    const int64_t answers = dataset_.answers;
    double mean = 0;
    for (size_t i = answer; i < output.size(); i += 2 * answers) mean += output[i] / members_;
    double variance = 0;
    for (size_t i = answer; i < output.size(); i += 2 * answers) {
      const double own = softplus(output[i + answers]) + kLeastVariance;
      variance += (own + std::pow(output[i] - mean, 2)) / members_;
      loss_sum_ += (std::log(own) + (std::pow(output[i] - actual, 2) / own)) / 2;
    }
    const double deviation = std::sqrt(variance);
    const double z = (actual - mean) / deviation;
    const double real_deviation = deviation * errors_.unit_of(answer);
    nll_sum_ += std::log(real_deviation) + ((std::log(2 * pi) + (z * z)) / 2);
    crps_sum_ += real_deviation * ((z * std::erf(z / sqrt2)) +
                                   (((sqrt2 * std::exp(-z * z / 2)) - 1) / std::sqrt(pi)));
    for (size_t i = 0; i < below_.size(); ++i) below_[i] += z <= standard_quantiles_[i] ? 1 : 0;
    return {mean, mean - (reach_ * deviation), mean + (reach_ * deviation), deviation};
  }

  // The members' are averaged, and then sorted, since a model's quantiles may cross.
  Interval quantiles(std::span<const float> output, int64_t answer, double actual) {
    const auto count = static_cast<double>(levels_.size());
    std::vector<double> values(levels_.size());
    for (size_t i = answer; i < output.size(); i += dataset_.answers) {
      const size_t level = i / dataset_.answers % levels_.size();
      values[level] += output[i] / members_;
      loss_sum_ += pinball(levels_[level], actual - output[i]) / count;
    }
    if (std::isfinite(loss_sum_)) std::ranges::sort(values);
    for (size_t i = 0; i < values.size(); ++i) {
      crps_sum_ += 2 * errors_.unit_of(answer) * pinball(levels_[i], actual - values[i]) / count;
      below_[i] += actual <= values[i] ? 1 : 0;
    }
    return {values[std::ranges::find(levels_, 0.5) - levels_.begin()], values.front(),
            values.back()};
  }

  void add_tables(Json& tables) const {
    const auto row = [](Json start, const Scores& scores) {
      for (const auto& [metric, value] : scores.metrics) start[metric] = value;
      return start;
    };
    const int64_t count = std::ssize(dataset_.target_names);
    tables["baseline"] = row(Json::object(), baseline_.scores());
    for (int64_t target = 0; target < count; ++target) {
      tables["per_target"].push_back(row({{"target", dataset_.target_names[target]}},
                                         errors_.scores(target, dataset_.answers, count)));
    }
    tables["worst"] = worst_.json(dataset_);
    if (!dataset_.task.forecasts()) return;
    tables["seasonal_baseline"] = row({{"season", config_.season}}, seasonal_.scores());
    tables["seasonal_baseline"]["mase"] = seasonal_scaled_sum_ / scaled_count_;
    for (int64_t step = 0; step < config_.forecast_horizon; ++step) {
      tables["per_step"].push_back(
          row({{"step", step + 1}}, errors_.scores(step * count, (step + 1) * count, 1)));
    }
  }

  const InferenceSettings& config_;
  const Dataset& dataset_;
  std::string loss_;
  double members_;
  double reach_;  // of a Gaussian's interval, in deviations
  Calibration widening_;
  std::vector<double> levels_;
  std::vector<double> standard_quantiles_;

  std::vector<double> centres_;  // of the current sample's answers
  std::vector<double> guesses_;  // a baseline's
  Errors errors_;
  Errors baseline_;  // repeats the last value, or the training mean
  Errors seasonal_;
  std::vector<std::vector<double>> misses_;  // [answer][sample]: how far outside its interval
  std::vector<double> below_;                // [level]: the targets under that quantile
  Thinned<Example> examples_;
  WorstSamples worst_;
  int64_t samples_ = 0;
  double scaled_sum_ = 0;  // of the errors in MASE's units
  double seasonal_scaled_sum_ = 0;
  double scaled_count_ = 0;
  double loss_sum_ = 0;
  double nll_sum_ = 0;
  double crps_sum_ = 0;
  double covered_ = 0;
  double width_sum_ = 0;
};

}  // namespace

double normal_quantile(double level) {
  return sqrt2 * boost::math::erf_inv((2 * level) - 1);
}

int64_t conformal_rank(int64_t samples, double level) {
  return std::max<int64_t>(
      1, std::llround(std::ceil((static_cast<double>(samples + 1) * level) - 1e-9)));
}

std::unique_ptr<Scorer> value_scorer(const InferenceSettings& config, const Dataset& dataset,
                                     const Calibration& calibration) {
  return std::make_unique<ValueScorer>(config, dataset, calibration);
}

}  // namespace trainhost
