// Parameters, their gradients and optimizer state, and buffers, each as one flat array.
#pragma once

#include <trainhost/sdk/executable.hpp>
#include <trainhost/sdk/program.hpp>

#include <vector>

#include "native/arena.hpp"
#include "native/pass.hpp"

namespace trainhost::cpu {

// A weight [outputs, fan_in...] is kept as [fan_in][stride], with zeros past the outputs, so that
// its gradient is whole vectors. Any other variable has a fan_in of 1.
struct Placement {
  Index offset = 0;
  Index outputs = 0;
  Index fan_in = 1;
  Index stride = 0;
  int32_t group = 0;
};

class Variables {
 public:
  // Neighbouring parameters of one group.
  struct Segment {
    Range range;
    int32_t group;
  };

  Variables(const sdk::Program& program, Index slot_count, Arena& arena, Index lanes,
            Index threads);

  const Placement& placement(size_t variable) const { return placements_.at(variable); }
  const std::vector<Segment>& segments() const { return segments_; }
  Index parameter_size() const { return parameter_size_; }

  float* values() const { return values_.data(); }
  // Each thread sums into its own copy; copy 0 ends up with the total.
  float* gradients(Index thread) const { return gradients_.data(thread); }
  // Before a backward pass.
  void clear_gradients(const Pass& pass) const;
  // This thread's part of the parameters, in whole vectors.
  Range slice(const Pass& pass) const {
    return pass.share(parameter_size_ / pass.lanes).times(pass.lanes);
  }
  float* slot(Index index) const { return slots_.data(index); }
  int64_t* step_counts() const { return step_counts_.data(); }

  // In PyTorch's layout.
  void read(const sdk::State& state, void* destination) const;
  void write(const sdk::State& state, const void* source) const;

 private:
  float* array_of(const sdk::State& state) const;

  std::vector<Placement> placements_;
  std::vector<Segment> segments_;
  Index parameter_size_ = 0;
  Buffer<float> values_;
  Buffer<float> gradients_;
  Buffer<float> slots_;
  Buffer<int64_t> step_counts_;
};

}  // namespace trainhost::cpu
