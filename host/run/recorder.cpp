#include "run/recorder.hpp"

#include <spdlog/spdlog.h>

#include "run/checkpoint.hpp"
#include "run/files.hpp"
#include "run/log.hpp"

namespace trainhost {
namespace {

// A synced write takes longer than many an epoch.
constexpr std::chrono::seconds kSaveInterval(2);

}  // namespace

Recorder::Recorder(RunFolder folder, const Config& config, const Dataset& dataset,
                   const sdk::Program& program, const TrainingState& state)
    : folder_(std::move(folder)),
      config_(config),
      dataset_(dataset),
      program_(program),
      state_(state) {
  log_to_file(folder_.log());
  replace_file(folder_.config(), config.resolved);
  spdlog::info("run      {}", folder_.path.string());
}

void Recorder::record_epoch(const EpochRecord& record) {
  append_epoch(folder_, record);
  if (Clock::now() - last_save_ >= kSaveInterval) save_best();
}

void Recorder::save_best() {
  if (!state_.best ||
      (state_.best->epoch == saved_epoch_ && state_.calibration == saved_calibration_))
    return;
  save_weights(folder_.best_weights(), program_, state_.best_weights, state_.best->epoch,
               state_.calibration, dataset_, config_);
  saved_epoch_ = state_.best->epoch;
  saved_calibration_ = state_.calibration;
  last_save_ = Clock::now();
}

void Recorder::finish(const Summary& summary) {
  save_best();
  write_summary(folder_, summary, state_, dataset_);
  if (saved_epoch_) {
    spdlog::info("saved the weights of epoch {} to {}", *saved_epoch_,
                 folder_.best_weights().string());
  }
}

}  // namespace trainhost
