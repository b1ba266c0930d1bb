// Copies between the host and a device that works through a queue, without waiting for it.
#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/Event.h>
#include <trainhost/torch/backends.hpp>

#include <array>
#include <deque>
#include <optional>
#include <vector>

namespace trainhost::kit {

// A place in a stream's queue. The CPU has no queue, so there it is always reached.
class Marker {
 public:
  // In the device's current stream.
  void place(c10::Device device);
  bool reached() const { return !event_ || event_->query(); }
  void wait() const;
  // Makes the current stream, and not the host, wait.
  void hold(c10::Device device) const;

 private:
  std::optional<c10::Event> event_;
};

// A source that changes while the device still reads it corrupts the batch. So sources are copied
// to staging buffers of our own, each reused only when the device has passed it.
class Uploader {
 public:
  Uploader(Target target, std::vector<at::Tensor> destinations);

  // sources[i], in host memory, goes to the first rows of destination i, unless it is undefined.
  void upload(const std::vector<at::Tensor>& sources);

 private:
  struct Slot {
    std::vector<at::Tensor> on_host;
    std::vector<at::Tensor> on_device;  // with a copy stream
    Marker arrived;
    Marker consumed;
  };

  Target target_;
  std::vector<at::Tensor> destinations_;
  std::array<Slot, 3> slots_;
  size_t uploads_ = 0;
};

// Steps' reports on their way to the host.
class Results {
 public:
  explicit Results(const Target& target);

  // `known` has what the host knows already: the update and the samples.
  void push(const ThResult& known, bool updated, const at::Tensor& report);
  std::optional<ThResult> pop(bool wait);

 private:
  struct Pending {
    ThResult result;
    bool updated;
    at::Tensor report;
    Marker marker;
  };

  at::Tensor reports_;  // a ring of rows
  int64_t pushed_ = 0;
  std::deque<Pending> pending_;
};

}  // namespace trainhost::kit
