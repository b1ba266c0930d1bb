#include "train/monitor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "text/suggestion.hpp"
#include "text/text.hpp"

namespace trainhost {

Monitor::Monitor(const Config& config, const Dataset& dataset, bool has_validation)
    : metric_(lowercase(config.monitor)), min_delta_(config.early_stopping_min_delta) {
  const char* usual = config.task == Task::classification ? "accuracy" : "loss";
  if (metric_ == "auto") metric_ = has_validation ? usual : "train_loss";
  std::vector<std::string> metrics{"train_loss"};
  for (const auto& [name, value] : make_scorer(config, dataset)->scores().metrics)
    metrics.push_back(name);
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

double Monitor::loss_of(const EpochRecord& record) const {
  return metric_ == "train_loss" || !record.validation ? record.train_loss
                                                       : (*record.validation)["loss"];
}

Monitor::Rank Monitor::rank(const EpochRecord& record) const {
  if (metric_ == "train_loss" || !record.validation) return {-record.train_loss, 0};
  const double score = (*record.validation)[metric_];
  return {higher_is_better(metric_) ? score : -score, -loss_of(record)};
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
