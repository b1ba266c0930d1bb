// Training, for a program that links libtrainhost. docs/library.md has an example.
//
// Every call throws trainhost::Failure. Calls from several threads run one after the other.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <trainhost/data.hpp>
#include <trainhost/failure.hpp>
#include <trainhost/if_taken.hpp>
#include <trainhost/progress.hpp>
#include <variant>
#include <vector>

namespace trainhost {

// What training and inference have in common with the command's options.
struct Options {
  std::string backend = "auto";
  std::vector<std::string> plugin_folders{};
  bool allows_programs = false;  // whether a program that the config names may run
  // Gets each line that would go to stdout or stderr, possibly from another thread.
  std::function<void(const std::string& text, bool is_warning)> on_message{};
};

// A config that is in no file. Its relative paths start from the working directory.
struct Yaml {
  std::string text;
};

// A config's file, or its text. To resume a run, the run's folder also serves.
using ConfigSource = std::variant<std::filesystem::path, Yaml>;

struct RunOptions {
  std::filesystem::path output{};        // the run's folder; empty leaves it to the config
  std::vector<std::string> overrides{};  // "section.key=VALUE", as --set takes them
  IfTaken if_taken = IfTaken::refuse;
  bool profile = false;
  // Called about ten times a second. Returning false interrupts the run, which keeps a checkpoint.
  ProgressCallback on_progress{};
  // Makes SIGINT, SIGTERM and SIGUSR1 interrupt the run. The handlers stay for the process's life.
  bool catches_signals = false;
};

struct RunResult {
  std::filesystem::path folder;  // it holds summary.json, and is what TrainedModel opens
  int interrupt = 0;             // the signal that interrupted the run, or 0 if it has finished
};

class SideBySide;

// One config and its data, trained once or several times. The data is loaded for the first run, and
// again only for a run whose overrides change how it is prepared.
class Session {
 public:
  explicit Session(ConfigSource config, Options options = {});
  // `data` replaces dataset.input_data_path, and what it borrows must outlive the session. A Yaml
  // config then need not name a model.
  Session(ConfigSource config, Data data, Options options = {});
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  // Trains, tests the best weights, quantizes if the config asks for it, and fills the run's
  // folder.
  RunResult train(const RunOptions& run = {});

  // The shape of one sample as a model gets it, with the channels first. It reads the data.
  std::vector<int64_t> sample_shape(const std::vector<std::string>& overrides = {}) const;

 private:
  friend class SideBySide;
  RunResult train(const RunOptions& run, SideBySide* others);

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace trainhost
