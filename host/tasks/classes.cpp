// Classification. An ensemble's probabilities are the means of its members'.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "tasks/scores.hpp"

namespace trainhost {
namespace {

constexpr size_t kConfidenceBins = 15;

template <class Number>
double log_sum_exp(std::span<const Number> values) {
  const double highest = std::ranges::max(values);
  double total = 0;
  for (const double value : values) total += std::exp(value - highest);
  return highest + std::log(total);
}

class ClassScorer final : public Scorer {
 public:
  explicit ClassScorer(const std::vector<std::string>& names)
      : names_(names),
        classes_(names.size()),
        confusion_(classes_, std::vector<int64_t>(classes_)) {}

  void add(const Sample& sample) override {
    const size_t members = sample.output.size() / classes_;
    const int64_t label = sample.window.label;
    probabilities_.resize(probabilities_.size() + classes_);
    const std::span<double> own = std::span(probabilities_).last(classes_);
    std::vector<double> log_likelihoods(members);
    for (size_t member = 0; member < members; ++member) {
      const std::span<const float> logits = sample.output.subspan(member * classes_, classes_);
      const double total = log_sum_exp(logits);
      log_likelihoods[member] = logits[label] - total;
      for (size_t i = 0; i < classes_; ++i)
        own[i] += std::exp(logits[i] - total) / static_cast<double>(members);
    }
    loss_sum_ += std::log(members) - log_sum_exp<double>(log_likelihoods);
    labels_.push_back(label);

    const auto highest = std::ranges::max_element(own);
    const int64_t predicted = highest - own.begin();
    ++confusion_[label][predicted];
    if (std::isnan(*highest)) return;
    const auto bin = static_cast<size_t>(*highest * kConfidenceBins);
    overconfidence_[std::min(bin, kConfidenceBins - 1)] += *highest - (predicted == label ? 1 : 0);
  }

  Scores scores() const override {
    const auto samples = static_cast<double>(labels_.size());
    double correct = 0;
    double f1_sum = 0;
    double seen_classes = 0;  // that occur or are predicted
    for (size_t label = 0; label < classes_; ++label) {
      int64_t mentions = std::reduce(confusion_[label].begin(), confusion_[label].end());
      for (const std::vector<int64_t>& row : confusion_) mentions += row[label];
      if (mentions == 0) continue;
      ++seen_classes;
      correct += static_cast<double>(confusion_[label][label]);
      f1_sum += static_cast<double>(2 * confusion_[label][label]) / static_cast<double>(mentions);
    }
    double miscalibration = 0;
    for (const double excess : overconfidence_) miscalibration += std::abs(excess);
    return {std::ssize(labels_),
            {{"loss", loss_sum_ / samples},
             {"accuracy", correct / samples},
             {"f1", f1_sum / seen_classes},
             {"auroc", mean_area_under_roc()},
             {"calibration_error", miscalibration / samples}},
            {{"confusion_matrix", confusion_}}};
  }

  Predictions predictions() const override { return {names_, probabilities_}; }

 private:
  // Of each class that occurs, against the rest.
  double mean_area_under_roc() const {
    double sum = 0;
    double count = 0;
    for (size_t label = 0; label < classes_; ++label) {
      std::vector<double> own;
      std::vector<double> others;
      for (size_t i = 0; i < labels_.size(); ++i) {
        (std::cmp_equal(labels_[i], label) ? own : others)
            .push_back(probabilities_[(i * classes_) + label]);
      }
      if (own.empty()) continue;
      sum += area_under_roc(std::move(own), std::move(others));
      ++count;
    }
    return sum / count;
  }

  std::vector<std::string> names_;
  size_t classes_;
  std::vector<std::vector<int64_t>> confusion_;  // [actual][predicted]
  std::vector<double> probabilities_;            // [sample][class]
  std::vector<int64_t> labels_;
  std::array<double, kConfidenceBins> overconfidence_{};
  double loss_sum_ = 0;
};

}  // namespace

std::unique_ptr<Scorer> class_scorer(const Dataset& dataset) {
  return std::make_unique<ClassScorer>(dataset.labels);
}

}  // namespace trainhost
