// The facts that `trainhost check` gathers about one model on one device.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "commands/check/assumed_devices.hpp"
#include "commands/check/trial.hpp"
#include "model/layer_costs.hpp"
#include "session/setup.hpp"
#include "train/preflight.hpp"

namespace trainhost {

struct InputRange {
  double largest = 0;              // magnitude
  double worst_offset = 0;         // a channel's mean over its deviation
  bool reaches_a_product = false;  // unnormalised: no batch_norm comes first
};

struct Review {
  std::string device;
  bool assumed = false;
  bool has_matrix_units = false;
  std::string device_precisions;
  int64_t batch = 0;
  int64_t batches = 0;  // in an epoch

  sdk::PrecisionPolicy policy;  // what the config gets
  std::optional<MemoryPrediction> memory;
  std::string remedy;  // if that does not fit
  std::vector<LayerReview> layers;

  // The reduced precision that is compared with fp32: the config's, or else the device's best.
  std::string compared;
  std::vector<LayerReview> compared_layers;
  std::optional<uint64_t> fp32_bytes;
  std::optional<uint64_t> compared_bytes;
  std::optional<Trial> trial;
  InputRange inputs;

  bool fits() const { return !memory || memory->fits(); }
};

// With an assumed device, nothing is run.
Review review_setup(const Setup& setup, const std::optional<AssumedDevice>& assumed);

}  // namespace trainhost
