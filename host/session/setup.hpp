// All that is loaded and checked before a weight exists or a file is written.
#pragma once

#include <trainhost/session.hpp>

#include "config/config.hpp"
#include "model/zoo.hpp"
#include "session/backend_choice.hpp"
#include "session/data_cache.hpp"
#include "store/model_file.hpp"
#include "store/weights_file.hpp"
#include "train/preflight.hpp"
#include "train/replica.hpp"
#include "train/validation.hpp"

namespace trainhost {

class Setup {
  // These two are found first, since a slip in either should not wait for the data to load.
  ZooModel chosen_;
  std::vector<PluginFile> plugins_;  // the one that is named, or those for `auto` to choose from
  std::shared_ptr<const Dataset> dataset_;

 public:
  // Chooses the open keys of `settings`.
  Setup(Config& settings, const Options& options, DataCache& cache, BackendChooser& chooser,
        Ranks& together = Ranks::alone(), const RunFolder& resumed = {});

  bool quantizes() const { return config.quantization != 0 && !trained; }
  bool quantizes_for_npu() const { return config.quantization == 2 && !trained; }

  // The larger of the plugin's estimates for the float stage and for any quantization stage.
  std::optional<ThMemoryEstimate> estimate_memory(const sdk::CompileOptions& options) const;
  Preflight preflight(Preflight::Estimator estimator) const;

  sdk::PrecisionRequest precision_request() const;
  // The options that the config asks for, without the precision and the batch's size.
  sdk::CompileOptions requested_options() const;
  // Those of the quantization stage, after a float stage that ran on `first_backend`: fp32, and
  // compiled only where that costs no wait. A named backend stays if it starts as soon as the
  // default.
  sdk::CompileOptions stage_options(const sdk::CompileOptions& first,
                                    std::string_view first_backend) const;

  // Returns an epoch's batches, and sets the sizes of this rank's shares in `options`. Warns where
  // the data makes them other than the config says.
  std::vector<PlannedBatch> choose_batches(const Preflight& preflight,
                                           sdk::CompileOptions& options) const;

  // The stored weights with testing.skip_train, and else those of training.init_from, of model.path
  // or of the seed.
  Weights first_weights() const;

  // `target` of summary.json: whether the model will fit. Null where that is not checked.
  Json review_target() const;

  const Config& config;
  Ranks& ranks;
  std::string model_name;
  std::optional<WeightsFile> trained;     // with testing.skip_train
  std::optional<ImportedModel> imported;  // with model.path
  std::vector<std::string> fitting_notes;
  const Dataset& dataset;
  Validation validation;
  Model model;
  Device device;

 private:
  // Loads the data, and then chooses the keys that depend on it.
  const Dataset& load_and_choose(Config& settings, DataCache& cache, const RunFolder& resumed);
  Model build(const Config& settings) const;
  // Every rank follows the choice of rank 0. These two are called before there is a device.
  std::filesystem::path choose_plugin(const Options& options, BackendChooser& chooser) const;
  Workload workload() const;
  sdk::Program rounded(const sdk::Program& program) const;
  bool is_accepted(const sdk::Program& program) const;
  // Chooses a recipe that the plugin has, where it declines the usual one.
  void suit_plugin(Config& settings);
  void join_devices();
};

sdk::CompileOptions with_samples(sdk::CompileOptions options, int64_t samples);

}  // namespace trainhost
