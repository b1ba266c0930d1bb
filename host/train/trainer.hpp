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
#include "train/evaluation.hpp"
#include "train/monitor.hpp"
#include "train/progress.hpp"
#include "train/schedule.hpp"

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
  Calibration calibration;
};

class Trainer {
 public:
  Trainer(const Config& config, const Dataset& dataset, const HeldOut& held_out,
          const Device& device, Executable& executable, std::vector<PlannedBatch> batches,
          int64_t max_samples);

  // Calls `on_epoch` after each. Throws ExitCode::diverged at the first loss that is not finite.
  Ending train(Monitor& monitor, const std::function<void(const EpochRecord&)>& on_epoch);
  // In place of training: takes the executable's weights as the best, and as those of `epoch`.
  void adopt(int64_t epoch, Calibration calibration);
  // Both with the best weights. The first does nothing where there is a calibration already.
  void calibrate();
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
  std::unique_ptr<Scorer> score(std::span<const Window> windows);
  std::optional<Scores> validate();
  [[noreturn]] void diverge(const char* what, int64_t update) const;

  const Config& config_;
  const Dataset& dataset_;
  const HeldOut& held_out_;
  const Device& device_;
  Executable& executable_;
  std::vector<PlannedBatch> batches_;
  Schedule schedule_;
  BatchBuffer buffer_;
  TrainingState state_;
  int64_t updates_ = 0;  // that were sent, applied or not
  int64_t epoch_start_ = 0;
};

}  // namespace trainhost
