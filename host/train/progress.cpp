#include "train/progress.hpp"

#include <spdlog/spdlog.h>

#include <cmath>
#include <string>

#include "run/log.hpp"

namespace trainhost {

std::string describe_scores(const Scores& scores, std::span<const std::string> metrics) {
  std::string text;
  for (const std::string& metric : metrics) {
    const double value = scores[metric];
    if (std::isnan(value)) continue;
    const bool is_share =
        metric == "accuracy" || metric == "coverage" || metric == "false_alarm_rate";
    const bool is_plain =
        value == 0 || (std::abs(value) < 1e6 && (std::abs(value) >= 1e-3 || metric == "loss"));
    text += fmt::format("{}{} ", text.empty() ? "" : "  ", metric);
    if (is_share) {
      text += fmt::format("{:.2f}%", 100 * value);
    } else {
      text += is_plain ? fmt::format("{:.4f}", value) : fmt::format("{:.3e}", value);
    }
  }
  return text;
}

Progress::Progress(int64_t epochs, const std::string& metric)
    : epochs_(epochs),
      shown_{"loss", metric.ends_with("loss") ? "accuracy" : metric},
      draws_(has_status_line()) {}

Progress::~Progress() {
  if (draws_) set_status_line("");
}

void Progress::advance(int64_t epoch, double done, double loss) {
  constexpr int kWidth = 24;
  if (!draws_ || Clock::now() < next_draw_) return;
  next_draw_ = Clock::now() + std::chrono::milliseconds(100);
  const double share = (static_cast<double>(epoch - 1) + done) / static_cast<double>(epochs_);
  const double elapsed = std::chrono::duration<double>(Clock::now() - start_).count();
  const auto left = static_cast<int64_t>(elapsed * (1 - share) / share);
  set_status_line(fmt::format("[{:<{}}] {:3.0f}%  epoch {}/{}  loss {:.4f}  {}:{:02} left",
                              std::string(static_cast<size_t>(share * kWidth), '#'), kWidth,
                              100 * share, epoch, epochs_, loss, left / 60, left % 60));
}

void Progress::finish_epoch(const EpochRecord& record, bool is_best) const {
  const std::string validation =
      record.validation ? "  validation " + describe_scores(*record.validation, shown_) : "";
  spdlog::info("epoch {:{}}/{}  loss {:.4f}{}  {:.2f} s{}{}", record.epoch,
               std::to_string(epochs_).size(), epochs_, record.train_loss, validation,
               record.train_seconds, is_best ? "  best" : "",
               record.skipped_steps > 0
                   ? fmt::format("  ({} steps skipped for overflow)", record.skipped_steps)
                   : "");
}

}  // namespace trainhost
