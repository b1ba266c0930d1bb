// Whether a run fits in memory, and what batch would.
#pragma once

#include <trainhost/plugin.h>
#include <trainhost/sdk/program.hpp>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "config/settings.hpp"

namespace trainhost {

struct MemoryPrediction {
  std::vector<std::pair<std::string, uint64_t>> parts;
  uint64_t total = 0;
  uint64_t budget = 0;  // 0 if unknown
  std::string budget_source;
  std::string backend;

  bool fits() const { return budget == 0 || total <= budget; }
  std::string describe_budget() const;
};

// The ranks or workers of a machine each see all of its free memory.
std::optional<ThMemoryEstimate> with_share_of_ram(std::optional<ThMemoryEstimate> estimate,
                                                  size_t sharers);

class Preflight {
 public:
  // The plugin's estimate for a batch's size; empty if it has no pre-flight.
  using Estimator = std::function<std::optional<ThMemoryEstimate>(int64_t samples)>;

  Preflight(const TrainingSettings& config, const sdk::Program& program, int64_t workers,
            bool quantizes, Estimator estimator)
      : config_(config),
        program_(program),
        workers_(workers),
        quantizes_(quantizes),
        estimator_(std::move(estimator)) {}

  std::optional<MemoryPrediction> predict_memory(int64_t samples) const;
  // Up to `most`; 0 if none fits. `spare` is the share of the free memory to leave.
  int64_t largest_batch(int64_t most, double spare) const;
  int64_t automatic_batch(int64_t most) const;
  // Advice for a batch that does not fit: one that does, and the accumulation that makes up for it.
  std::string remedy(int64_t samples) const;

  // Refuses a run that does not fit.
  std::optional<MemoryPrediction> admit(int64_t samples) const;

 private:
  const TrainingSettings& config_;
  const sdk::Program& program_;
  int64_t workers_;
  bool quantizes_;
  Estimator estimator_;
};

}  // namespace trainhost
