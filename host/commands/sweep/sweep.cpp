#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "base/clock.hpp"
#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/interrupt.hpp"
#include "base/log.hpp"
#include "base/url.hpp"
#include "commands/commands.hpp"
#include "commands/sweep/ledger.hpp"
#include "commands/sweep/trials.hpp"
#include "config/config.hpp"
#include "config/programs.hpp"
#include "device/ranks/launch.hpp"
#include "outputs/report/facts.hpp"
#include "outputs/report/pages.hpp"

namespace trainhost {
namespace {

constexpr int64_t kUsualTrials = 20;
constexpr int64_t kMostTrials = 10'000;
constexpr size_t kComparedTrials = 5;
constexpr double kSecondsBetweenReports = 2;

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
    logger().warn("only the first {} of the grid's {} points are tried; random would spread them",
                  wanted, grid);
  return grid > 0 ? std::min(grid, wanted) : wanted;
}

// A trial gets its values with --set, which must not pass for the user's consent.
void require_consent_for_trials(const Config& config, const std::vector<Dimension>& space,
                                bool is_allowed) {
  require_consent(config, is_allowed);
  if (is_allowed || config.is_typed("sweep.parameters")) return;
  for (const Dimension& dimension : space) {
    const auto is_within = [&](const char* key) { return dimension.key.starts_with(key); };
    if (std::ranges::any_of(kProgramKeys, is_within) ||
        is_within("train_logging.mlflow_tracking_uri")) {
      config.reject(
          "sweep.parameters",
          dimension.key + " names a program or a server; if you trust it, add --allow-programs");
    }
  }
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

// Until `planned` have ended, no other values are left, or an interrupt.
void run_trials(const Request& request, const Config& config, const std::vector<Dimension>& space,
                const RunFolder& folder, int64_t planned, Ledger& ledger) {
  Clock::time_point next_report = Clock::now();
  const auto take = [&](size_t index, const Position& position, const std::string& error) {
    const RunFolder trial = trial_folder(folder, index);
    Json summary = read_json_file(trial.summary());
    if (!error.empty() && field(summary, "/error") != error) summary = nullptr;  // an earlier try's
    ledger.set(index, position, summary, error);
    logger().log(error.empty() ? spdlog::level::info : spdlog::level::warn, "{} {}",
                 run_name(trial), ledger.describe(index));
    // The page takes as long as a small trial does.
    if (!config.report || Clock::now() < next_report) return;
    write_report(folder, ledger);
    next_report = seconds_from_now(kSecondsBetweenReports);
  };
  TrialRunner runner(request, config.choices);
  const auto start = [&](size_t index, const Position& position, SideBySide::Outlook outlook) {
    if (pending_interrupt() != 0) return;
    const std::vector<std::string> assignments = ledger.assignments(position);
    logger().info("trial {}/{}  {}", index + 1, planned,
                  without_secrets(fmt::format("{}", fmt::join(assignments, "  "))));
    runner.start(trial_folder(folder, index), assignments, outlook,
                 std::bind_front(take, index, position));
  };
  const std::vector<size_t> unstarted = ledger.unstarted();
  int64_t left = std::ssize(unstarted);
  for (const size_t index : unstarted)
    start(index, ledger.outcomes()[index].position, {left--, planned});
  runner.finish();

  const std::string& method = config.sweep_method;
  for (std::vector<Outcome> tried = ledger.outcomes(); std::ssize(tried) < planned;) {
    const size_t index = tried.size();
    const size_t needed = costs_needed(method, index);
    runner.finish(index - needed);
    if (pending_interrupt() != 0) break;
    if (needed > 0) std::ranges::copy(ledger.outcomes(), tried.begin());
    const std::optional<Position> position = next_position(method, space, tried, config.seed);
    if (!position) {
      logger().info("no other values are left to try");
      break;
    }
    const int64_t remaining = planned - std::ssize(tried);
    tried.push_back({*position});
    start(index, *position,
          {remaining, needed > 0 ? static_cast<int64_t>(kGuidedAtOnce) : planned});
  }
  runner.finish();
}

}  // namespace

int run_sweep(const Request& request) {
  if (launched_ranks() > 0)
    reject("a sweep is one process; start it without mpirun or srun, and set training.num_gpus");
  Config config = load_config(request.file, request.overrides);
  set_verbosity(config.verbosity);
  if (config.skip_train) config.reject("testing.skip_train", "a sweep trains; remove this");
  const std::vector<Dimension> space = read_space(config);
  const int64_t planned = planned_trials(config, space);
  require_consent_for_trials(config, space, request.options.allows_programs);
  RunDestination destination(config.projects_path, config.run_name, config, "sweep", request.output,
                             request.if_taken);
  if (destination.resumes() && is_present(destination.folder().config()))
    reject("{}: holds a run, and no sweep; choose another --output",
           destination.folder().path.string());
  catch_interrupts();
  const RunFolder& folder = destination.claim();
  for (size_t index = 0; request.if_taken == IfTaken::overwrite && index < kMostTrials; ++index)
    remove_run(trial_folder(folder, index));
  choose_for_trials(folder, config);
  Ledger ledger(folder, config, space);
  log_to_file(folder.log());
  ledger.save();
  logger().info("sweep    {}: {} trials by {}, {} of them done", folder.path.string(), planned,
                config.sweep_method, ledger.size());

  run_trials(request, config, space, folder, planned, ledger);
  if (config.report && ledger.size() > 0) write_report(folder, ledger);

  logger().info("");
  for (const std::string& line : table_lines(ledger.table())) logger().info("{}", line);
  if (pending_interrupt() != 0) {
    logger().warn("interrupted after {} trials; add --resume to go on", ledger.size());
    return 128 + pending_interrupt();
  }
  if (ledger.ranking().empty())
    reject("{}: no trial has a score; mend what they report, and add --overwrite",
           folder.path.string());
  logger().info("\nthe best is {}", trial_folder(folder, ledger.ranking().front()).path.string());
  return 0;
}

}  // namespace trainhost
