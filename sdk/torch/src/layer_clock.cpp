#include "layer_clock.hpp"

#include <utility>

#include "transfer.hpp"

namespace trainhost::kit {

LayerClock::LayerClock(c10::Device device, size_t rows) : device_(device), times_(rows) {
  lap();
}

double LayerClock::lap() {
  Marker end;
  end.place(device_);
  end.wait();
  const auto now = std::chrono::steady_clock::now();
  return std::chrono::duration<double>(now - std::exchange(last_, now)).count();
}

void LayerClock::computed(size_t row, const at::Tensor& output) {
  times_[row].forward_seconds = lap();
  // A layer that gives back its input has no backward pass of its own.
  if (!output.requires_grad() || output.is_same(latest_)) return;
  latest_ = output;
  output.register_hook([this, row](const at::Tensor& /*gradient*/) {
    finish();
    running_ = &times_[row].backward_seconds;
  });
}

void LayerClock::finish() {
  const double seconds = lap();
  if (running_ != nullptr) *running_ += seconds;
}

}  // namespace trainhost::kit
