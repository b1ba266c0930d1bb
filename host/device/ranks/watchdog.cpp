#include "device/ranks/watchdog.hpp"

#include <unistd.h>

#include <chrono>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "base/text.hpp"

namespace trainhost {

void Watchdog::set_timeout(double seconds) {
  thread_ = {};
  if (seconds > 0)
    thread_ = std::jthread([this, seconds](const std::stop_token& stop) { guard(stop, seconds); });
}

// It counts ticks and reads no clock, so that the time of a suspended job does not count.
void Watchdog::guard(const std::stop_token& stop, double seconds) const {
  constexpr std::chrono::duration<double> kTick(0.02);
  uint64_t seen = 0;
  for (double waited = 0; !stop.stop_requested(); std::this_thread::sleep_for(kTick)) {
    const uint64_t now = edges_;
    waited = now == seen && now % 2 == 1 ? waited + kTick.count() : 0;
    seen = now;
    if (waited < seconds) continue;
    logger().error(
        "rank {} has waited {} for the others, so one of them has died, hangs or cannot be "
        "reached; "
        "go on from the last checkpoint with --resume, and raise training.rank_timeout if it was "
        "only slow",
        rank.load(), format_duration(seconds));
    _exit(static_cast<int>(ExitCode::unexpected));
  }
}

}  // namespace trainhost
