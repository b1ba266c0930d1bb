#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "child_process.hpp"
#include "cli/commands.hpp"
#include "failure.hpp"
#include "installation.hpp"
#include "report/facts.hpp"
#include "report/pages.hpp"
#include "run/files.hpp"
#include "run/log.hpp"
#include "sweep/ledger.hpp"
#include "train/interrupt.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kUsualTrials = 20;
constexpr int64_t kMostTrials = 10'000;
constexpr size_t kComparedTrials = 5;

int64_t planned_trials(const Config& config, const std::vector<Dimension>& space) {
  const int64_t grid = grid_size(space);
  const int64_t wanted =
      config.sweep_trials.value_or(config.sweep_method == "grid" ? grid : kUsualTrials);
  if (wanted > kMostTrials) {
    config.reject(
        "sweep.parameters",
        fmt::format("the grid has more than {} points; list fewer values, or set sweep.method: tpe",
                    kMostTrials));
  }
  if (config.sweep_method == "grid" && wanted < grid)
    spdlog::warn("only the first {} of the grid's {} points are tried; random would spread them",
                 wanted, grid);
  return grid > 0 ? std::min(grid, wanted) : wanted;
}

void remove_trials(const RunFolder& folder) {
  std::error_code absent;
  for (size_t index = 0; index < kMostTrials; ++index) {
    const RunFolder trial = trial_folder(folder, index);
    if (!is_present(trial.log())) continue;
    for (const fs::path& file : trial.files()) fs::remove(file, absent);
    fs::remove(trial.log(), absent);
    fs::remove(trial.path, absent);  // unless the user has put something there
  }
}

// A process of its own, so that its memory is its own, and its crash is not the sweep's.
ChildResult run_trial(const Arguments& arguments, const RunFolder& folder,
                      const std::vector<std::string>& assignments) {
  std::vector<std::string> words{"--resume", "--output=" + folder.path.string(),
                                 "--backend=" + arguments.backend};
  for (const std::string& plugins : arguments.plugin_folders)
    words.push_back("--plugin-dir=" + plugins);
  for (const std::string& assignment : arguments.overrides) words.push_back("--set=" + assignment);
  for (const std::string& assignment : assignments) words.push_back("--set=" + assignment);
  words.insert(words.end(),
               {"--set=sweep.parameters=", "--set=sweep.trials=", fs::absolute(arguments.file)});
  return run_child({.program = program_path(), .arguments = words, .signal = pending_interrupt});
}

// Passes on each of a trial's warnings that no earlier trial had, and returns its error.
std::string sort_messages(const std::string& text, std::set<std::string>& warned) {
  std::vector<std::string> messages;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (messages.empty() || line.starts_with("warning: ") || line.starts_with("error: ")) {
      messages.push_back(line);
    } else {
      messages.back() += "\n" + line;
    }
  }
  std::string error;
  for (const std::string& message : messages) {
    const std::string content = message.substr(std::min(message.size(), message.find(": ") + 2));
    if (message.starts_with("error: ")) {
      error = content;
    } else if (!content.starts_with("interrupted") &&
               content.find("no effect here") == std::string::npos &&
               warned.insert(message).second) {
      spdlog::warn("{}", message.starts_with("warning: ") ? content : message);
    }
  }
  return error;
}

void write_report(const RunFolder& folder, const Ledger& ledger) {
  std::vector<RunView> best;
  for (const size_t trial : ledger.ranking()) {
    const RunFolder run = trial_folder(folder, trial);
    if (best.size() < kComparedTrials && is_present(run.summary())) best.push_back(read_run(run));
  }
  replace_file(folder.report(),
               comparison_page("Sweep " + run_name(folder), best,
                               section("Ranking", table_html(ledger.table()))),
               Durability::unsynced);
}

}  // namespace

int sweep_command(const Arguments& arguments) {
  const Config config = load_config(arguments.file, arguments.overrides);
  set_verbosity(config.verbosity);
  if (config.skip_train) config.reject("testing.skip_train", "a sweep trains; remove this");
  const std::vector<Dimension> space = read_space(config);
  const int64_t planned = planned_trials(config, space);
  RunDestination destination(config, "sweep", arguments.output, arguments.if_taken());
  if (destination.resumes() && is_present(destination.folder().config()))
    reject("{}: holds a run, and no sweep; choose another --output",
           destination.folder().path.string());
  catch_interrupts();
  const RunFolder& folder = destination.claim();
  if (arguments.overwrite) remove_trials(folder);
  Ledger ledger(folder, config, space);
  log_to_file(folder.log());
  ledger.save();
  spdlog::info("sweep    {}: {} trials by {}, {} of them done", folder.path.string(), planned,
               config.sweep_method, ledger.size());

  std::set<std::string> warned;
  while (std::cmp_less(ledger.size(), planned) && pending_interrupt() == 0) {
    const std::optional<Position> position =
        next_position(config.sweep_method, space, ledger.outcomes(), config.seed);
    if (!position) {
      spdlog::info("no other values are left to try");
      break;
    }
    const RunFolder trial = trial_folder(folder, ledger.size());
    const std::vector<std::string> assignments = ledger.assignments(*position);
    spdlog::info("trial {}/{}  {}", ledger.size() + 1, planned, fmt::join(assignments, "  "));
    const ChildResult child = run_trial(arguments, trial, assignments);
    const std::string error = sort_messages(child.errors, warned);
    if (child.exit_code != 0 && pending_interrupt() != 0) break;
    // Any other failure is the machine's, and says nothing of these values.
    const auto code = static_cast<ExitCode>(child.exit_code);
    const bool is_own_fault = (code == ExitCode::bad_input && !is_present(trial.checkpoint())) ||
                              code == ExitCode::refused || code == ExitCode::diverged;
    if (code != ExitCode::done && !is_own_fault) {
      fail(child.exit_code < 128 ? code : ExitCode::unexpected,
           "{}: {}; afterwards, add --resume to go on with the sweep", trial.path.string(),
           error.empty() ? fmt::format("was ended by signal {}", child.exit_code - 128) : error);
    }
    ledger.add(*position, read_json_file(trial.summary()), code == ExitCode::done ? "" : error);
    spdlog::log(code == ExitCode::done ? spdlog::level::info : spdlog::level::warn, "{} {}",
                run_name(trial), ledger.describe(ledger.size() - 1));
    if (config.report) write_report(folder, ledger);
  }

  spdlog::info("");
  for (const std::string& line : table_lines(ledger.table())) spdlog::info("{}", line);
  if (pending_interrupt() != 0) {
    spdlog::warn("interrupted after {} trials; add --resume to go on", ledger.size());
    return 128 + pending_interrupt();
  }
  if (ledger.ranking().empty())
    reject("{}: no trial has a score; mend what they report, and add --overwrite",
           folder.path.string());
  spdlog::info("\nthe best is {}", trial_folder(folder, ledger.ranking().front()).path.string());
  return 0;
}

}  // namespace trainhost
