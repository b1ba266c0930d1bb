#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace trainhost {

struct Child {
  std::filesystem::path program;
  std::vector<std::string> arguments{};
  std::filesystem::path folder{};  // empty for this process's
  std::string input{};
  bool shares_output = false;  // it writes to this process's stdout and stderr, and none is kept
  double timeout = 0;          // in seconds; 0 is none
  // Asked every so often for a signal to send the child. The first that is not 0 is sent.
  std::function<int()> signal{};
  // Gets each line of stdout as it comes, in place of `output`. Each starts the timeout anew.
  std::function<void(std::string_view)> on_line{};
};

struct ChildResult {
  bool timed_out = false;  // it was then killed, with its own children
  int exit_code = 0;       // 128 plus the signal, if one ended it
  std::string output;      // the last megabyte of each
  std::string errors;
};

// Runs a program, without a shell, in a process group of its own, which Ctrl-C does not reach. On
// Linux it gets SIGTERM if this process dies.
ChildResult run_child(const Child& child);

// For a child that loads a plugin: sends whatever else is printed to stderr, and returns the
// descriptor of what was stdout.
int set_output_aside();

}  // namespace trainhost
