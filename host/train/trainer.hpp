// The training loop.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "config/config.hpp"
#include "data/dataset.hpp"
#include "model/weights.hpp"
#include "plugin/device.hpp"
#include "train/batches.hpp"
#include "train/monitor.hpp"
#include "train/progress.hpp"

namespace trainhost {

enum class Ending : uint8_t { completed, early_stopped, interrupted, failed };

// How far training has come. It stays valid when training fails.
struct TrainingState {
  int64_t epochs = 0;  // that are finished
  int64_t steps = 0;   // updates that were applied
  int64_t skipped_steps = 0;
  double train_seconds = 0;
  std::optional<EpochRecord> best;
  Weights best_weights;
};

class Trainer {
 public:
  Trainer(const Config& config, const Dataset& dataset, const Device& device,
          Executable& executable, std::vector<PlannedBatch> batches, int64_t max_samples);

  // Calls `on_epoch` after each. Throws ExitCode::diverged at the first loss that is not finite.
  Ending train(Monitor& monitor, const std::function<void(const EpochRecord&)>& on_epoch);
  // With the best weights.
  Scores test();

  const TrainingState& state() const { return state_; }

 private:
  struct Tally {
    double loss_sum = 0;
    int64_t samples = 0;
    int64_t skipped = 0;
    double gradient_norm = 0;

    double mean_loss() const { return samples == 0 ? 0 : loss_sum / static_cast<double>(samples); }
  };

  // Empty if it was interrupted.
  std::optional<EpochRecord> train_epoch(Progress& progress);
  void collect_results(int may_stay_queued, Tally& tally);
  Scores validate();
  [[noreturn]] void diverge(const char* what, int64_t update) const;

  const Config& config_;
  const Dataset& dataset_;
  const Device& device_;
  Executable& executable_;
  std::vector<PlannedBatch> batches_;
  BatchBuffer buffer_;
  TrainingState state_;
  int64_t updates_ = 0;  // that were sent, applied or not
  int64_t epoch_start_ = 0;
};

}  // namespace trainhost
