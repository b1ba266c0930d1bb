#include "train/progress.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <string>

#include "run/log.hpp"
#include "text/text.hpp"

namespace trainhost {

std::string format_metric(std::string_view metric, double value) {
  if (metric == "accuracy" || metric == "coverage" || metric == "false_alarm_rate")
    return fmt::format("{:.2f}%", 100 * value);
  const bool is_plain = value == 0 || (std::abs(value) < 1e6 && std::abs(value) >= 1e-3);
  const int decimals = std::abs(value) < 100 ? 4 : std::abs(value) < 10'000 ? 2 : 0;
  return is_plain ? fmt::format("{:.{}f}", value, decimals) : fmt::format("{:.3e}", value);
}

std::string describe_scores(const Scores& scores, std::span<const std::string> metrics) {
  std::string text;
  for (const std::string& metric : metrics) {
    if (std::isnan(scores[metric])) continue;
    text += fmt::format("{}{} {}", text.empty() ? "" : "  ", metric,
                        format_metric(metric, scores[metric]));
  }
  return text;
}

Progress::Progress(const Config& config, const std::string& metric, int64_t updates_in_epoch,
                   int64_t first_step)
    : config_(config),
      last_step_(config.total_updates(updates_in_epoch)),
      first_step_(first_step),
      shown_{"loss", metric.ends_with("loss") ? "accuracy" : metric},
      draws_(has_status_line()) {}

Progress::~Progress() {
  if (draws_) set_status_line("");
}

void Progress::advance(const TrainingState& state, Clock::time_point now) {
  constexpr int kWidth = 24;
  if (!draws_ || now < next_draw_) return;
  next_draw_ = now + std::chrono::milliseconds(100);
  const auto steps_left = static_cast<double>(std::max<int64_t>(0, last_step_ - state.global_step));
  double share = 1 - (steps_left / static_cast<double>(std::max<int64_t>(1, last_step_)));
  double left = seconds_between(start_, now) * steps_left /
                static_cast<double>(state.global_step - first_step_);
  if (config_.max_time > 0) {
    share = std::clamp(state.seconds() / config_.max_time, share, 1.0);
    left = std::clamp(config_.max_time - state.seconds(), 0.0, left);
  }
  const auto whole = static_cast<int64_t>(left);
  set_status_line(fmt::format("[{:<{}}] {:3.0f}%  epoch {}/{}  loss {:.4f}  {}:{:02} left",
                              std::string(static_cast<size_t>(share * kWidth), '#'), kWidth,
                              100 * share, state.epochs + 1, config_.training_epochs,
                              state.epoch.mean_loss(), whole / 60, whole % 60));
}

void Progress::show(const Record& record, bool is_last) const {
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
  spdlog::info("{}", line);
}

}  // namespace trainhost
