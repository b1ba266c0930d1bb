// The command line.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "run/run_folder.hpp"

namespace trainhost {

enum class Command : uint8_t {
  help,
  version,
  train,
  check,
  sweep,
  report,
  predict,
  evaluate,
  export_model,
  bench,
  backends,
  models,
  keys,
  probe
};

struct BenchArguments {
  std::string mode = "smoke";
  int64_t iterations = 20;
  int64_t warmup = 3;
  std::string thresholds;
  std::string write_thresholds;
  std::string summarize;
  double threshold_multiplier = 6;
  double threshold_floor_ms = 3;
  bool fail_on_thresholds = false;
  bool group_by_name = false;
};

struct Arguments {
  std::vector<std::string> words;  // as they were given
  Command command = Command::help;
  std::string file;  // the config, the run, or the plugin to probe
  std::string data;
  std::string format;
  std::vector<std::string> runs;  // of report, or the configs of bench
  std::string backend = "auto";
  std::vector<std::string> plugin_folders;
  std::vector<std::string> overrides;
  std::string output;
  std::string assumed_device;
  BenchArguments bench;
  bool overwrite = false;
  bool resume = false;
  bool profile = false;
  bool wants_float = false;
  bool json = false;

  IfTaken if_taken() const {
    if (resume) return IfTaken::resume;
    return overwrite ? IfTaken::overwrite : IfTaken::refuse;
  }
};

// Without the program's name.
Arguments parse_arguments(const std::vector<std::string>& words);

std::string usage();

}  // namespace trainhost
