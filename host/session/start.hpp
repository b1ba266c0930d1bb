// Where a run goes, and what it goes on from.
#pragma once

#include <trainhost/session.hpp>

#include "store/checkpoint.hpp"

namespace trainhost {

// The folder that a training run goes to. By default its name has the model's.
RunDestination destination_of(const Config& config, const RunOptions& run);

// Only rank 0 looks at the folder, and nothing is written before `claim`.
class Start {
 public:
  // Gives `config` the values that a checkpoint's run had chosen.
  Start(const RunOptions& run, Config& config, Ranks& ranks);
  // A new run in a folder that the caller has claimed.
  explicit Start(RunFolder claimed) : claimed_(std::move(claimed)) {}

  // Makes the folder on rank 0. The other ranks get no folder.
  RunFolder claim() { return destination_ ? destination_->claim() : claimed_; }
  RunFolder folder() const { return destination_ ? destination_->folder() : claimed_; }

  bool is_finished = false;
  std::optional<Checkpoint> checkpoint;
  RunFolder resumed;  // on every rank; without a path unless there is a checkpoint

 private:
  std::optional<RunDestination> destination_;
  RunFolder claimed_;
};

// When a run is resumed, its folder or its config.yaml stands for both the config and the output.
void resolve_run_folder(std::filesystem::path& config, RunOptions& run);

}  // namespace trainhost
