// All that is loaded and checked before a weight exists or a file is written.
#pragma once

#include <trainhost/sdk/device.hpp>

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "data/dataset.hpp"
#include "model/model.hpp"
#include "model/zoo.hpp"
#include "plugin/device.hpp"
#include "run/weights_file.hpp"
#include "train/batches.hpp"
#include "train/evaluation.hpp"
#include "train/monitor.hpp"
#include "train/preflight.hpp"
#include "train/stopping.hpp"

namespace trainhost {

class Job {
  // Found first, since a slip in either should not wait for the data to load.
  ZooModel chosen_;
  std::filesystem::path plugin_path_;

 public:
  // `backend` and `plugin_dirs` are the command line's.
  Job(const Config& settings, const std::string& backend, std::span<const std::string> plugin_dirs);

  sdk::PrecisionRequest precision_request() const;
  // Without the precision and the batch's size.
  sdk::CompileOptions requested_options() const;
  int64_t workers() const;
  // An epoch's batches; sets their sizes in `options`. Warns where the data makes them other than
  // the config says.
  std::vector<PlannedBatch> choose_batches(const Preflight& preflight,
                                           sdk::CompileOptions& options) const;

  const Config& config;
  std::string model_name;
  std::optional<TrainedModel> trained;  // with testing.skip_train
  Dataset dataset;
  HeldOut held_out;
  Monitor monitor;
  StopRules stop_rules;
  Model model;
  Device device;
};

sdk::CompileOptions with_samples(sdk::CompileOptions options, int64_t samples);

}  // namespace trainhost
