// Times the layers of one eager forward and backward pass, waiting for the device after each.
#pragma once

#include <ATen/core/Tensor.h>
#include <trainhost/profile.h>

#include <chrono>
#include <vector>

namespace trainhost::kit {

class LayerClock {
 public:
  // `rows` counts the nodes and the loss. The pass begins now.
  LayerClock(c10::Device device, size_t rows);

  // After a row's forward pass. The clock must outlive the backward pass through `output`.
  void computed(size_t row, const at::Tensor& output);
  // After the backward pass.
  void finish();

  const std::vector<ThLayerTime>& times() const { return times_; }

 private:
  double lap();

  c10::Device device_;
  std::vector<ThLayerTime> times_;
  double* running_ = nullptr;  // the backward time of the row that autograd is in
  at::Tensor latest_;
  std::chrono::steady_clock::time_point last_;
};

}  // namespace trainhost::kit
