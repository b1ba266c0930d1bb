// The command line.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "commands/bench/bench.hpp"

namespace trainhost {

struct Command;

// The options of `auto`, as they were typed.
struct SearchArguments {
  std::string target;
  std::string test;
  std::string time = "30s";
  std::string flash;
  std::string ram;
  std::string latency;
  int64_t candidates = 0;
};

struct Arguments {
  const Command* command = nullptr;  // null with --help or --version
  bool wants_version = false;
  std::string file;  // the first operand: a config, a run or a plugin
  std::string data;
  std::string events;
  std::string format;
  std::string prefix = "model";
  std::vector<std::string> runs;  // of report, or the configs of bench
  std::string backend = "auto";
  std::vector<std::string> plugin_folders;
  std::vector<std::string> overrides;
  std::string output;
  std::string assumed_device;
  std::string compile_backend;
  double timeout = 60;
  int64_t folds = 5;
  BenchOptions bench;
  SearchArguments search;
  bool overwrite = false;
  bool resume = false;
  bool profile = false;
  bool wants_float = false;
  bool wants_future = false;
  bool json = false;
  bool allows_programs = false;
  bool embeds_samples = false;

  Options options() const { return {backend, plugin_folders, allows_programs}; }
  Request request() const { return {file, overrides, options(), output, if_taken()}; }
  IfTaken if_taken() const {
    if (resume) return IfTaken::resume;
    return overwrite ? IfTaken::overwrite : IfTaken::refuse;
  }
};

// `words` leaves out the program's name.
Arguments parse_arguments(const std::vector<std::string>& words);

std::string usage();

// What follows an option in the help: "DIR", "onnx|c". Empty for a switch, or for no option.
std::string option_value_name(const std::string& option);

}  // namespace trainhost
