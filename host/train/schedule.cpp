#include "train/schedule.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace trainhost {
namespace {

double ratio(int64_t part, int64_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

double cosine(double from, double to, double progress) {
  return to + ((from - to) * (1 + std::cos(std::numbers::pi * progress)) / 2);
}

}  // namespace

Schedule::Schedule(const Config& config, int64_t updates_in_epoch)
    : config_(config),
      updates_in_epoch_(updates_in_epoch),
      warmup_epochs_(std::min(config.warmup_epochs, config.training_epochs - 1)) {}

double Schedule::rate(int64_t epoch, int64_t update) const {
  const double highest = config_.learning_rate;
  if (epoch < warmup_epochs_)
    return highest * std::lerp(config_.warmup_factor, 1.0, ratio(epoch, warmup_epochs_));
  epoch -= warmup_epochs_;
  const double lowest = std::min(config_.lr_min, highest);
  const std::string& name = config_.lr_scheduler;
  if (name.starts_with("cosine"))
    return cosine(highest, lowest, ratio(epoch, config_.training_epochs - warmup_epochs_));
  if (name.starts_with("one")) return one_cycle((epoch * updates_in_epoch_) + update);
  int64_t drops = 0;
  if (name.starts_with("step")) drops = epoch / config_.lr_step_size;
  if (name.starts_with("exponential")) drops = epoch;
  if (name.ends_with("plateau")) drops = plateaus_;
  return std::max(lowest, highest * std::pow(config_.lr_gamma, drops));
}

double Schedule::one_cycle(int64_t update) const {
  const double highest = config_.learning_rate;
  const double start = highest / 25;
  const auto updates =
      static_cast<double>((config_.training_epochs - warmup_epochs_) * updates_in_epoch_);
  const double peak = (0.3 * updates) - 1;
  const auto now = static_cast<double>(update);
  if (now < peak) return cosine(start, highest, now / peak);
  return cosine(highest, start / 1e4, (now - peak) / (updates - 1 - peak));
}

void Schedule::observe(int64_t epoch, double loss) {
  if (epoch < warmup_epochs_) return;
  if (loss < lowest_loss_ - (1e-4 * std::abs(lowest_loss_))) {
    lowest_loss_ = loss;
    stale_epochs_ = 0;
  } else if (++stale_epochs_ > config_.lr_patience) {
    ++plateaus_;
    stale_epochs_ = 0;
  }
}

}  // namespace trainhost
