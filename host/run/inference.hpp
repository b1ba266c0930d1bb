// A stored network, compiled for inference.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/network.hpp"
#include "plugin/device.hpp"
#include "tasks/scores.hpp"

namespace trainhost {

class Inference {
 public:
  // `backend` and `plugin_dirs` are the command line's; auto is the CPU. The network must outlive
  // it.
  Inference(const Network& network, const Config& config, const std::string& backend,
            std::span<const std::string> plugin_dirs);

  void score(const Dataset& dataset, std::span<const Window> windows, Scorer& scorer);
  // Both are [sample][element].
  std::vector<float> outputs_for(std::span<const float> inputs);

 private:
  Device device_;
  int64_t batch_size_;
  Executable executable_;
};

}  // namespace trainhost
