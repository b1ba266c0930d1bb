#include "commands/sweep/trials.hpp"

#include <cstdlib>

#include "base/failure.hpp"
#include "base/interrupt.hpp"
#include "base/log.hpp"
#include "base/text_file.hpp"

namespace trainhost {
namespace {

Options collecting_warnings(Options options, std::vector<std::string>& warnings) {
  options.on_message = [&](const std::string& text, bool is_warning) {
    if (is_warning) warnings.push_back(text);
  };
  return options;
}

// Whether a trial has failed for a reason that says nothing of its values.
bool is_fatal(const Json& report) {
  const ExitCode code = report.value("code", ExitCode::bad_input);
  return code != ExitCode::bad_input && code != ExitCode::refused && code != ExitCode::diverged;
}

}  // namespace

TrialRunner::TrialRunner(const Request& request, const ConfigValues& choices)
    : file_(request.file),
      config_text_(read_bytes(file_)),
      overrides_(request.overrides),
      session_(std::filesystem::absolute(file_), collecting_warnings(request.options, warnings_)) {
  for (const auto& [key, value] : choices) overrides_.push_back(fmt::format("{}={}", key, value));
  unsetenv("MLFLOW_RUN_ID");  // or all the trials would go into that one run
}

void TrialRunner::start(const RunFolder& trial, const std::vector<std::string>& assignments,
                        SideBySide::Outlook outlook, OnEnd on_end) {
  // Each trial reads the file anew, since a model that is varied brings its own defaults.
  if (read_bytes(file_) != config_text_) {
    finish();
    reject(
        "{}: was edited during the sweep, whose trials would not be comparable; undo that, and add "
        "--resume",
        file_);
  }
  RunOptions run{.output = trial.path,
                 .overrides = overrides_,
                 .if_taken = IfTaken::resume,
                 .catches_signals = true};
  run.overrides.insert(run.overrides.end(), assignments.begin(), assignments.end());
  run.overrides.insert(run.overrides.end(), {"sweep.parameters=", "sweep.trials="});
  Json report;
  try {
    runs_.train(session_, run, outlook);
  } catch (const Failure& failure) {
    report = {{"code", failure.code()}, {"error", failure.what()}};
  }
  // A signal to the copy alone stops the whole command too.
  if (runs_.forks.is_copy() && pending_interrupt() != 0) report["interrupt"] = pending_interrupt();
  report["warnings"] = std::exchange(warnings_, {});
  if (runs_.forks.is_copy()) runs_.forks.exit(json_text(report));
  started_.push_back({trial, std::move(on_end), runs_.last_fork, std::move(report)});
  finish(started_.size());
}

void TrialRunner::finish(size_t all_but) {
  for (;; runs_.forks.wait_until(runs_.forks.running() - 1)) {
    for (Started& trial : started_) take_report(trial);
    for (; !started_.empty() && !started_.front().fork; started_.pop_front())
      conclude(started_.front());
    // What stops the command does not wait for its turn.
    for (const Started& trial : started_) {
      if (!trial.fork && (trial.report.contains("interrupt") || is_fatal(trial.report)))
        conclude(trial);
    }
    if (started_.size() <= all_but) return;
  }
}

void TrialRunner::take_report(Started& trial) {
  const std::optional<Forks::Ending> ending =
      trial.fork ? runs_.forks.take(*trial.fork) : std::nullopt;
  if (!ending) return;
  trial.fork.reset();
  trial.report =
      ending->exit_code == 0
          ? Json::parse(ending->report)
          : Json{{"code", ExitCode::unexpected},
                 {"error", fmt::format("its process ended with code {}; if it ran out of "
                                       "memory, lower training.num_threads",
                                       ending->exit_code)}};
}

void TrialRunner::conclude(const Started& trial) {
  for (const Json& each : field(trial.report, "/warnings")) {
    const std::string warning = each;
    if (!warning.starts_with("interrupted") &&
        warning.find("no effect here") == std::string::npos && warned_.insert(warning).second)
      logger().warn("{}", warning);
  }
  if (pending_interrupt() == 0 && trial.report.contains("interrupt"))
    note_interrupt(trial.report.at("interrupt"));
  if (pending_interrupt() != 0) return;
  const std::string error = trial.report.value("error", "");
  if (!is_fatal(trial.report)) return trial.on_end(error);
  fail(trial.report.at("code"), "{}: {}; afterwards, add --resume to go on with the sweep",
       trial.folder.path.string(), error);
}

}  // namespace trainhost
