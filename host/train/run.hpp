// A run from its first or next update to its summary.
#pragma once

#include "run/recorder.hpp"
#include "train/trainer.hpp"

namespace trainhost {

struct Run {
  const Job& job;
  Executable& executable;
  const TrainingState& state;
  Trainer& trainer;
  Recorder& recorder;
  Timeline& timeline;
  Summary& summary;
  int64_t batch_size;

  // Whatever happens, the folder ends up with the best weights so far and a summary.
  void carry_out();

 private:
  void train();
  void score();
  void profile(int64_t updates);
};

}  // namespace trainhost
