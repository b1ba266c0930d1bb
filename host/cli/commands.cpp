#include "cli/commands.hpp"

#include <fmt/format.h>

#include "commands/commands.hpp"
#include "commands/conformance/suite.hpp"
#include "config/keys.hpp"
#include "device/probe.hpp"
#include "device/workload_probe.hpp"

namespace trainhost {
namespace {

int check_command(const Arguments& arguments) {
  return run_check(arguments.request(), arguments.assumed_device, arguments.json);
}

int inspect_command(const Arguments& arguments) {
  return run_inspection(arguments.request(), arguments.json);
}

int sweep_command(const Arguments& arguments) {
  return run_sweep(arguments.request());
}

int cv_command(const Arguments& arguments) {
  return run_cross_validation(arguments.request(), arguments.folds);
}

int report_command(const Arguments& arguments) {
  return write_report_page(arguments.runs, arguments.output);
}

int bench_command(const Arguments& arguments) {
  BenchOptions bench = arguments.bench;
  bench.configs = arguments.runs;
  return run_bench(arguments.request(), bench);
}

int keys_command(const Arguments& /*arguments*/) {
  fmt::print("{}", key_reference());
  return 0;
}

int schema_command(const Arguments& /*arguments*/) {
  fmt::print("{}\n", config_schema());
  return 0;
}

int probe_command(const Arguments& arguments) {
  print_probe(arguments.file);
  return 0;
}

int appraise_command(const Arguments& arguments) {
  print_appraisal(arguments.file);
  return 0;
}

int run_checks_command(const Arguments& arguments) {
  conformance::run_checks_here({arguments.file, arguments.compile_backend},
                               std::stoul(arguments.data));
  return 0;
}

}  // namespace

const std::vector<Command>& commands() {
  static const Operands config{"config.yaml", "a file", 1};
  static const Operands run_and_data{"RUN DATA", "a run folder and data", 2};
  static const std::vector<Command> table{
      {"",
       config,
       "train, then test the best weights",
       {"backend", "set", "output", "overwrite", "resume", "profile", "plugin-dir",
        "allow-programs"},
       train_command},
      {"auto",
       {"DATA|config.yaml", "data or a config", 1},
       "find the best model in the time given",
       {"backend", "set", "target", "test", "time", "flash", "ram", "latency", "candidates",
        "output", "overwrite", "resume", "plugin-dir", "allow-programs"},
       auto_command},
      {"inspect",
       {"DATA|config.yaml", "data or a config", 1},
       "show how the data is read and split; train nothing",
       {"set", "json"},
       inspect_command},
      {"check",
       config,
       "review the data, precision and memory; save nothing",
       {"backend", "set", "plugin-dir", "json", "assume-device", "allow-programs"},
       check_command},
      {"sweep",
       config,
       "search over config keys, and rank the trials",
       {"backend", "set", "output", "overwrite", "resume", "plugin-dir", "allow-programs"},
       sweep_command},
      {"cv",
       config,
       "cross-validate by group, by time or stratified",
       {"backend", "set", "folds", "output", "overwrite", "resume", "plugin-dir", "allow-programs"},
       cv_command},
      {"report",
       {"RUN...", "a run folder", 1, true},
       "write a run's report, or compare runs",
       {"output"},
       report_command},
      {"predict",
       run_and_data,
       "write a trained run's predictions, as CSV",
       {"backend", "set", "plugin-dir", "float", "future", "output", "overwrite"},
       predict_command},
      {"evaluate",
       run_and_data,
       "score a trained run on labelled data",
       {"backend", "set", "plugin-dir", "float", "json", "events"},
       evaluate_command},
      {"export",
       {"RUN --format F", "a run folder", 1},
       "write a run's model, or a model file, for another runtime or for firmware",
       {"backend", "set", "plugin-dir", "float", "format", "output", "overwrite", "allow-programs",
        "embed-samples", "prefix"},
       export_command},
      {"bench",
       {"[config.yaml...]", "", 0, true},
       "time training steps, and check them against limits",
       {"backend", "set", "plugin-dir", "output", "mode", "iterations", "warmup", "thresholds",
        "fail-on-thresholds", "write-thresholds", "threshold-multiplier", "threshold-floor-ms",
        "summarize", "group-by-name"},
       bench_command},
      {"backends",
       {},
       "list the plugins and their devices",
       {"json", "plugin-dir"},
       backends_command},
      {"check-plugin",
       {"PATH|NAME", "a plugin's file or name", 1},
       "test a plugin against the ABI's specification",
       {"json", "plugin-dir", "compile-backend", "timeout"},
       check_plugin_command},
      {"models", {}, "list the named models", {}, models_command},
      {"keys", {}, "list the config's keys, as Markdown", {}, keys_command},
      {"schema", {}, "print the config's JSON Schema, for editors", {}, schema_command},
      {"completion",
       {"SHELL", "bash, zsh or fish", 1, false, {"bash", "zsh", "fish"}},
       "print the completion script for bash, zsh or fish",
       {},
       completion_command},
      {"complete-line", {"", "a line", 1}, "", {}, complete_line_command},
      {kProbeCommand, {"", "a file", 1}, "", {}, probe_command},
      {kAppraiseCommand, {"", "a file", 1}, "", {}, appraise_command},
      {conformance::kChildCommand,
       {"", "a file and a number", 2},
       "",
       {"compile-backend"},
       run_checks_command}};
  return table;
}

}  // namespace trainhost
