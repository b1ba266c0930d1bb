// Parameters, their gradients and optimizer state, each as one flat array. After the parameters
// come the buffers, constants and weights that are computed, whose gradients no optimizer sees.
#pragma once

#include <trainhost/sdk/executable.hpp>
#include <trainhost/sdk/program.hpp>

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "native/arena.hpp"
#include "native/pass.hpp"

namespace trainhost::cpu {

// Where a shared value is. A weight is kept as [fan_in][stride], with zeros past the outputs, so
// that its gradient is whole vectors. Any other value has a fan_in of 1.
struct Placement {
  Index offset = 0;
  Index outputs = 0;
  Index fan_in = 1;
  Index stride = 0;
  int32_t group = 0;
  bool outputs_last = false;  // its shape is [fan_in, outputs], and not [outputs, fan_in...]

  // The elements, in row-major order, are rows of this many, which are step() apart.
  Index columns() const { return outputs_last || fan_in == 1 ? outputs : fan_in; }
  Index step() const { return outputs_last || fan_in == 1 ? 1 : stride; }
  Index at(Index element) const {
    return offset + (element / columns() * (step() == 1 ? stride : 1)) +
           (element % columns() * step());
  }

  // Calls body(the elements before it, its offset, its length) for each part of a row.
  template <class Body>
  void for_runs(Index first, Index count, const Body& body) const {
    for (Index done = 0, run = 0; done < count; done += run) {
      run = std::min(count - done, columns() - ((first + done) % columns()));
      body(done, at(first + done), run);
    }
  }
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

  // While planning: room for a value that is no variable.
  Placement derive(Index outputs, Index fan_in, bool outputs_last);
  // The same for a `constant` node's, which initialize writes.
  Placement add_constant(const sdk::Node& node);
  // Says that threads write apart from each other in a variable's gradient, and so need only copy
  // 0. Their own copies of it are then never touched. Refused if anything else adds to it.
  bool share_gradient(int32_t variable);
  void initialize() const;

  const Placement& placement(size_t variable) const { return placements_.at(variable); }
  const std::vector<Segment>& segments() const { return segments_; }
  Index parameter_size() const { return parameter_size_; }

  float* values() const { return values_.data(); }
  // Each thread sums into its own copy; copy 0 ends up with the total.
  float* gradients(Index thread) const { return gradients_.data(thread); }
  // Calls body(range) for the parts of `within` that every thread has a copy of.
  template <class Body>
  void for_copied(Range within, const Body& body) const {
    for (const auto& [first, end] : shared_gradients_) {
      body(within.clipped_to({0, first}));
      within = within.clipped_to({end, size_});
    }
    body(within);
  }
  // Before a backward pass.
  void clear_gradients(const Pass& pass) const;
  // After one, if it is worth a pass over this thread's copy: looks whether that is far from
  // overflow.
  void bound_gradients(const Pass& pass) const;
  // Whether every thread has found so, which makes the norm of their sum finite.
  bool are_gradients_bounded() const;
  // The threads' copies of the gradients that they share, which get no pages.
  uint64_t untouched_gradient_bytes() const;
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
  std::vector<std::pair<Placement, std::vector<float>>> constants_;
  std::vector<int> writers_;  // by variable, the nodes and penalties that add to its gradient
  std::map<Index, Index> shared_gradients_;  // from their starts to their ends
  Index lanes_;
  Index threads_;
  Index size_ = 0;
  Index parameter_size_ = 0;
  Buffer<float> values_;
  Buffer<float> gradients_;
  Buffer<bool> is_bounded_;  // one a thread
  Buffer<float> slots_;
  Buffer<int64_t> step_counts_;
};

}  // namespace trainhost::cpu
