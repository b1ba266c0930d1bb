#include "train/monitor.hpp"

#include <cmath>

namespace trainhost {

Monitor::Monitor(const Config& config, bool has_validation)
    : metric_(config.monitor), min_delta_(config.early_stopping_min_delta) {
  if (metric_ == "auto") metric_ = has_validation ? "accuracy" : "train_loss";
  if (metric_ != "train_loss" && !has_validation) {
    config.reject("training.monitor",
                  metric_ +
                      " needs a validation split; give it a share in dataset.split_factor, "
                      "or monitor train_loss");
  }
  if (config.early_stopping) patience_ = config.early_stopping_patience;
}

Monitor::Rank Monitor::rank(const EpochRecord& record) const {
  if (metric_ == "train_loss" || !record.validation) return {-record.train_loss, 0};
  const Scores& scores = *record.validation;
  if (metric_ == "loss") return {-scores.loss, 0};
  return {metric_ == "f1" ? scores.f1 : scores.accuracy, -scores.loss};
}

bool Monitor::observe(const EpochRecord& record) {
  const Rank now = rank(record);
  const bool is_best =
      std::isfinite(now.first) && std::isfinite(now.second) && (!best_ || now > *best_);
  if (is_best) best_ = now;
  if (is_best && (min_delta_ == 0 || !last_gain_ || now.first - *last_gain_ > min_delta_)) {
    last_gain_ = now.first;
    stale_epochs_ = 0;
  } else {
    ++stale_epochs_;
  }
  return is_best;
}

}  // namespace trainhost
