// last.safetensors: all that a run needs to go on as if it had never stopped.
//
// It has the latest weights and the metadata of weights_file.hpp, so it loads wherever the best
// weights do. It adds:
// - optimizer/SLOT/NAME and optimizer/step: the optimizer's state, under PyTorch's names.
// - plugin/*: the plugin's own state, such as its loss scale.
// - best/NAME and lbfgs/*: the best weights, and L-BFGS's memory.
// - The metadata trainhost.config, the resolved config, and trainhost.training, JSON of the data's
//   digest, the backend, the position, the sums and counters, and the length of metrics.jsonl.
#pragma once

#include <optional>
#include <span>

#include "config/config.hpp"
#include "device/ranks/ranks.hpp"
#include "store/run_folder.hpp"
#include "store/tensor_file.hpp"
#include "store/weights_file.hpp"
#include "train/batches.hpp"
#include "train/state.hpp"

namespace trainhost {

// What a checkpoint says of its run, apart from the training's state.
struct RunIdentity {
  RunIdentity(const Dataset& dataset, std::span<const PlannedBatch> batches);

  std::string data_digest;
  int64_t update_samples;
  int64_t updates_in_epoch;
};

// data.json, from which a refusal can name the file that has changed.
void save_sources(const RunFolder& folder, const Dataset& dataset);

// Between two updates. `metrics_bytes` is how much of metrics.jsonl belongs before it.
void save_checkpoint(const RunFolder& folder, const Config& config, const Dataset& dataset,
                     const sdk::Program& program, const RunIdentity& identity,
                     const Executable& executable, const TrainingState& state,
                     uint64_t metrics_bytes);

class Checkpoint {
 public:
  // Empty if the run has saved nothing yet. Rejects a damaged one.
  static std::optional<Checkpoint> find(const RunFolder& folder);
  // Gives every rank the one that rank 0 has found in `folder`, which the others need not see.
  static std::optional<Checkpoint> share(std::optional<Checkpoint> found, const RunFolder& folder,
                                         Ranks& ranks);

  // Each of these two rejects what the run cannot go on with. The first also warns of other
  // changes, and gives the open keys and an automatic batch size their earlier values.
  void adapt(Config& config) const;
  void check(const Config& config, const Dataset& dataset, const sdk::Program& program,
             const RunIdentity& identity) const;

  TrainingState restore(const Config& config, const sdk::Program& program,
                        Executable& executable) const;
  // The plugin that wrote it, or else the one that the run's summary names; empty if neither says.
  std::string backend() const;
  uint64_t metrics_bytes() const { return training_.at("metrics_bytes"); }

 private:
  Checkpoint(RunFolder folder, std::filesystem::path path);
  Checkpoint(RunFolder folder, TensorFile whole);

  ConfigValues stored_config() const;
  std::vector<KeyChange> changes_in(const Config& config) const;
  // Whether the loss has changed, so that what L-BFGS remembers no longer holds.
  bool has_new_objective(const Config& config) const;
  std::string describe_data_change(const Dataset& dataset) const;
  std::vector<float> floats(const std::string& name) const;
  void restore_device_state(const sdk::Program& program, Executable& executable) const;

  RunFolder folder_;
  std::filesystem::path path_;
  TensorFile file_;
  Json training_;
};

}  // namespace trainhost
