// A model's memory on the device, with a copy of its state on the host.
#pragma once

#include <trainhost/sdk/executable.hpp>

#include <array>

#include "fused/machine.hpp"

namespace trainhost::cuda::fused {

// The host reads and writes many small tensors in a row, and each wait for a GPU costs as much as a
// step. So the state crosses in a few regions, each when it is first needed.
class ModelState {
 public:
  // Both must outlive it.
  ModelState(const Plan& plan, Machine& machine);

  Quad* memory() const { return memory_.get(); }
  Quad* spill() const { return spill_.get(); }

  // No step may be waiting for its launch.
  void read(const sdk::State& state, void* destination);
  void write(const sdk::State& state, const void* source);

  // Queues the copies of what was written. `trains` says whether the launch may change the state.
  void prepare_launch(bool trains);

 private:
  struct Region {
    int32_t first;  // in quads
    int32_t end;
    bool is_current = false;
    bool is_written = false;
  };

  // The host's copy of the region, from the state's first float on.
  float* fetch(const sdk::State& state, bool to_write);

  const Plan& plan_;
  Machine& machine_;
  Memory memory_;
  Memory spill_;
  Memory copy_;
  std::array<Region, 4> regions_;
};

}  // namespace trainhost::cuda::fused
