// A stored network, compiled for inference.
#pragma once

#include <span>
#include <string>
#include <vector>

#include <trainhost/session.hpp>
#include "data/tasks/scores.hpp"
#include "device/device.hpp"
#include "model/network.hpp"

namespace trainhost {

class Inference {
 public:
  // The backend auto is the CPU. The network must outlive this.
  Inference(const Network& network, const TrainingSettings& config, const Options& options);

  void score(const Dataset& dataset, std::span<const Window> windows, Scorer& scorer);
  // Both are [sample][element].
  std::vector<float> outputs_for(std::span<const float> inputs);

 private:
  std::optional<Network> as_exported_;  // of a quantized network
  Device device_;
  int64_t batch_size_;
  Executable executable_;
};

}  // namespace trainhost
