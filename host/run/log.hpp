// Where spdlog's messages go: information to stdout, warnings and errors to stderr, and all of them
// to the run's log once it has one.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace trainhost {

void start_logging();
// quiet, normal or debug. The file gets everything whatever this is.
void set_verbosity(std::string_view verbosity);
// The file also gets what was logged before.
void log_to_file(const std::filesystem::path& path);
// For a rank other than 0: from now on, only errors are shown, and nothing is kept for a file.
void hold_back_log();
// Those since the last call.
std::vector<std::string> take_warnings();

// A line that stays below the messages, where stdout is a terminal. Empty removes it.
bool has_status_line();
void hide_status_line();
void set_status_line(const std::string& text);

}  // namespace trainhost
