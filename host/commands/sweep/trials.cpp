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

}  // namespace

TrialRunner::TrialRunner(const Request& request, const ConfigValues& choices)
    : file_(request.file),
      config_text_(read_bytes(file_)),
      overrides_(request.overrides),
      session_(std::filesystem::absolute(file_), collecting_warnings(request.options, warnings_)) {
  for (const auto& [key, value] : choices) overrides_.push_back(fmt::format("{}={}", key, value));
  unsetenv("MLFLOW_RUN_ID");  // or all the trials would go into that one run
}

std::string TrialRunner::run(const RunFolder& trial, const std::vector<std::string>& assignments) {
  // Each trial reads the file anew, since a model that is varied brings its own defaults.
  if (read_bytes(file_) != config_text_) {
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
  std::optional<Failure> failure;
  try {
    session_.train(run);
  } catch (const Failure& thrown) {
    failure = thrown;
  }
  relay_warnings();
  if (!failure || pending_interrupt() != 0) return "";
  const ExitCode code = failure->code();
  if (code == ExitCode::bad_input || code == ExitCode::refused || code == ExitCode::diverged)
    return failure->what();
  fail(code, "{}: {}; afterwards, add --resume to go on with the sweep", trial.path.string(),
       failure->what());
}

void TrialRunner::relay_warnings() {
  for (const std::string& warning : std::exchange(warnings_, {})) {
    if (!warning.starts_with("interrupted") &&
        warning.find("no effect here") == std::string::npos && warned_.insert(warning).second)
      logger().warn("{}", warning);
  }
}

}  // namespace trainhost
