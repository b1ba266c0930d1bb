// What `predict` writes, as CSV. docs/export.md gives the columns.
#pragma once

#include <span>
#include <string>

#include "data/dataset.hpp"
#include "data/tasks/scores.hpp"

namespace trainhost {

class PredictionTable {
 public:
  // With `is_dated`, a forecast has a line for each of its steps.
  PredictionTable(const InferenceSettings& config, const Dataset& dataset, bool is_dated);

  std::string header(const Predictions& predictions) const;
  // `values` are the window's among the predictions.
  void add(const Window& window, const Predictions& predictions, std::span<const double> values,
           std::string& text) const;

 private:
  void add_number(double value, size_t target, std::string& text) const;
  void add_truths(const Origin& origin, std::string& text) const;
  // The likeliest class, or the labels that are more likely than not.
  std::string label_of(const Predictions& predictions, std::span<const double> values) const;
  // A line for each step that no earlier window has.
  void add_steps(const Window& window, const Predictions& predictions,
                 std::span<const double> values, std::string& text) const;
  // The time of the row that is `ahead` rows after the sample's last.
  std::string time_of(const Origin& origin, int64_t ahead) const;
  double truth_of(int64_t fact, size_t answer) const;

  const InferenceSettings& config_;
  const Dataset& dataset_;
  const Provenance& provenance_;
  bool is_dated_;
  std::string key_name_;  // these two are empty where the data has none
  std::string time_name_;
  bool has_truths_;
  bool numbers_steps_ = false;  // a row names a sample, whose steps are labelled
};

}  // namespace trainhost
