// All that is loaded and checked before a weight exists or a file is written.
#pragma once

#include <trainhost/sdk/device.hpp>

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "data/dataset.hpp"
#include "model/model.hpp"
#include "model/zoo.hpp"
#include "plugin/device.hpp"
#include "ranks/ranks.hpp"
#include "run/weights_file.hpp"
#include "train/batches.hpp"
#include "train/evaluation.hpp"
#include "train/monitor.hpp"
#include "train/preflight.hpp"
#include "train/stopping.hpp"

namespace trainhost {

// What sets the quantization stage's training apart.
struct StageRules {
  int64_t statistics_epochs = 0;  // after these, batch norm's statistics are frozen
  std::function<void(Executable&, int64_t epoch)> before_validation;
};

class Job {
  // What a job has in common with its later stages.
  struct Shared {
    std::optional<Dataset> dataset;
    std::optional<HeldOut> held_out;
    std::optional<Device> device;
  };

  // Found first, since a slip in either should not wait for the data to load.
  ZooModel chosen_;
  std::filesystem::path plugin_path_;
  std::shared_ptr<Shared> shared_;

 public:
  // Chooses the open keys of `settings`. `backend` and `plugin_dirs` are the command line's.
  Job(Config& settings, const std::string& backend, std::span<const std::string> plugin_dirs,
      Ranks& together = Ranks::alone());

  // A later stage of `first`, with another program.
  Job(const Job& first, const Config& settings, sdk::Program program, StageRules rules = {});

  bool quantizes() const { return config.quantization != 0 && !trained; }
  // The larger of the plugin's estimates for the float stage and for any quantization stage.
  std::optional<ThMemoryEstimate> estimate_memory(const sdk::CompileOptions& options) const;
  sdk::PrecisionRequest precision_request() const;
  // Without the precision and the batch's size.
  sdk::CompileOptions requested_options() const;
  int64_t workers() const;
  // The most that any rank computes of a batch of `samples`, or of one of `batches`.
  int64_t largest_share(int64_t samples) const;
  int64_t largest_share(std::span<const PlannedBatch> batches) const;
  // An epoch's batches; sets the sizes of this rank's shares in `options`. Warns where the data
  // makes them other than the config says.
  std::vector<PlannedBatch> choose_batches(const Preflight& preflight,
                                           sdk::CompileOptions& options) const;

  const Config& config;
  Ranks& ranks;
  std::string model_name;
  std::optional<TrainedModel> trained;  // with testing.skip_train
  const Dataset& dataset;
  const HeldOut& held_out;
  Monitor monitor;
  StopRules stop_rules;
  Model model;
  const Device& device;
  std::optional<StageRules> stage;  // empty for the first

 private:
  // Loads the data, and then chooses the keys that depend on it.
  const Dataset& load_and_choose(Config& settings) const;
  bool is_accepted(const sdk::Program& program) const;
  // Chooses a recipe that the plugin has, where it declines the usual one.
  void suit_plugin(Config& settings);
  void join_devices(Device& own) const;
};

// For the quantization stage, after a float stage that ran on `first_backend`: in fp32, and
// compiled only where that costs no wait.
sdk::CompileOptions stage_options(const sdk::CompileOptions& first, std::string_view first_backend);

sdk::CompileOptions with_samples(sdk::CompileOptions options, int64_t samples);

}  // namespace trainhost
