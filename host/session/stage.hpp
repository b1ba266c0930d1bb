// One model on the device, from compiling it to its summary. A run has a float stage, and may have
// a quantization stage. `check` and `bench` make stages too, and take only a few of their steps.
#pragma once

#include "session/setup.hpp"
#include "store/checkpoint.hpp"
#include "store/records.hpp"
#include "train/trainer.hpp"

namespace trainhost {

struct Plan {
  sdk::CompileOptions options;
  std::vector<PlannedBatch> batches{};
};

// What a stage trains, where that is not the setup's own model.
struct Variant {
  Variant(const Setup& setup, Config settings, sdk::Program program, StageRules stage_rules = {});
  Variant(const Variant&) = delete;
  Variant& operator=(const Variant&) = delete;
  ~Variant() = default;

  Config config;
  Model model;
  Validation validation;
  StageRules rules;
};

// The weights of a new stage, or the checkpoint that it goes on from.
using StartingPoint = std::variant<Weights, Checkpoint>;

class Recorder;

class Stage {
 public:
  // Compiles the model, and gives it its start. `variant` is null for the setup's own model.
  Stage(const Setup& given_setup, Plan given_plan, StartingPoint start, Timeline& given_timeline,
        const Variant* variant = nullptr);
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  ~Stage() = default;

  // Trains, scores the best weights, and calls `afterwards`. Whatever happens, `folder` ends up
  // with the best weights so far and a summary.
  void run(const RunFolder& folder, const RunIdentity& identity,
           const ProgressCallback& on_progress, const std::function<void()>& afterwards = {});

  Replica replica() { return {model, setup.device, executable, setup.ranks}; }
  Json describe() const { return summary_json(summary, setup.dataset, validation.monitor, state); }

  const Setup& setup;
  const bool is_first;
  const Config& config;
  const Model& model;
  const Validation& validation;
  const Plan plan;
  Timeline& timeline;
  const uint64_t metrics_bytes;  // how much of metrics.jsonl belongs before the checkpoint
  Executable executable;
  TrainingState state;
  Trainer trainer;
  Summary summary;
  Json quantized_plot;  // it takes the place of the stage's own

 private:
  TrainingState begin(StartingPoint start);
  void fit(Recorder& recorder, const ProgressCallback& on_progress);
  void score();
  void profile(const RunFolder& folder, int64_t updates);
};

}  // namespace trainhost
