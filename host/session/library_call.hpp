// What surrounds each call of the library's public functions.
#pragma once

#include <mutex>
#include <trainhost/session.hpp>

#include "base/log.hpp"

namespace trainhost {

// The log, the noted interrupt and a plugin's threads belong to the process, so calls take turns.
std::recursive_mutex& library_mutex();

class Ranks;

// Calls `body` among the ranks that a launcher has started, and ends with them all.
RunResult with_ranks(const RunOptions& run, bool is_in_files,
                     const std::function<RunResult(Ranks&)>& body);

// Calls `body` with a log of its own, and throws only Failures.
template <class Body>
auto library_call(const Options& options, const Body& body) {
  const std::scoped_lock lock(library_mutex());
  LogListener listener;
  if (options.on_message) {
    listener = [&](spdlog::level::level_enum level, const std::string& text) {
      options.on_message(text, level >= spdlog::level::warn);
    };
  }
  return LogScope(std::move(listener)).run(body);
}

}  // namespace trainhost
