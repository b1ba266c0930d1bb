// Where messages go: information to stdout, warnings and errors to stderr, and all of them to the
// run's log once it has one.
#pragma once

#include <spdlog/logger.h>

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace trainhost {

// trainhost's own logger, so that a program that links it keeps spdlog's default one to itself.
spdlog::logger& logger();

using LogListener = std::function<void(spdlog::level::level_enum level, const std::string& text)>;

// Gives one run a log of its own. The calls below act on the newest scope, and their effects end
// with it. A scope starts with the verbosity and the listener of the one around it.
class LogScope {
 public:
  // A listener gets the messages in place of stdout and stderr, from whichever thread logs them.
  explicit LogScope(LogListener listener = {});
  LogScope(const LogScope&) = delete;
  LogScope& operator=(const LogScope&) = delete;
  ~LogScope();

  // Calls `body`. Whatever that throws is written to the log's file, and thrown on as a Failure.
  template <class Body>
  auto run(const Body& body) const {
    try {
      return body();
    } catch (const std::exception& error) {
      rethrow_logged(error);
    }
  }

 private:
  [[noreturn]] static void rethrow_logged(const std::exception& error);
};

// Calls `body` with nothing shown or saved of what it logs, and returns its warnings.
std::vector<std::string> quietly(const std::function<void()>& body);

// `verbosity` is quiet, normal or debug. The file gets everything whatever this is.
void set_verbosity(std::string_view verbosity);

// The file also gets what the scope has logged before.
void log_to_file(const std::filesystem::path& path);

// For a rank other than 0: from now on, only errors are shown, and nothing is kept for a file.
void hold_back_log();
// The warnings since the last call.
std::vector<std::string> take_warnings();

// Lines that stay below the messages, where stdout is a terminal. An empty text removes them.
bool has_status_line();
void hide_status_line();
void set_status_line(const std::string& text);

}  // namespace trainhost
