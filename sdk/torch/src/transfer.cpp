#include "transfer.hpp"

#include <ATen/ops/empty.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <trainhost/sdk/error.hpp>

namespace trainhost::kit {
namespace {

c10::Stream current_stream(c10::Device device) {
  return c10::impl::VirtualGuardImpl(device.type()).getStream(device);
}

at::Tensor host_memory(at::IntArrayRef shape, at::ScalarType type, bool pinned) {
  return at::empty(shape, at::dtype(type).pinned_memory(pinned));
}

// Copies as many rows of each tensor as its source has.
void copy_rows(const std::vector<at::Tensor>& sources, const std::vector<at::Tensor>& from,
               const std::vector<at::Tensor>& to) {
  for (size_t i = 0; i < sources.size(); ++i) {
    if (!sources[i].defined()) continue;
    const int64_t rows = sources[i].size(0);
    to[i].narrow(0, 0, rows).copy_(from[i].narrow(0, 0, rows), /*non_blocking=*/true);
  }
}

}  // namespace

void Marker::place(c10::Device device) {
  if (device.is_cpu()) return;
  if (!event_) event_.emplace(device.type());
  event_->record(current_stream(device));
}

void Marker::wait() const {
  if (event_) event_->synchronize();
}

void Marker::hold(c10::Device device) const {
  if (event_) event_->block(current_stream(device));
}

Uploader::Uploader(Target target, std::vector<at::Tensor> destinations)
    : target_(std::move(target)), destinations_(std::move(destinations)) {
  if (target_.device.is_cpu() && !target_.copy_stream) return;
  for (Slot& slot : slots_) {
    for (const at::Tensor& like : destinations_) {
      slot.on_host.push_back(host_memory(like.sizes(), like.scalar_type(), target_.pinned));
      if (target_.copy_stream) slot.on_device.push_back(at::empty(like.sizes(), like.options()));
    }
    // The allocator may have handed out memory that queued work is still using.
    slot.consumed.place(target_.device);
  }
}

void Uploader::upload(const std::vector<at::Tensor>& sources) {
  Slot& slot = slots_[uploads_++ % slots_.size()];
  if (slot.on_host.empty()) {
    copy_rows(sources, sources, destinations_);
    return;
  }
  slot.consumed.wait();
  copy_rows(sources, sources, slot.on_host);
  if (target_.copy_stream) {
    {
      // This overlaps the step before, which still reads the destinations.
      const c10::StreamGuard on_copy_stream(*target_.copy_stream);
      copy_rows(sources, slot.on_host, slot.on_device);
      slot.arrived.place(target_.device);
    }
    slot.arrived.hold(target_.device);
  }
  copy_rows(sources, target_.copy_stream ? slot.on_device : slot.on_host, destinations_);
  slot.consumed.place(target_.device);
}

Results::Results(const Target& target)
    : reports_(host_memory({TH_MAX_QUEUED_RESULTS, 3}, at::kFloat, target.pinned)) {}

void Results::push(const ThResult& known, bool updated, const at::Tensor& report) {
  if (pending_.size() == TH_MAX_QUEUED_RESULTS)
    throw sdk::Error(TH_INVALID, "too many results are unread");
  pending_.push_back({known, updated, reports_[pushed_++ % TH_MAX_QUEUED_RESULTS], {}});
  pending_.back().report.copy_(report, /*non_blocking=*/true);
  pending_.back().marker.place(report.device());
}

std::optional<ThResult> Results::pop(bool wait) {
  if (pending_.empty() || (!wait && !pending_.front().marker.reached())) return std::nullopt;
  const Pending& oldest = pending_.front();
  oldest.marker.wait();
  const auto* report = oldest.report.const_data_ptr<float>();
  ThResult result = oldest.result;
  result.loss_sum = result.samples > 0 ? report[0] : 0;
  result.gradient_norm = oldest.updated ? report[1] : 0;
  result.outcome = static_cast<int32_t>(report[2]);
  pending_.pop_front();
  return result;
}

}  // namespace trainhost::kit
