// Several labels for one sample, which has each whose probability is over a half. An ensemble's
// probabilities are the means of its members'.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "data/tasks/scores.hpp"
#include "data/tasks/worst.hpp"

namespace trainhost {
namespace {

double log_sigmoid(double x) {
  return std::min(x, 0.0) - std::log1p(std::exp(-std::abs(x)));
}

// The mean over the positives of the precision at their score, as scikit-learn has it.
double average_precision(std::vector<double> positives, std::span<const double> negatives) {
  const auto is_nan = [](double score) { return std::isnan(score); };
  if (std::ranges::any_of(positives, is_nan)) return std::nan("");
  std::ranges::sort(positives, std::greater());
  std::vector<double> passing(positives.size() +
                              1);  // the negatives that first reach each positive
  for (const double score : negatives)
    ++passing[std::ranges::lower_bound(positives, score, std::greater()) - positives.begin()];
  double sum = 0;
  double wrong = 0;
  for (size_t first = 0, end = 1; first < positives.size(); first = end++) {
    while (end < positives.size() && positives[end] == positives[first]) ++end;
    wrong += passing[first];
    const auto right = static_cast<double>(end);
    sum += static_cast<double>(end - first) * right / (right + wrong);
  }
  return sum / static_cast<double>(positives.size());
}

// A label for which a score is undefined does not count in its mean.
class LabelMean {
 public:
  void add(double value, bool is_defined) {
    sum_ += is_defined ? value : 0;
    count_ += is_defined ? 1 : 0;
  }
  double value() const { return sum_ / count_; }

 private:
  double sum_ = 0;
  double count_ = 0;
};

class LabelSetScorer final : public Scorer {
 public:
  LabelSetScorer(const InferenceSettings& config, const Dataset& dataset)
      : dataset_(dataset), predicts_(config.predicts.has_value()), labels_(dataset.labels.size()) {}

  void add(const Sample& sample) override {
    const std::span<const float> truths = dataset_.targets_of(sample.window);
    std::vector<double> own(labels_.size());
    double loss = 0;
    bool is_exact = true;
    for (size_t i = 0; i < labels_.size(); ++i) {
      own[i] = std::exp(log_probability(sample.output, i, 1));
      if (predicts_) continue;
      const bool has_it = truths[i] > 0;
      loss -= log_probability(sample.output, i, has_it ? 1 : -1);
      (has_it ? labels_[i].positives : labels_[i].negatives).push_back(own[i]);
      is_exact = is_exact && has_it == (own[i] > 0.5);
    }
    if (predicts_) probabilities_.insert(probabilities_.end(), own.begin(), own.end());
    ++samples_;
    exact_ += is_exact ? 1 : 0;
    loss_sum_ += loss / static_cast<double>(labels_.size());
    worst_.add(sample.window, is_exact ? 0 : loss,
               [&] { return Json{{"true", names_of(truths)}, {"predicted", names_of(own)}}; });
  }

  Scores scores() const override {
    const auto samples = static_cast<double>(samples_);
    LabelMean f1;
    LabelMean precision;
    LabelMean auroc;
    LabelMean share;
    LabelMean f1_of_all;
    double all_hits = 0;
    double all_actual = 0;
    double all_predicted = 0;
    Json rows = Json::array();
    for (size_t i = 0; i < labels_.size(); ++i) {
      const auto& [positives, negatives] = labels_[i];
      const auto actual = static_cast<double>(positives.size());
      const double hits = count_given(positives);
      const double predicted = hits + count_given(negatives);
      const double own_f1 = 2 * hits / (actual + predicted);
      const double own_precision = average_precision(positives, negatives);
      const double own_auroc = area_under_roc(positives, negatives);
      f1.add(own_f1, actual + predicted > 0);
      precision.add(own_precision, actual > 0);
      auroc.add(own_auroc, actual > 0 && actual < samples);
      share.add(actual / samples, actual > 0);
      f1_of_all.add(2 * actual / (actual + samples), actual > 0);
      all_hits += hits;
      all_actual += actual;
      all_predicted += predicted;
      rows.push_back({{"class", dataset_.labels[i]},
                      {"samples", positives.size()},
                      {"precision", hits / predicted},
                      {"recall", hits / actual},
                      {"f1", own_f1},
                      {"average_precision", own_precision},
                      {"auroc", own_auroc}});
    }
    // Where no label occurs or is given, every answer is right.
    const bool is_empty = all_actual + all_predicted == 0;
    Scores scores{samples_,
                  {{"loss", loss_sum_ / samples},
                   {"f1", is_empty ? 1 : f1.value()},
                   {"micro_f1", is_empty ? 1 : 2 * all_hits / (all_actual + all_predicted)},
                   {"exact_match", exact_ / samples},
                   {"average_precision", precision.value()},
                   {"auroc", auroc.value()}}};
    const double cells = samples * static_cast<double>(labels_.size());
    scores.tables["baseline"] = {{"f1", f1_of_all.value()},
                                 {"micro_f1", 2 * all_actual / (all_actual + cells)},
                                 {"average_precision", share.value()}};
    scores.tables["per_class"] = rows;
    scores.tables["worst"] = worst_.json(dataset_);
    return scores;
  }

  Predictions predictions() const override { return {dataset_.labels, probabilities_}; }

 private:
  // A label's probability in the samples that have it, and in the others.
  struct Label {
    std::vector<double> positives;
    std::vector<double> negatives;
  };

  static double count_given(std::span<const double> probabilities) {
    return static_cast<double>(
        std::ranges::count_if(probabilities, [](double p) { return p > 0.5; }));
  }

  // That the sample has the label, or with a sign of -1 that it lacks it.
  double log_probability(std::span<const float> output, size_t label, double sign) const {
    double total = log_sigmoid(sign * output[label]);
    double members = 1;
    for (size_t i = label + labels_.size(); i < output.size(); i += labels_.size(), ++members) {
      const double own = log_sigmoid(sign * output[i]);
      total = std::max(total, own) + std::log1p(std::exp(-std::abs(total - own)));
    }
    return total - std::log(members);
  }

  std::string names_of(const auto& shares) const {
    std::vector<std::string> names;
    for (size_t i = 0; i < labels_.size(); ++i) {
      if (shares[i] > 0.5) names.push_back(dataset_.labels[i]);
    }
    return fmt::format("{}", fmt::join(names, ";"));
  }

  const Dataset& dataset_;
  bool predicts_;
  std::vector<Label> labels_;
  std::vector<double> probabilities_;  // [sample][label], where it predicts
  int64_t samples_ = 0;
  double exact_ = 0;
  double loss_sum_ = 0;
  WorstSamples worst_;
};

}  // namespace

std::unique_ptr<Scorer> label_set_scorer(const InferenceSettings& config, const Dataset& dataset) {
  return std::make_unique<LabelSetScorer>(config, dataset);
}

}  // namespace trainhost
