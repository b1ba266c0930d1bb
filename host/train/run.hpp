// A run from its first or next update to its summary.
#pragma once

#include <optional>
#include <vector>

#include "model/network.hpp"
#include "run/recorder.hpp"
#include "train/trainer.hpp"

namespace trainhost {

struct Plan {
  sdk::CompileOptions options;
  std::vector<PlannedBatch> batches{};
};

struct Run {
  const Job& job;
  const Plan& plan;
  Executable& executable;
  const TrainingState& state;
  Trainer& trainer;
  Recorder& recorder;
  Timeline& timeline;
  Summary& summary;
  Json quantized_plot{};

  // Whatever happens, the folder ends up with the best weights so far and a summary.
  void carry_out();

 private:
  void train();
  void checkpoint();
  void score();
  void profile(int64_t updates);
  // Any quantization stage, and the files for the device.
  void deliver();
  void export_onnx(const sdk::Program& program, const Weights& weights, int64_t epoch,
                   const Calibration& calibration);
};

}  // namespace trainhost
