// A stage's output. What is stored is the raw result; the batch norm, ReLU, fake quantization and
// dropout that follow it (its tail) are applied as it is read, and undone as its gradient is
// written and read. So a stage knows nothing of them, and they cost no pass over memory.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <optional>

#include "native/batch_norm.hpp"
#include "native/kernels/lookahead.hpp"
#include "native/kernels/pointwise.hpp"
#include "native/plan.hpp"
#include "native/quantizer.hpp"

namespace trainhost::cpu {

// Part of a block. It takes each channel for lines of `width` positions, or with 0 for one line.
// Its lines and positions may reach past either end, into padding.
struct Region {
  Index block = 0;
  Range channels;
  Range positions;
  Range lines{0, 1};
  Index width = 0;
  // More than one take the place of the lines, in scratch too, and need whole channels.
  Index blocks = 1;
};

class Activation {
 public:
  // `stage` makes it. `learns` is whether any parameter comes before it. Others may use the
  // `gradient` buffer too, in other phases.
  Activation(Plan& plan, const sdk::Shape& shape, Index stage, bool learns, Buffer<float> gradient);

  // While planning: adds the node to the tail, if the tail's order allows that.
  bool absorb(Plan& plan, const sdk::Program& program, uint32_t node_index);

  Index channels() const { return channels_; }
  Index length() const { return length_; }
  Index elements() const { return channels_ * length_; }
  Region slab(Index block, Range channels) const { return {block, channels, {0, length_}}; }
  Region slabs(Range blocks, Range channels) const {
    return {blocks.first, channels, {0, length_}, {0, 1}, 0, blocks.size()};
  }
  Region whole(Index block) const { return slab(block, {0, channels_}); }
  // Scratch for a slab, with no gaps.
  kernels::Rows packed(float* data, Index block_stride = 0) const {
    return {data, length_ * lanes_, block_stride};
  }
  const BatchNorm* norm() const { return norm_ ? &*norm_ : nullptr; }
  const Quantizer* quantizer() const { return quantizer_ ? &*quantizer_ : nullptr; }
  // Whether anything, its own batch norm included, needs write_gradient to be called.
  bool needs_gradient(const Pass& pass) const { return learns_ && stage_ >= pass.first_to_learn; }
  bool learns() const { return learns_; }
  // Batch statistics remove any bias before them, whose gradient is then exactly zero.
  bool cancels_bias(const Pass& pass) const { return norm_ && norm_->uses_batch_statistics(pass); }

  // For the stage that makes it: write here, then say so while it is still in the cache.
  kernels::Rows raw(const Region& region) const;
  void written(const Pass& pass, const Region& region) const;
  void read_gradient(const Pass& pass, const Region& region, kernels::Rows out) const;

  // For the stages that use it. Each writes every element's gradient once.
  void read(const Pass& pass, const Region& region, kernels::Rows out, float padding = 0) const;
  void write_gradient(const Pass& pass, const Region& region, kernels::Rows in,
                      bool accumulate) const;

  // Asks for a region to be fetched into the cache.
  void prefetch(const Pass& pass, const Region& region, bool with_gradient,
                kernels::Lookahead& ahead) const;

 private:
  struct DropoutLayer {
    uint64_t seed;
    uint32_t node_index;
    double probability;
  };
  struct Access {
    kernels::Patch patch;
    kernels::Margins margins;
    Index first_element;
  };

  // What a kernels::Tail points to.
  struct TailParts {
    kernels::Grid grid;
    kernels::Dropout dropout;
  };

  // Calls body(access, region, scratch) for each run of blocks that one kernel call can take.
  template <class Body>
  void for_runs(const Pass& pass, Region region, kernels::Rows scratch, const Body& body) const;
  Access locate(const Pass& pass, const Region& region, kernels::Rows scratch) const;
  kernels::Tail tail(const Pass& pass, const Region& region, const Access& access,
                     TailParts& parts) const;

  Index lanes_;
  Index channels_;
  Index length_;
  Index stage_;
  bool learns_;
  Buffer<float> values_;
  Buffer<float> gradient_;
  std::optional<BatchNorm> norm_;
  bool relu_ = false;
  std::optional<Quantizer> quantizer_;
  std::optional<DropoutLayer> dropout_;
};

// One stage's use of an activation.
struct Operand {
  const Activation* activation = nullptr;
  bool accumulates = false;  // a later stage uses it too, and so writes its gradient first

  const Activation* operator->() const { return activation; }
  void write_gradient(const Pass& pass, const Region& region, kernels::Rows in) const {
    activation->write_gradient(pass, region, in, accumulates);
  }
};

}  // namespace trainhost::cpu
