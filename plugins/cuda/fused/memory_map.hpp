// Hands out the Places of a plan.
#pragma once

#include <trainhost/sdk/error.hpp>

#include <span>

#include "fused/plan.hpp"

namespace trainhost::cuda::fused {

class MemoryMap {
 public:
  // `plan` gets the sizes and the constants. `local` may take `spare_quads` of shared memory.
  MemoryMap(Plan& plan, int64_t spare_quads) : plan_(plan), spare_quads_(spare_quads) {}

  Place in_model(int64_t quads) { return take(Space::model, plan_.model_quads, quads); }
  Place in_shared(int64_t quads) { return take(Space::shared, plan_.shared_quads, quads); }

  // A block's own, in shared memory if there is room.
  Place local(int64_t quads) {
    if (quads > spare_quads_) return take(Space::spilled, plan_.spill_quads, quads);
    spare_quads_ -= quads;
    return in_shared(quads);
  }

  template <class Value>
  Place constant(const std::vector<Value>& values) {
    const std::span<const std::byte> bytes = std::as_bytes(std::span(values));
    const Place place = in_model((bytes.size() + sizeof(Quad) - 1) / sizeof(Quad));
    plan_.constants.push_back({place.offset, {bytes.begin(), bytes.end()}});
    return place;
  }

 private:
  // The kernel counts floats in 32 bits.
  static Place take(Space space, int32_t& used, int64_t quads) {
    if (used + quads >= int64_t{1} << 28)
      throw sdk::Error(TH_UNSUPPORTED, "a batch whose activations take a block over 4 GiB");
    const Place place{space, used};
    used += static_cast<int32_t>(quads);
    return place;
  }

  Plan& plan_;
  int64_t spare_quads_;
};

}  // namespace trainhost::cuda::fused
