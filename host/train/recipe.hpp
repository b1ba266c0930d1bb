// The open keys that say how a model is trained. docs/training.md gives the rules, and what they
// score.
#pragma once

#include <cstdint>

#include "config/settings.hpp"
#include "data/dataset.hpp"
#include "model/model.hpp"

namespace trainhost {

struct RecipeFacts {
  int64_t training_samples = 0;
  // Frames that overlap count by their share of new rows.
  int64_t distinct_training = 0;
  int64_t distinct_validation = 0;
  bool is_table = false;
  bool is_raw_series = false;  // rows in time, with no features made of them
  int64_t parameters = 0;
  double flops = 0;  // of one sample's forward and backward pass
  bool has_rare_class = false;
  bool is_trained = false;  // its first weights are, or may be
};

RecipeFacts recipe_facts(const TrainingSettings& config, const InferenceSettings& inference,
                         const Dataset& dataset, const Model& model);

// Chooses them all. What the config gives is kept, and the rest is chosen to suit it.
void choose_recipe(TrainingSettings& config, const RecipeFacts& facts);

// Takes back the choices that a simple plugin may lack: AdamW, label smoothing and the penalty.
void take_back_advanced_choices(TrainingSettings& config);

}  // namespace trainhost
