// metrics.jsonl and summary.json. docs/runs.md gives their fields.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "data/dataset.hpp"
#include "run/run_folder.hpp"
#include "train/trainer.hpp"

namespace trainhost {

struct Summary {
  Ending ending = Ending::failed;
  std::string error{};
  std::string backend{};
  std::string device{};
  std::string precision{};
  std::string compile_backend{};
  std::string model{};
  int64_t parameters = 0;
  std::string monitor{};
  std::optional<uint64_t> predicted_bytes{};
  std::optional<uint64_t> peak_bytes{};
  std::map<std::string, double> plugin_metrics{};
  std::optional<Scores> test{};
  std::vector<std::string> not_run{};  // stages that the config asks for
};

void append_epoch(const RunFolder& folder, const EpochRecord& record);

void write_summary(const RunFolder& folder, const Summary& summary, const TrainingState& state,
                   const Dataset& dataset);

}  // namespace trainhost
