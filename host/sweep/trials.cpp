#include "sweep/trials.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "child_process.hpp"
#include "failure.hpp"
#include "installation.hpp"
#include "text/text_file.hpp"
#include "train/interrupt.hpp"

namespace trainhost {

TrialRunner::TrialRunner(const Arguments& arguments, const Config& config)
    : arguments_(arguments), config_(config), config_text_(read_bytes(arguments.file)) {
  unsetenv("MLFLOW_RUN_ID");  // or all the trials would go into that one run
}

std::string TrialRunner::run(const RunFolder& trial, const std::vector<std::string>& assignments) {
  // A trial reads the file itself, since a model that is varied brings its own defaults.
  if (read_bytes(arguments_.file) != config_text_) {
    reject(
        "{}: was edited during the sweep, whose trials would not be comparable; undo that, and add "
        "--resume",
        arguments_.file);
  }
  std::vector<std::string> words{"--resume", "--output=" + trial.path.string(),
                                 "--backend=" + arguments_.backend};
  for (const std::string& folder : arguments_.plugin_folders)
    words.push_back("--plugin-dir=" + folder);
  for (const std::string& assignment : arguments_.overrides) words.push_back("--set=" + assignment);
  if (arguments_.allows_programs) words.emplace_back("--allow-programs");
  for (const auto& [key, value] : config_.choices)
    words.push_back(fmt::format("--set={}={}", key, value));
  for (const std::string& assignment : assignments) words.push_back("--set=" + assignment);
  words.insert(words.end(), {"--set=sweep.parameters=", "--set=sweep.trials=",
                             std::filesystem::absolute(arguments_.file)});
  const ChildResult child =
      run_child({.program = program_path(), .arguments = words, .signal = pending_interrupt});
  std::string error = sort_messages(child.errors);
  const auto code = static_cast<ExitCode>(child.exit_code);
  if (code == ExitCode::done || pending_interrupt() != 0) return "";
  if (code == ExitCode::bad_input || code == ExitCode::refused || code == ExitCode::diverged)
    return error;
  fail(child.exit_code < 128 ? code : ExitCode::unexpected,
       "{}: {}; afterwards, add --resume to go on with the sweep", trial.path.string(),
       error.empty() ? fmt::format("was ended by signal {}", child.exit_code - 128) : error);
}

std::string TrialRunner::sort_messages(const std::string& text) {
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
               warned_.insert(message).second) {
      spdlog::warn("{}", message.starts_with("warning: ") ? content : message);
    }
  }
  return error;
}

}  // namespace trainhost
