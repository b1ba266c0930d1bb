// Where a run's files go.
#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include <trainhost/if_taken.hpp>

#include "config/settings.hpp"

namespace trainhost {

// The files for TI's compiler and firmware examples, where ModelZoo has them.
struct NpuFolder {
  std::filesystem::path path;

  std::filesystem::path onnx() const { return path / "model.onnx"; }
  std::filesystem::path class_names() const { return path / "model_aux.h"; }
  std::filesystem::path golden_vectors() const { return path / "golden_vectors"; }
  std::filesystem::path test_vectors() const { return golden_vectors() / "test_vector.c"; }
  std::filesystem::path input_config() const { return golden_vectors() / "user_input_config.h"; }

  // The files that trainhost wrote, and then their folders.
  std::vector<std::filesystem::path> own_files() const;
};

struct RunFolder {
  std::filesystem::path path;

  std::filesystem::path config() const { return path / "config.yaml"; }
  std::filesystem::path best_weights() const { return path / "best.safetensors"; }
  std::filesystem::path checkpoint() const { return path / "last.safetensors"; }
  std::filesystem::path previous_checkpoint() const { return path / "previous.safetensors"; }
  std::filesystem::path quantized_weights() const { return path / "quantized.safetensors"; }
  std::filesystem::path imported_model() const { return path / "imported.safetensors"; }
  std::filesystem::path onnx() const { return path / "model.onnx"; }
  std::filesystem::path float_onnx() const { return path / "model_float.onnx"; }
  std::filesystem::path tflite() const { return path / "model.tflite"; }
  std::filesystem::path float_tflite() const { return path / "model_float.tflite"; }
  std::filesystem::path c_sources() const { return path / "c"; }
  std::filesystem::path examples() const { return path / "examples.safetensors"; }
  std::filesystem::path sources() const { return path / "data.json"; }
  std::filesystem::path splits() const { return path / "splits.csv"; }
  std::filesystem::path metrics() const { return path / "metrics.jsonl"; }
  std::filesystem::path summary() const { return path / "summary.json"; }
  std::filesystem::path plot() const { return path / "plot.json"; }
  std::filesystem::path report() const { return path / "report.html"; }
  std::filesystem::path trace() const { return path / "trace.json"; }
  std::filesystem::path mlflow() const { return path / "mlflow.json"; }
  std::filesystem::path sweep() const { return path / "sweep.json"; }
  std::filesystem::path folds() const { return path / "cv.json"; }
  std::filesystem::path search() const { return path / "search.json"; }
  // What a search that has not ended goes on from.
  std::filesystem::path trials() const { return path / "search.trials"; }
  std::filesystem::path search_state() const { return trials() / "state.cbor"; }
  std::filesystem::path log() const { return path / "run.log"; }

  NpuFolder npu() const { return {path / "npu"}; }
  // The quantization stage is a run within the run.
  RunFolder quantization() const { return {path / "quantization"}; }

  // A sweep counts as a run. A run.log that a shell or another program has made does not count.
  bool holds_run() const;
  std::filesystem::path new_event_file() const;
  std::vector<std::filesystem::path> event_files() const;
  // What is made from the weights, and is stale once they change. Of the C's folder, it has the
  // files that trainhost wrote, and then the folder.
  std::vector<std::filesystem::path> exports() const;
  // The search's record, the files that it has in trials(), and then that folder.
  std::vector<std::filesystem::path> search_files() const;
  // All of the above but the log, whether they are there or not.
  std::vector<std::filesystem::path> files() const;
};

// Whether a source's first line says so.
bool is_written_by_trainhost(const std::filesystem::path& file);

// Removes a run's files, and its folder unless the user has put something there.
void remove_run(const RunFolder& run);

// A run folder's best weights, or else the path itself.
std::filesystem::path weights_path(const std::filesystem::path& run_or_file);

// It keeps other processes out of the folder for as long as it lives.
class RunDestination {
 public:
  // `output` is --output, or empty for the config's choice. If that has the time in its name, the
  // run to resume is the newest. Writes nothing: a run that fails its checks leaves no trace.
  RunDestination(const std::filesystem::path& projects_path, const std::string& run_name,
                 const DataSettings& data, const std::string& model_name, const std::string& output,
                 IfTaken if_taken);

  const RunFolder& folder() const { return folder_; }
  bool resumes() const { return if_taken_ == IfTaken::resume && lock_ != nullptr; }
  // Whether this is a file of the run that is there now.
  bool holds(const std::filesystem::path& file) const;

  // Makes the folder, or empties it of a run that is overwritten.
  const RunFolder& claim();

 private:
  void check_free();
  // The log is the claim: it is made first and exclusively, and locked.
  bool create_log();
  void lock_log(std::FILE* log);

  RunFolder folder_;
  IfTaken if_taken_;
  bool is_timestamped_ = false;  // then a taken name gets a number
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> lock_{nullptr, std::fclose};
};

}  // namespace trainhost
