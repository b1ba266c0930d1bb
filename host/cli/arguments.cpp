#include "cli/arguments.hpp"

#include <algorithm>
#include <boost/program_options.hpp>
#include <filesystem>
#include <sstream>

#include "failure.hpp"
#include "plugin/probe.hpp"
#include "text/suggestion.hpp"

namespace trainhost {
namespace {

namespace po = boost::program_options;

struct Form {
  std::string word;  // empty for training
  Command command;
  size_t files;  // report and bench take more too
  std::vector<std::string> options;
};

const std::vector<Form>& forms() {
  static const std::vector<Form> table{
      {"",
       Command::train,
       1,
       {"backend", "set", "output", "overwrite", "resume", "profile", "plugin-dir"}},
      {"check", Command::check, 1, {"backend", "set", "plugin-dir", "json", "assume-device"}},
      {"sweep",
       Command::sweep,
       1,
       {"backend", "set", "output", "overwrite", "resume", "plugin-dir"}},
      {"report", Command::report, 1, {"output"}},
      {"predict",
       Command::predict,
       2,
       {"backend", "set", "plugin-dir", "float", "output", "overwrite"}},
      {"evaluate", Command::evaluate, 2, {"backend", "set", "plugin-dir", "float", "json"}},
      {"export",
       Command::export_model,
       1,
       {"backend", "plugin-dir", "float", "format", "output", "overwrite"}},
      {"bench",
       Command::bench,
       0,
       {"backend", "set", "plugin-dir", "output", "mode", "iterations", "warmup", "thresholds",
        "fail-on-thresholds", "write-thresholds", "threshold-multiplier", "threshold-floor-ms",
        "summarize", "group-by-name"}},
      {"backends", Command::backends, 0, {"json", "plugin-dir"}},
      {"models", Command::models, 0, {}},
      {"keys", Command::keys, 0, {}},
      {kProbeCommand, Command::probe, 1, {}}};
  return table;
}

po::options_description describe_bench_options(BenchArguments& into) {
  po::options_description options("For bench", 100);
  auto add = options.add_options();
  add("mode", po::value(&into.mode)->value_name("smoke|sweep"),
      "each workload's own batch (default), or several sizes");
  add("iterations", po::value(&into.iterations)->value_name("N"),
      "timed calls a case (default: 20)");
  add("warmup", po::value(&into.warmup)->value_name("N"), "calls before those (default: 3)");
  add("thresholds", po::value(&into.thresholds)->value_name("FILE"),
      "compare with these limits, or with DEVICE/MODE.json in this folder");
  add("fail-on-thresholds", po::bool_switch(&into.fail_on_thresholds),
      "exit with 1 unless every case is within its limit");
  add("write-thresholds", po::value(&into.write_thresholds)->value_name("FILE"),
      "save limits made from this run");
  add("threshold-multiplier", po::value(&into.threshold_multiplier)->value_name("X"),
      "a new limit is the mean times this (default: 6)");
  add("threshold-floor-ms", po::value(&into.threshold_floor_ms)->value_name("MS"),
      "and at least this (default: 3)");
  add("summarize", po::value(&into.summarize)->value_name("REPORT"),
      "print a saved report as Markdown, and time nothing");
  add("group-by-name", po::bool_switch(&into.group_by_name), "a table for each workload");
  return options;
}

po::options_description describe_options(Arguments& into) {
  po::options_description options("Options", 100);
  auto add = options.add_options();
  add("backend", po::value(&into.backend)->value_name("NAME|PATH"),
      "the plugin to train on (default: auto, the best device)");
  add("set", po::value(&into.overrides)->value_name("section.key=VALUE"),
      "override a config key with a YAML value; may be repeated");
  add("output", po::value(&into.output)->value_name("DIR"),
      "the run folder, or what another command writes");
  add("overwrite", po::bool_switch(&into.overwrite), "replace what is there");
  add("resume", po::bool_switch(&into.resume), "go on with the run that the folder holds, if any");
  add("profile", po::bool_switch(&into.profile), "time the phases and the layers, and advise");
  add("plugin-dir", po::value(&into.plugin_folders)->value_name("DIR"),
      "look for plugins here first; may be repeated");
  add("json", po::bool_switch(&into.json), "for check, evaluate and backends: print JSON");
  add("format", po::value(&into.format)->value_name("onnx|c"), "for export");
  add("float", po::bool_switch(&into.wants_float), "use a quantized run's float model");
  add("assume-device", po::value(&into.assumed_device)->value_name("NAME"),
      "for check: estimate for a GPU that is not here, such as h100, a100, t4 or m2");
  add("version", "print the version");
  add("help,h", "print this help");
  options.add(describe_bench_options(into.bench));
  return options;
}

po::parsed_options parse_words(const std::vector<std::string>& words,
                               const po::options_description& options) {
  try {
    // Without abbreviations, which a new option would break.
    return po::command_line_parser(words)
        .options(options)
        .style(po::command_line_style::unix_style ^ po::command_line_style::allow_guessing)
        .run();
  } catch (const po::unknown_option& error) {
    std::vector<std::string> names;
    for (const auto& option : options.options()) names.push_back("--" + option->long_name());
    const std::string given = error.get_option_name().substr(0, error.get_option_name().find('='));
    reject("unknown option {}; {}", given, suggest(given, names));
  }
}

const char* operands_of(const Form& form) {
  if (form.files == 2) return "a run folder and data";
  return form.command == Command::report || form.command == Command::export_model ? "a run folder"
                                                                                  : "a file";
}

// Takes the command's word, if there is one, off the front of `operands`.
const Form& take_form(std::vector<std::string>& operands) {
  if (operands.empty()) reject("no config file was given\n\n{}", usage());
  std::vector<std::string> words;
  for (const Form& form : std::span(forms()).subspan(1)) {
    if (form.word == operands[0]) {
      operands.erase(operands.begin());
      return form;
    }
    if (form.command != Command::probe) words.push_back(form.word);
  }
  std::error_code unreadable;
  if (operands[0].find_first_of("./") == std::string::npos &&
      !std::filesystem::exists(operands[0], unreadable)) {
    reject("{} is neither a config file nor a command; {}", operands[0],
           suggest(operands[0], words));
  }
  return forms()[0];
}

}  // namespace

Arguments parse_arguments(const std::vector<std::string>& words) {
  Arguments arguments;
  arguments.words = words;
  const po::options_description options = describe_options(arguments);
  po::variables_map given;
  std::vector<std::string> operands;
  try {
    const po::parsed_options parsed = parse_words(words, options);
    operands = po::collect_unrecognized(parsed.options, po::include_positional);
    po::store(parsed, given);
    po::notify(given);
  } catch (const po::error& error) {
    reject("{}; see trainhost --help", error.what());
  }
  if (given.contains("help") || given.contains("version")) {
    arguments.command = given.contains("help") ? Command::help : Command::version;
    return arguments;
  }

  const Form& form = take_form(operands);
  const std::string name = form.word.empty() ? "training" : form.word;
  const bool takes_more = form.command == Command::report || form.command == Command::bench;
  if (operands.size() > form.files && !takes_more) {
    reject("unexpected argument {} for {}; see trainhost --help", operands[form.files], name);
  }
  if (operands.size() < form.files)
    reject("{} needs {}; see trainhost --help", name, operands_of(form));
  for (const auto& [option, value] : given) {
    if (!value.defaulted() && std::ranges::count(form.options, option) == 0) {
      reject("--{} does not apply to {}; see trainhost --help", option, name);
    }
  }
  if (arguments.resume && arguments.overwrite)
    reject("--resume keeps a run and --overwrite replaces it; give one of them");
  arguments.command = form.command;
  if (takes_more) arguments.runs = operands;
  if (!operands.empty()) arguments.file = operands[0];
  if (form.files == 2) arguments.data = operands[1];
  return arguments;
}

std::string usage() {
  Arguments unused;
  std::ostringstream text;
  text
      << "Usage:\n"
         "  trainhost [OPTIONS] config.yaml   train, then test the best weights\n"
         "  trainhost --resume RUN            go on with a run, from its folder\n"
         "  trainhost check config.yaml       review the data, precision and memory; save nothing\n"
         "  trainhost sweep config.yaml       search over config keys, and rank the trials\n"
         "  trainhost report RUN...           write a run's report, or compare runs\n"
         "  trainhost predict RUN DATA        write a trained run's predictions, as CSV\n"
         "  trainhost evaluate RUN DATA       score a trained run on labelled data\n"
         "  trainhost export RUN --format F   write the model as onnx, or as c for a "
         "microcontroller\n"
         "  trainhost bench [config.yaml...]  time training steps, and check them against limits\n"
         "  trainhost backends [--json]       list the plugins and their devices\n"
         "  trainhost models                  list the named models\n"
         "  trainhost keys                    list the config's keys, as Markdown\n\n"
      << describe_options(unused)
      << "\nExit codes: 0 done; 1 failed check or unexpected error; 2 bad usage, config or "
         "data;\n3 backend "
         "unavailable; 4 refused by the pre-flight; 5 loss diverged; 130 or 143 interrupted.";
  return text.str();
}

}  // namespace trainhost
