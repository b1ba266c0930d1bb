// best.safetensors: weights under PyTorch's names and layouts, and in its metadata all else that
// inference needs. docs/runs.md gives the format.
//
// The metadata's keys begin with "trainhost.". Besides format_version, version, task and epoch,
// each holds JSON:
// - labels: the class names, in the order of the outputs.
// - graph: inputs, outputs, each value's shapes, the buffers that are no parameters, and the nodes.
// - outputs: loss, members and quantiles, which say what an output means.
// - calibration: values, the anomaly threshold or each target's conformal widening, and the
//   settings that chose them. It is empty until training has ended.
// - preprocessing: variables, channel_names, target_names, channels, input_kind (series, table,
//   array, image or audio), answer_columns, frame_size, window (frame_size and hop),
//   unequal_lengths, features (that section of the config, as YAML), normalize, usual_answers (the
//   baseline's), columns (each one's role under all, the channels with their encoding, the answers,
//   and the time's step and form), and input_scaling and target_scaling (offset and scale).
//
// A digest is the XXH3-128, in hex, of a list of parts, each after its length as 8 bytes. A
// tensor's parts are its type's name, its shape as int64 and its bytes. The parts of
// trainhost.checksum are each other key and its value, and then each tensor's name and its digest,
// both in the order of the names. Numbers are little-endian.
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
