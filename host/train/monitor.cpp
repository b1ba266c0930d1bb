#include "train/monitor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/suggestion.hpp"
#include "base/text.hpp"

namespace trainhost {

Monitor::Monitor(const TrainingSettings& config, std::vector<std::string> metrics,
                 bool has_validation)
    : metric_(lowercase(config.monitor)),
      min_delta_(config.early_stopping_min_delta),
      keeps_last_(config.keep_weights == "last") {
  std::string usual(config.task.monitor);
  // Accuracy would pick the weights that pass over the rare classes.
  if (config.class_weights) usual = "f1";
  if (metric_ == "auto") metric_ = has_validation ? usual : "train_loss";
  metrics.insert(metrics.begin(), "train_loss");
  if (std::ranges::count(metrics, metric_) == 0) {
    config.reject("training.monitor", fmt::format("this run has no metric {}; {}", quote(metric_),
                                                  suggest(metric_, metrics)));
  }
  if (metric_ != "train_loss" && !has_validation) {
    config.reject("training.monitor",
                  metric_ +
                      " needs a validation split; give it a share in dataset.split_factor, "
                      "or monitor train_loss");
  }
  if (config.early_stopping) patience_ = config.early_stopping_patience;
}

double Monitor::score_of(const Record& record) const {
  return metric_ == "train_loss" || !record.validation ? record.tally.mean_loss()
                                                       : (*record.validation)[metric_];
}

double Monitor::loss_of(const Record& record) const {
  return metric_ == "train_loss" || !record.validation ? record.tally.mean_loss()
                                                       : (*record.validation)["loss"];
}

Monitor::Rank Monitor::rank(const Record& record) const {
  return {higher_is_better(metric_) ? score_of(record) : -score_of(record), -loss_of(record)};
}

bool Monitor::observe(const Record& record, MonitorState& state) const {
  const Rank now = rank(record);
  const bool is_best =
      std::isfinite(now.first) && std::isfinite(now.second) && (!state.best || now > *state.best);
  if (is_best) state.best = now;
  if (is_best &&
      (min_delta_ == 0 || !state.last_gain || now.first - *state.last_gain > min_delta_)) {
    state.last_gain = now.first;
    state.stale = 0;
  } else {
    ++state.stale;
  }
  return is_best || keeps_last_;
}

}  // namespace trainhost
