// best.safetensors: weights under PyTorch's names and layouts, and in its metadata all else that
// inference needs. docs/runs.md gives the format.
#pragma once

#include <filesystem>
#include <string>

#include "config/settings.hpp"
#include "data/dataset.hpp"
#include "data/tasks/scores.hpp"
#include "model/network.hpp"
#include "store/tensor_file.hpp"

namespace trainhost {

Metadata describe_weights(const sdk::Program& program, int64_t epoch,
                          const Calibration& calibration, const Dataset& dataset,
                          const InferenceSettings& config);

// Returns the file's format. Rejects one that trainhost did not write, or that a later one did.
int check_format(const TensorFile& file, const std::filesystem::path& path);

// "layer 3 was linear, giving [64], and is now ..."; empty if the file is of this very model.
std::string describe_model_change(const TensorFile& file, const sdk::Program& program,
                                  const InferenceSettings& config);

// Where the file's model was given other features, normalisation or channels than this run's.
void warn_of_other_inputs(const TensorFile& file, const std::filesystem::path& path,
                          const Dataset& dataset, const Settings& config);

// The name of the first tensor that holds a NaN or an infinity; empty if none does.
std::string first_nonfinite(const sdk::Program& program, const Weights& weights);

void save_weights(const std::filesystem::path& path, const sdk::Program& program,
                  const Weights& weights, int64_t epoch, const Calibration& calibration,
                  const Dataset& dataset, const InferenceSettings& config);

// The file that testing.model_path names.
class WeightsFile {
 public:
  // Rejects one of another task, and warns of one whose features were made otherwise.
  explicit WeightsFile(const InferenceSettings& config);

  // Rejects a program that is not the one that was trained.
  Weights weights_for(const sdk::Program& program) const;

  // The layers are those that are stored, whatever the config or the zoo now say of the model.
  Network network(const ModelSettings& model) const;
  const Metadata& metadata() const { return file_.metadata; }

  std::filesystem::path path;
  int64_t epoch = 0;
  Fitted fitted;
  Calibration calibration;  // empty if it has none, or the config asks for another

 private:
  void read_metadata();
  Network read_network(const ModelSettings& model) const;

  const InferenceSettings& config_;
  TensorFile file_;
};

}  // namespace trainhost
