#include "session/stop_command.hpp"

#include <sstream>

#include "base/child_process.hpp"
#include "base/interrupt.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "store/records.hpp"

namespace trainhost {

std::string StopCommandObserver::reason_to_stop(const Record& record) {
  if (command_.run.empty()) return "";
  const Timeline::Phase phase(timeline_, "stop command");
  const bool stops = ranks_.is_first() && asks_to_stop(json_text(record_json(record)));
  return ranks_.any(stops) ? "stop_command asks for it" : "";
}

bool StopCommandObserver::asks_to_stop(const std::string& json) const {
  ChildResult result;
  try {
    result = run_child({.program = "/bin/sh",
                        .arguments = {"-c", command_.run},
                        .folder = command_.folder,
                        .input = json + "\n",
                        .timeout = timeout_,
                        .signal = pending_interrupt});
  } catch (const std::exception& error) {
    logger().warn("training.stop_command could not start ({}); training goes on", error.what());
    return false;
  }
  if (result.timed_out) {
    logger().warn(
        "training.stop_command was killed after stop_command_timeout, {}; training goes on",
        format_duration(timeout_));
    return false;
  }
  bool stops = false;
  std::istringstream lines(result.output + "\n" + result.errors);
  for (std::string line; std::getline(lines, line);) {
    if (line.ends_with('\r')) line.pop_back();
    if (lowercase(trimmed(line)) == "stop") {
      stops = true;
    } else if (!line.empty()) {
      logger().log(result.exit_code == 0 ? spdlog::level::info : spdlog::level::warn,
                   "stop_command: {}", line);
    }
  }
  if (result.exit_code != 0 && !stops && pending_interrupt() == 0) {
    logger().warn(
        "training.stop_command ended with code {}; training goes on until it prints `stop`",
        result.exit_code);
  }
  return stops;
}

}  // namespace trainhost
