#include "cli/arguments.hpp"

#include <algorithm>
#include <boost/program_options.hpp>
#include <filesystem>
#include <sstream>

#include "base/failure.hpp"
#include "base/suggestion.hpp"
#include "cli/commands.hpp"

namespace trainhost {
namespace {

namespace po = boost::program_options;

po::options_description describe_bench_options(BenchOptions& into) {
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
      "and at least this (default: 0)");
  add("summarize", po::value(&into.summarize)->value_name("FILE"),
      "print a saved report as Markdown, and time nothing");
  add("group-by-name", po::bool_switch(&into.group_by_name), "a table for each workload");
  return options;
}

po::options_description describe_search_options(SearchArguments& into) {
  po::options_description options("For auto", 100);
  auto add = options.add_options();
  add("target", po::value(&into.target)->value_name("COLUMN"),
      "what to predict: a name, or a place from 0");
  add("test", po::value(&into.test)->value_name("FILE"),
      "data to score the winner on (default: a tenth of the data)");
  add("time", po::value(&into.time)->value_name("DURATION"),
      "how long all of it takes (default: 30s)");
  add("flash", po::value(&into.flash)->value_name("SIZE"),
      "the most that the model's C may take, such as 64KiB");
  add("ram", po::value(&into.ram)->value_name("SIZE"), "likewise");
  add("latency", po::value(&into.latency)->value_name("DURATION"),
      "the most time for one result, such as 5ms");
  add("candidates", po::value(&into.candidates)->value_name("N"),
      "end after so many, which repeats exactly");
  return options;
}

po::options_description describe_options(Arguments& into) {
  po::options_description options("Options", 100);
  auto add = options.add_options();
  add("backend", po::value(&into.backend)->value_name("NAME|PATH"),
      "the plugin to train on (default: auto, the first to finish)");
  add("set", po::value(&into.overrides)->value_name("section.key=VALUE"),
      "override a config key with a YAML value; may be repeated");
  add("output", po::value(&into.output)->value_name("DIR"),
      "the run folder, or what another command writes");
  add("overwrite", po::bool_switch(&into.overwrite), "replace what is there");
  add("resume", po::bool_switch(&into.resume), "go on with the run that the folder holds, if any");
  add("profile", po::bool_switch(&into.profile), "time the phases and the layers, and advise");
  add("allow-programs", po::bool_switch(&into.allows_programs),
      "run the stop_command or target_compiler that a config or a run names");
  add("plugin-dir", po::value(&into.plugin_folders)->value_name("DIR"),
      "look for plugins here first; may be repeated");
  add("json", po::bool_switch(&into.json),
      "for inspect, check, evaluate, backends and check-plugin: print JSON");
  add("folds", po::value(&into.folds)->value_name("K"), "for cv (default: 5)");
  add("future", po::bool_switch(&into.wants_future),
      "for predict: only the forecast past the data's end, a dated line a step");
  add("events", po::value(&into.events)->value_name("FILE"),
      "for evaluate: score one long recording as a stream, against this table of start, end and "
      "label");
  add("format", po::value(&into.format)->value_name("onnx|c|tflite|arduino|zephyr|npu"),
      "for export");
  add("prefix", po::value(&into.prefix)->value_name("NAME"),
      "for export: what the C's names and files start with (default: model)");
  add("float", po::bool_switch(&into.wants_float), "use a quantized run's float model");
  add("embed-samples", po::bool_switch(&into.embeds_samples),
      "for export: test the C on samples of the data, which it then holds");
  add("assume-device", po::value(&into.assumed_device)->value_name("NAME"),
      "for check: estimate for a GPU that is not here, such as h100, a100, t4 or m2");
  add("compile-backend", po::value(&into.compile_backend)->value_name("NAME"),
      "for check-plugin: test this one (default: the plugin's choice, and eager)");
  add("timeout", po::value(&into.timeout)->value_name("SECONDS"),
      "for check-plugin: a call that takes longer has hung (default: 60)");
  add("version", "print the version");
  add("help,h", "print this help; with --backend, that plugin's options too");
  options.add(describe_search_options(into.search));
  options.add(describe_bench_options(into.bench));
  return options;
}

po::parsed_options parse_words(const std::vector<std::string>& words,
                               const po::options_description& options) {
  try {
    // Abbreviations are off, since a new option would break them.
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

// Takes the command's word, if there is one, off the front of `operands`.
const Command& take_command(std::vector<std::string>& operands) {
  if (operands.empty()) reject("no config file was given\n\n{}", usage());
  std::vector<std::string> words;
  for (const Command& command : std::span(commands()).subspan(1)) {
    if (command.word == operands[0]) {
      operands.erase(operands.begin());
      return command;
    }
    if (!command.help.empty()) words.push_back(command.word);
  }
  std::error_code unreadable;
  if (operands[0].find_first_of("./") == std::string::npos &&
      !std::filesystem::exists(operands[0], unreadable)) {
    reject("{} is neither a config file nor a command; {}", operands[0],
           suggest(operands[0], words));
  }
  return commands()[0];
}

}  // namespace

Arguments parse_arguments(const std::vector<std::string>& words) {
  Arguments arguments;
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
    arguments.wants_version = !given.contains("help");
    return arguments;
  }

  const Command& command = take_command(operands);
  const Operands& wanted = command.operands;
  const std::string name = command.word.empty() ? "training" : command.word;
  if (operands.size() > wanted.count && !wanted.takes_more) {
    reject("unexpected argument {} for {}; see trainhost --help", operands[wanted.count], name);
  }
  if (operands.size() < wanted.count ||
      (!wanted.words.empty() && std::ranges::count(wanted.words, operands[0]) == 0))
    reject("{} needs {}; see trainhost --help", name, wanted.needed);
  for (const auto& [option, value] : given) {
    if (!value.defaulted() && std::ranges::count(command.options, option) == 0) {
      reject("--{} does not apply to {}; see trainhost --help", option, name);
    }
  }
  if (arguments.resume && arguments.overwrite)
    reject("--resume keeps a run and --overwrite replaces it; give one of them");
  arguments.command = &command;
  if (wanted.takes_more) arguments.runs = operands;
  if (!operands.empty()) arguments.file = operands[0];
  if (wanted.count == 2) arguments.data = operands[1];
  return arguments;
}

std::string usage() {
  Arguments unused;
  std::ostringstream text;
  const auto line = [&](const std::string& form, const std::string& help) {
    text << fmt::format("  trainhost {:<26}{}\n", form, help);
  };
  text << "Usage:\n";
  line("[OPTIONS] config.yaml", commands()[0].help);
  line("--resume RUN", "go on with a run, from its folder");
  for (const Command& command : std::span(commands()).subspan(1)) {
    if (!command.help.empty()) line(command.word + " " + command.operands.synopsis, command.help);
  }
  text << "\n"
       << describe_options(unused)
       << "\nExit codes: 0 done; 1 failed check or unexpected error; 2 bad usage, config or "
          "data;\n3 backend "
          "unavailable; 4 refused by the pre-flight; 5 loss diverged; 130 or 143 interrupted.";
  return text.str();
}

std::string option_value_name(const std::string& option) {
  Arguments unused;
  const po::options_description options = describe_options(unused);
  const po::option_description* found = options.find_nothrow(option, false);
  return found == nullptr ? "" : found->format_parameter();
}

}  // namespace trainhost
