// metrics.jsonl and summary.json. docs/runs.md gives their fields.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "train/monitor.hpp"
#include "train/preflight.hpp"
#include "train/state.hpp"

namespace trainhost {

// What a summary says besides the data and the state.
struct Summary {
  Status status = Status::running;
  std::string error{};
  std::string backend{};
  std::string device{};
  int64_t ranks = 1;
  std::string model_name{};
  int64_t parameters = 0;
  ConfigValues chosen{};
  std::string precision{};
  std::string compile_backend{};
  std::optional<MemoryPrediction> memory{};
  std::optional<uint64_t> peak_bytes{};
  std::map<std::string, double> plugin_metrics{};
  std::optional<Scores> test{};
  std::vector<std::string> not_run{};  // stages that the config asks for
  Json profile{};
  Json quantization{};
  Json target{};
  Json search{};
  double fit_seconds = 0;  // before the first step, for fitted layers, a ridge head or members
};

Json scores_json(const std::optional<Scores>& scores, bool with_tables);
Json record_json(const Record& record);
Json summary_json(const Summary& summary, const Dataset& dataset, const Monitor& monitor,
                  const TrainingState& state);

bool is_finished(const Json& summary);

// Reads a JSON file of a run's folder. Null if the file is absent; rejects one that is damaged or
// of a later format.
Json read_json_file(const std::filesystem::path& path);

// Calls `take` for each whole line, and returns their bytes. Stops at `most_bytes`.
uint64_t read_records(const std::filesystem::path& path,
                      const std::function<void(const Json&)>& take,
                      uint64_t most_bytes = UINT64_MAX);

// A record's numbers, under the names of their curves: "train_loss", "validation/f1",
// "step/train_loss".
using Scalars = std::vector<std::pair<std::string, double>>;
std::string curve_prefix(const Json& record);
Scalars scalars_of(const Json& record);
// The scalars of a summary's tests: "test/f1", "quantized/test/f1".
Scalars test_scalars(const Json& summary);

}  // namespace trainhost
