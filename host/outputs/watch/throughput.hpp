// The performance.* fields of a record. docs/training.md defines them.
#pragma once

#include <optional>

#include "base/clock.hpp"
#include "device/device.hpp"
#include "model/model.hpp"
#include "train/state.hpp"

namespace trainhost {

class Throughput {
 public:
  Throughput(const Device& device, const Model& model);

  // The rates are null where all the work was warm-up. Without `peak_bytes`, it asks the device.
  void add_to(Json& json, const Work& work, std::optional<uint64_t> peak_bytes = std::nullopt);

 private:
  const Device& device_;
  double sample_megabytes_;
  double sample_flops_;
  Json peak_bytes_;
  Clock::time_point next_measure_;
};

}  // namespace trainhost
