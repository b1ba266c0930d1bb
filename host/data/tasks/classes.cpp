// Classification, of samples or of their steps. An ensemble's probabilities are the means of its
// members'.
#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "base/thinned.hpp"
#include "data/tasks/scores.hpp"
#include "data/tasks/worst.hpp"

namespace trainhost {
namespace {

constexpr size_t kConfidenceBins = 15;
// With more classes, only the cells of the confusion matrix that are not 0 are listed.
constexpr size_t kMostMatrixClasses = 200;

// AUROC compares each sample with those of the other classes. Where all their probabilities would
// take over 16 MB, a sample counts against one class in this many, and against 32 at least.
size_t negatives_stride(const Dataset& dataset) {
  const size_t classes = dataset.labels.size();
  const size_t cells = classes * std::max(dataset.validation.size(), dataset.test.size());
  // Neighbouring steps are alike, so half a million probabilities of theirs are enough.
  if (dataset.task.labels_steps()) return 1 + ((cells * dataset.target_size()) >> 19U);
  return std::max<size_t>(1, std::min(classes / 32, 1 + (cells >> 21U)));
}

template <class Number>
double log_sum_exp(std::span<const Number> values) {
  const double highest = std::ranges::max(values);
  double total = 0;
  for (const double value : values) total += std::exp(value - highest);
  return highest + std::log(total);
}

class ClassScorer final : public Scorer {
 public:
  ClassScorer(const InferenceSettings& config, const Dataset& dataset)
      : dataset_(dataset),
        classes_(dataset.labels.size()),
        stride_(negatives_stride(dataset)),
        predicts_(config.predicts.has_value()),
        positives_(classes_),
        negatives_(classes_) {}

  void add(const Sample& sample) override {
    const size_t members = sample.output.size() / classes_;
    const int64_t label = sample.window.label;
    if (!predicts_) probabilities_.clear();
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
    if (predicts_) return;
    loss_sum_ += std::log(members) - log_sum_exp<double>(log_likelihoods);
    positives_[label].push_back(own[label]);
    for (size_t i = samples_++ % stride_; i < classes_; i += stride_) {
      if (std::cmp_not_equal(i, label)) negatives_[i].push_back(own[i]);
    }

    const auto highest = std::ranges::max_element(own);
    const int64_t predicted = highest - own.begin();
    ++confusion_[{label, predicted}];
    worst_.add(sample.window, predicted == label ? 0 : -std::log(own[label]), [&] {
      return Json{{"true", dataset_.labels[label]},
                  {"predicted", dataset_.labels[predicted]},
                  {"probability", *highest}};
    });
    if (std::isnan(*highest)) return;
    const auto bin = static_cast<size_t>(*highest * kConfidenceBins);
    overconfidence_[std::min(bin, kConfidenceBins - 1)] += *highest - (predicted == label ? 1 : 0);
  }

  Scores scores() const override {
    const auto samples = static_cast<double>(samples_);
    const auto [accuracy, f1] = accuracy_and_f1(confusion_);
    double miscalibration = 0;
    for (const double excess : overconfidence_) miscalibration += std::abs(excess);
    Scores scores{static_cast<int64_t>(samples_),
                  {{"loss", loss_sum_ / samples},
                   {"accuracy", accuracy},
                   {"f1", f1},
                   {"auroc", mean_area_under_roc()},
                   {"calibration_error", miscalibration / samples}}};
    add_confusions(scores.tables);
    scores.tables["baseline"] = baseline();
    scores.tables["per_class"] = per_class();
    scores.tables["worst"] = worst_.json(dataset_);
    return scores;
  }

  Predictions predictions() const override { return {dataset_.labels, probabilities_}; }

  // The likeliest class of the latest sample.
  int64_t latest_answer() const {
    const auto own = std::span(probabilities_).last(classes_);
    return std::ranges::max_element(own) - own.begin();
  }

 private:
  // The samples of each pair of a true and a predicted class.
  using Confusion = std::map<std::pair<int64_t, int64_t>, int64_t>;

  // F1 is the mean over the classes that occur or are predicted.
  std::pair<double, double> accuracy_and_f1(const Confusion& confusion) const {
    std::vector<double> mentions(classes_);
    std::vector<double> hits(classes_);
    for (const auto& [cell, count] : confusion) {
      mentions[cell.first] += static_cast<double>(count);
      mentions[cell.second] += static_cast<double>(count);
      if (cell.first == cell.second) hits[cell.first] = static_cast<double>(count);
    }
    double correct = 0;
    double f1_sum = 0;
    double seen = 0;
    for (size_t label = 0; label < classes_; ++label) {
      if (mentions[label] == 0) continue;
      ++seen;
      correct += hits[label];
      f1_sum += 2 * hits[label] / mentions[label];
    }
    return {correct / static_cast<double>(samples_), f1_sum / seen};
  }

  void add_confusions(Json& tables) const {
    if (classes_ > kMostMatrixClasses) {
      tables["confusion_matrix"] = nullptr;
      Json& cells = tables["confusions"] = Json::array();
      for (const auto& [cell, count] : confusion_)
        cells.push_back({cell.first, cell.second, count});
      return;
    }
    std::vector matrix(classes_, std::vector<int64_t>(classes_));
    for (const auto& [cell, count] : confusion_) matrix[cell.first][cell.second] = count;
    tables["confusion_matrix"] = matrix;
  }

  // A share of no samples is null.
  Json per_class() const {
    std::vector<std::array<double, 3>> counts(classes_);  // true, predicted, both
    for (const auto& [cell, count] : confusion_) {
      counts[cell.first][0] += static_cast<double>(count);
      counts[cell.second][1] += static_cast<double>(count);
      if (cell.first == cell.second) counts[cell.first][2] = static_cast<double>(count);
    }
    Json rows = Json::array();
    for (size_t label = 0; label < classes_; ++label) {
      const auto [actual, predicted, hits] = counts[label];
      if (actual + predicted == 0) continue;
      rows.push_back({{"class", dataset_.labels[label]},
                      {"samples", std::llround(actual)},
                      {"precision", hits / predicted},
                      {"recall", hits / actual},
                      {"f1", 2 * hits / (actual + predicted)}});
    }
    return rows;
  }

  // The scores of always answering the commonest class.
  Json baseline() const {
    const auto commonest = static_cast<int64_t>(dataset_.usual_answers.at(0));
    Confusion constant;
    for (const auto& [cell, count] : confusion_) constant[{cell.first, commonest}] += count;
    const std::string& label = dataset_.labels.at(commonest);
    const auto [accuracy, f1] = accuracy_and_f1(constant);
    return {{"label", label}, {"accuracy", accuracy}, {"f1", f1}};
  }

  // The mean AUROC of each class that occurs, against the rest.
  double mean_area_under_roc() const {
    double sum = 0;
    double count = 0;
    for (size_t label = 0; label < classes_; ++label) {
      if (positives_[label].empty() || negatives_[label].empty()) continue;
      sum += area_under_roc(positives_[label], negatives_[label]);
      ++count;
    }
    return sum / count;
  }

  const Dataset& dataset_;
  size_t classes_;
  size_t stride_;
  bool predicts_;
  size_t samples_ = 0;
  Confusion confusion_;
  WorstSamples worst_;
  std::vector<double> probabilities_;  // [sample][class]; of the last sample, unless it predicts
  // Each class's probability, in its own samples and in the others.
  std::vector<std::vector<double>> positives_;
  std::vector<std::vector<double>> negatives_;
  std::array<double, kConfidenceBins> overconfidence_{};
  double loss_sum_ = 0;
};

// Scores each step that has a label as a sample of its own.
class StepScorer final : public Scorer {
 public:
  StepScorer(const InferenceSettings& config, const Dataset& dataset)
      : dataset_(dataset), predicts_(config.predicts.has_value()), steps_(config, dataset) {}

  void add(const Sample& sample) override {
    const std::span<const float> labels = dataset_.targets_of(sample.window);
    std::vector<float> logits(sample.output.size() / labels.size());
    int64_t wrong = 0;
    Pair first_wrong{};
    for (size_t step = predicts_ ? 0 : sample.window.label; step < labels.size(); ++step) {
      if (labels[step] < 0) continue;
      for (size_t i = 0; i < logits.size(); ++i)
        logits[i] = sample.output[(i * labels.size()) + step];
      const Window own{.label = static_cast<int64_t>(labels[step])};
      steps_.add({own, {}, logits});
      const Pair pair{own.label, steps_.latest_answer()};
      if (Pair* place = shown_.next()) *place = pair;
      if (pair[0] != pair[1] && wrong++ == 0) first_wrong = pair;
    }
    ++samples_;
    worst_.add(sample.window, static_cast<double>(wrong), [&] {
      return Json{{"wrong_steps", wrong},
                  {"true", dataset_.labels[first_wrong[0]]},
                  {"predicted", dataset_.labels[first_wrong[1]]}};
    });
  }

  Scores scores() const override {
    Scores scores = steps_.scores();
    // Steps are too alike to count as samples where a score is judged against chance.
    scores.tables["labelled"] = {{"steps", std::exchange(scores.samples, samples_)}};
    scores.tables["worst"] = worst_.json(dataset_);
    return scores;
  }

  Json plot() const override { return {{"kind", "step_labels"}, {"steps", shown_.kept()}}; }
  Predictions predictions() const override { return steps_.predictions(); }

 private:
  using Pair = std::array<int64_t, 2>;  // a true and a predicted class

  const Dataset& dataset_;
  bool predicts_;
  ClassScorer steps_;
  int64_t samples_ = 0;
  Thinned<Pair> shown_{1000};
  WorstSamples worst_;
};

}  // namespace

std::unique_ptr<Scorer> step_scorer(const InferenceSettings& config, const Dataset& dataset) {
  return std::make_unique<StepScorer>(config, dataset);
}

std::unique_ptr<Scorer> class_scorer(const InferenceSettings& config, const Dataset& dataset) {
  return std::make_unique<ClassScorer>(config, dataset);
}

}  // namespace trainhost
