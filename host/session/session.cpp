#include <trainhost/session.hpp>

#include <csignal>
#include <sstream>

#include "base/failure.hpp"
#include "base/interrupt.hpp"
#include "config/yaml.hpp"
#include "data/memory.hpp"
#include "device/ranks/agreement.hpp"
#include "device/ranks/launch.hpp"
#include "session/library_call.hpp"
#include "session/start.hpp"
#include "session/training.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;

// The model for a config that names none, by the shape of the data's samples.
std::string usual_model(const std::optional<Data>& data) {
  if (!data) return "";
  const auto* arrays = std::get_if<Arrays>(&*data);
  const bool has_series = arrays != nullptr && arrays->x.shape.size() == 3;
  return has_series ? "CLS_13k_NPU" : "mlp";
}

// The command line that makes the same run.
std::vector<std::string> command_words(const fs::path& config, const Options& options,
                                       const RunOptions& run) {
  std::vector<std::string> words{"--backend=" + options.backend};
  for (const std::string& folder : options.plugin_folders)
    words.push_back("--plugin-dir=" + folder);
  for (const std::string& assignment : run.overrides) words.push_back("--set=" + assignment);
  words.insert(words.end(), {"--output", run.output.string()});
  if (run.if_taken != IfTaken::refuse)
    words.emplace_back(run.if_taken == IfTaken::resume ? "--resume" : "--overwrite");
  if (run.profile) words.emplace_back("--profile");
  if (options.allows_programs) words.emplace_back("--allow-programs");
  words.insert(words.end(), {"--", config.string()});
  return words;
}

// Logs the warnings among what the ranks wrote to stderr, and returns their error.
std::string relay_warnings(const std::string& text) {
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
    if (message.starts_with("error: ")) error = message.substr(message.find(' ') + 1);
    if (message.starts_with("warning: "))
      logger().warn("{}", message.substr(message.find(' ') + 1));
  }
  return error;
}

// Several ranks are several processes, which mpirun starts as the trainhost command.
RunResult train_as_ranks(const Config& config, const Options& options, RunOptions run) {
  const bool shares_output = !options.on_message;
  // The caller must know the folder, whose name may hold the time.
  run.output = destination_of(config, run).folder().path;
  if (run.catches_signals) catch_interrupts();
  const ChildResult ranks =
      launch_ranks(config.num_gpus, command_words(config.file, options, run), shares_output, [&] {
        if (run.on_progress && !run.on_progress({})) note_interrupt(SIGINT);
      });
  const std::string error = relay_warnings(ranks.errors);
  if (ranks.exit_code == 0 || ranks.exit_code > 128)
    return {run.output, std::max(ranks.exit_code - 128, 0)};
  throw Failure(static_cast<ExitCode>(ranks.exit_code), error);
}

}  // namespace

std::recursive_mutex& library_mutex() {
  static std::recursive_mutex mutex;
  return mutex;
}

RunResult with_ranks(const RunOptions& run, bool is_in_files,
                     const std::function<RunResult(Ranks&)>& body) {
  if (!run.catches_signals) note_interrupt(0);
  Ranks ranks;
  RunResult result;
  std::optional<Failure> failure;
  try {
    // Under mpirun or srun, each task that fits arrays of its own has a run of its own.
    if (is_in_files) ranks.join();
    result = body(ranks);
  } catch (const std::exception& error) {
    failure = as_failure(error);
  }
  failure = ranks.leave(failure);
  if (failure) throw Failure(*failure);
  // A launcher kills the other ranks at the first exit code that is not 0, so only rank 0 reports.
  return ranks.is_first() ? result : RunResult();
}

struct Session::State {
  ConfigSource source;
  std::optional<Data> data;
  Options options;
  DataCache cache{};
  BackendChooser chooser{};

  // Completes `run` with what the source and the data imply.
  Config load(RunOptions& run) const {
    if (data) {
      run.overrides.insert(run.overrides.begin(),
                           "dataset.input_data_path=" + yaml_text(path_of(*data).string()));
    }
    if (const auto* yaml = std::get_if<Yaml>(&source))
      return parse_config(yaml->text, run.overrides, usual_model(data));
    fs::path file = std::get<fs::path>(source);
    resolve_run_folder(file, run);
    return load_config(file, run.overrides);
  }

  bool holds_arrays() const { return data && !std::holds_alternative<fs::path>(*data); }
  // Only then can other processes be given the same run.
  bool is_in_files() const { return !holds_arrays() && !std::holds_alternative<Yaml>(source); }

  RunResult train(RunOptions run, Ranks& ranks, SideBySide* others) {
    Timeline timeline(run.profile);
    Config config = load(run);
    if (data && holds_arrays()) config.memory = &*data;
    if (config.num_gpus > 1 && !is_in_files())
      config.reject("training.num_gpus",
                    "each rank reads the config and the data itself; save both as files");
    if (config.num_gpus > 1 && others != nullptr) others->forks.wait_until(0);
    if (config.num_gpus > 1 && launched_ranks() == 0) return train_as_ranks(config, options, run);
    ranks.set_timeout(config.rank_timeout);
    set_verbosity(config.verbosity);
    if (config.sweep_parameters)
      logger().warn("{}: sweep.parameters has no effect without `trainhost sweep`",
                    config.file.string());
    require_same_config(config, ranks);
    return run_training(std::move(config), options, run, cache, chooser, ranks, timeline, others);
  }
};

Session::Session(ConfigSource config, Options options)
    : state_(std::make_unique<State>(State{std::move(config), std::nullopt, std::move(options)})) {}

Session::Session(ConfigSource config, Data data, Options options)
    : state_(
          std::make_unique<State>(State{std::move(config), std::move(data), std::move(options)})) {}

Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

std::vector<int64_t> Session::sample_shape(const std::vector<std::string>& overrides) const {
  return library_call(state_->options, [&] {
    RunOptions run{.overrides = overrides};
    Config config = state_->load(run);
    if (state_->data && state_->holds_arrays()) config.memory = &*state_->data;
    return load_dataset(config).sample_shape;
  });
}

RunResult Session::train(const RunOptions& run) {
  return train(run, nullptr);
}

RunResult Session::train(const RunOptions& run, SideBySide* others) {
  return library_call(state_->options, [&] {
    return with_ranks(run, state_->is_in_files(),
                      [&](Ranks& ranks) { return state_->train(run, ranks, others); });
  });
}

}  // namespace trainhost
