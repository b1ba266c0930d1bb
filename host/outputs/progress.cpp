#include "outputs/progress.hpp"

#include <algorithm>
#include <cmath>
#include <string>

#include <csignal>

#include "base/interrupt.hpp"
#include "base/log.hpp"
#include "base/text.hpp"

namespace trainhost {

ProgressLog::ProgressLog(const TrainingSettings& config, const std::string& metric,
                         int64_t updates_in_epoch, int64_t first_step, ProgressCallback callback)
    : config_(config),
      last_step_(config.total_updates(updates_in_epoch)),
      first_step_(first_step),
      shown_{"loss", metric.ends_with("loss") ? "accuracy" : metric},
      callback_(std::move(callback)),
      draws_(has_status_line()) {}

ProgressLog::~ProgressLog() {
  if (draws_) set_status_line("");
}

Progress ProgressLog::measure(const TrainingState& state, Clock::time_point now) const {
  const auto steps_left = static_cast<double>(std::max<int64_t>(0, last_step_ - state.global_step));
  double share = 1 - (steps_left / static_cast<double>(std::max<int64_t>(1, last_step_)));
  double left = seconds_between(start_, now) * steps_left /
                static_cast<double>(state.global_step - first_step_);
  if (config_.max_time > 0) {
    share = std::clamp(state.seconds() / config_.max_time, share, 1.0);
    left = std::clamp(config_.max_time - state.seconds(), 0.0, left);
  }
  return {share, state.epochs + 1, config_.training_epochs, state.epoch.mean_loss(), left};
}

void ProgressLog::on_update(const TrainingState& state, Clock::time_point now) {
  constexpr int kWidth = 24;
  if ((!draws_ && !callback_) || now < next_draw_) return;
  next_draw_ = now + std::chrono::milliseconds(100);
  const Progress progress = measure(state, now);
  if (callback_ && !callback_(progress)) note_interrupt(SIGINT);
  if (!draws_) return;
  const auto left = static_cast<int64_t>(progress.seconds_left);
  set_status_line(fmt::format("[{:<{}}] {:3.0f}%  epoch {}/{}  loss {:.4f}  {}:{:02} left",
                              std::string(static_cast<size_t>(progress.share * kWidth), '#'),
                              kWidth, 100 * progress.share, progress.epoch, progress.epochs,
                              progress.loss, left / 60, left % 60));
}

void ProgressLog::on_record(const Record& record, bool is_last) {
  const bool ends_epoch = record.kind == Record::Kind::epoch;
  if (ends_epoch && !is_last && record.epoch % config_.log_every_epochs != 0) return;
  const Tally& tally = record.tally;
  std::string line = ends_epoch ? fmt::format("epoch {:{}}/{}", record.epoch,
                                              std::to_string(config_.training_epochs).size(),
                                              config_.training_epochs)
                                : fmt::format("  step {}", record.global_step);
  line += "  loss " + format_metric("loss", tally.mean_loss());
  if (record.validation) line += "  validation " + describe_scores(*record.validation, shown_);
  if (ends_epoch) line += fmt::format("  {:.2f} s", tally.seconds);
  if (config_.track_performance_metrics && tally.work.seconds > 0) {
    line += fmt::format("  {} samples/s",
                        format_count(std::llround(static_cast<double>(tally.work.all_samples) /
                                                  tally.work.mean_seconds)));
  }
  if (record.is_best && config_.keep_weights == "best") line += "  best";
  if (tally.skipped_steps > 0)
    line += fmt::format("  ({} steps skipped for overflow)", tally.skipped_steps);
  logger().info("{}", line);
}

}  // namespace trainhost
