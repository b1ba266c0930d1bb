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

Schedule::Schedule(const TrainingSettings& config, int64_t updates_in_epoch)
    : config_(config),
      updates_in_epoch_(updates_in_epoch),
      warmup_epochs_(std::min(config.warmup_epochs, config.training_epochs - 1)) {
  const std::string& name = config.lr_scheduler;
  if (name.starts_with("cosine")) kind_ = Kind::cosine;
  if (name.starts_with("one")) kind_ = Kind::one_cycle;
  if (name.starts_with("step")) kind_ = Kind::step;
  if (name.starts_with("exponential")) kind_ = Kind::exponential;
  if (name.ends_with("plateau")) kind_ = Kind::plateau;
}

double Schedule::rate(int64_t epoch, int64_t update, const ScheduleState& state) const {
  const double highest = config_.learning_rate;
  if (epoch < warmup_epochs_)
    return highest * std::lerp(config_.warmup_factor, 1.0, ratio(epoch, warmup_epochs_));
  epoch -= warmup_epochs_;
  const double lowest = std::min(config_.lr_min, highest);
  if (kind_ == Kind::cosine)
    return cosine(highest, lowest, ratio(epoch, config_.training_epochs - warmup_epochs_));
  if (kind_ == Kind::one_cycle) return one_cycle((epoch * updates_in_epoch_) + update);
  int64_t drops = 0;
  if (kind_ == Kind::step) drops = epoch / config_.lr_step_size;
  if (kind_ == Kind::exponential) drops = epoch;
  if (kind_ == Kind::plateau) drops = state.plateaus;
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

void Schedule::observe(int64_t epoch, double loss, ScheduleState& state) const {
  if (epoch < warmup_epochs_) return;
  if (loss < state.lowest_loss - (1e-4 * std::abs(state.lowest_loss))) {
    state.lowest_loss = loss;
    state.stale = 0;
  } else if (++state.stale > config_.lr_patience) {
    ++state.plateaus;
    state.stale = 0;
  }
}

}  // namespace trainhost
