#include "data/tasks/errors.hpp"

#include <cmath>

namespace trainhost {

double Errors::unit_of(int64_t answer) const {
  const std::vector<double>& scale = dataset_.target_scaling.scale;
  return scale.empty() ? 1 : scale[answer % scale.size()];
}

void Errors::add(int64_t answer, double predicted, double actual) {
  const Scaling& scaling = dataset_.target_scaling;
  if (!scaling.scale.empty()) {
    const size_t target = answer % scaling.scale.size();
    predicted = (predicted * scaling.scale[target]) + scaling.offset[target];
    actual = (actual * scaling.scale[target]) + scaling.offset[target];
  }
  Column& column = columns_[answer];
  const double error = std::abs(predicted - actual);
  column.squares += error * error;
  column.sizes += error;
  if (error != 0) column.relative_sizes += 2 * error / (std::abs(predicted) + std::abs(actual));
  const double before = actual - column.mean;
  column.mean += before / ++column.count;
  column.spread += before * (actual - column.mean);
}

Scores Errors::scores(int64_t first, int64_t end, int64_t step) const {
  const auto mean = [&](const auto& measure) {
    double sum = 0;
    double count = 0;
    for (int64_t i = first; i < end; i += step, ++count) sum += measure(columns_[i], unit_of(i));
    return sum / count;
  };
  const double mse = mean([](const Column& own, double) { return own.squares / own.count; });
  Scores scores;
  scores.add("mse", mse);
  scores.add("mae", mean([](const Column& own, double) { return own.sizes / own.count; }));
  scores.add("rmse", std::sqrt(mse));
  scores.add("r2", mean([](const Column& own, double) {
               if (own.spread == 0) return own.squares == 0 ? 1.0 : 0.0;  // as in scikit-learn
               return 1 - (own.squares / own.spread);
             }));
  scores.add("smape",
             mean([](const Column& own, double) { return 100 * own.relative_sizes / own.count; }));
  if (dataset_.target_scaling.scale.empty()) return scores;
  scores.add("mse_normalized", mean([](const Column& own, double unit) {
               return own.squares / own.count / (unit * unit);
             }));
  scores.add("mae_normalized",
             mean([](const Column& own, double unit) { return own.sizes / own.count / unit; }));
  return scores;
}

}  // namespace trainhost
