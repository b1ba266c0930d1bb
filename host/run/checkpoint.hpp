// best.safetensors: weights under PyTorch's names and layouts, and in its metadata all else that
// inference needs. docs/runs.md gives the format.
#pragma once

#include <filesystem>
#include <string>

#include "config/config.hpp"
#include "data/dataset.hpp"
#include "formats/safetensors.hpp"
#include "model/weights.hpp"
#include "tasks/scores.hpp"

namespace trainhost {

void save_weights(const std::filesystem::path& path, const sdk::Program& program,
                  const Weights& weights, int64_t epoch, const Calibration& calibration,
                  const Dataset& dataset, const Config& config);

// The checkpoint that testing.model_path names.
class TrainedModel {
 public:
  // Rejects one of another task, and warns of one whose features were made otherwise.
  explicit TrainedModel(const Config& config);

  // Rejects a program that is not the one that was trained.
  Weights weights_for(const sdk::Program& program) const;

  std::filesystem::path path;
  int64_t epoch = 0;
  Fitted fitted;
  Calibration calibration;  // empty if it has none, or the config asks for another

 private:
  void read_metadata();

  const Config& config_;
  TensorFile file_;
};

}  // namespace trainhost
