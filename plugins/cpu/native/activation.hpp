// A stage's output. What is stored is the raw result; the batch norm, ReLU, fake quantization and
// dropout that follow it (its tail) are applied as it is read, and undone as its gradient is
// written and read. So a stage knows nothing of them, and they cost no pass over memory.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <memory>
#include <optional>

#include "native/batch_norm.hpp"
#include "native/dropout.hpp"
#include "native/kernels/lookahead.hpp"
#include "native/kernels/pooled.hpp"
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

// Part of a block, whatever its shape: `rows` runs of `count` elements, which start `stride` apart.
struct Span {
  Index block = 0;
  Index first = 0;
  Index count = 0;
  Index rows = 1;
  Index stride = 0;
};

// What an activation's gradient is computed from, where a pool is its only reader. The pool's stage
// fills it in.
struct Pooled {
  Buffer<float> gradient;    // of a max pool's raw values, or what each value of a mean gets
  Index block_floats = 0;    // of a max pool's
  kernels::Contest contest;  // a mean has no windows
  Buffer<uint8_t> winners;
};

class Activation {
 public:
  // `stage` makes it. `learns` is whether a gradient passes through it to any parameter. Others may
  // use its buffers too, in other phases. Without a `gradient` buffer, none is ever written.
  Activation(Plan& plan, const sdk::Shape& shape, Index blocks, Index stage, bool learns,
             Buffer<float> values, Buffer<float> gradient);

  // While planning.
  void extend_tail(Plan& plan, const sdk::Program& program, size_t node_index);
  // After that, if its stage has no more use for the raw values.
  void release_raw() { is_raw_needed_ = false; }
  // Or if that stores them with the tail applied.
  void note_rectified() { is_rectified_ = true; }
  // Says that only a pool reads it, and that its gradient is only read as regions.
  void leave_to_pool() { pooled_ = std::make_shared<Pooled>(); }
  // Starts the tail as that of the activation that these are raw values of.
  void borrow_tail(const Activation& lender);
  // The same memory and tail, which must have no batch norm unless the channels stay.
  Activation with_channels(Index channels) const;

  Index channels() const { return channels_; }
  Index length() const { return length_; }
  Index elements() const { return channels_ * length_; }
  // From one block to the next, in memory.
  Index block_floats() const { return block_floats_; }
  Region slab(Index block, Range channels) const { return {block, channels, {0, length_}}; }
  Region slabs(Range blocks, Range channels) const {
    return {blocks.first, channels, {0, length_}, {0, 1}, 0, blocks.size()};
  }
  Region whole(Index block) const { return slab(block, {0, channels_}); }
  // Scratch for a slab, with no gaps.
  kernels::Rows packed(float* data, Index block_stride = 0) const {
    return {data, length_ * lanes_, block_stride};
  }
  // These two leave out what is borrowed.
  const BatchNorm* norm() const { return norm_ && !borrows_norm_ ? &*norm_ : nullptr; }
  const Quantizer* quantizer() const {
    return quantizer_ && !borrows_quantizer_ ? &*quantizer_ : nullptr;
  }
  Pooled& pooled() const { return *pooled_; }
  const Buffer<float>& gradient_buffer() const { return gradient_; }
  bool has_only_relu() const { return relu_ && !norm_ && !quantizer_ && !dropout_; }
  // Whether anything, its own batch norm included, needs write_gradient to be called.
  bool needs_gradient(const Pass& pass) const { return learns_ && stage_ >= pass.first_to_learn; }
  // Batch statistics remove any bias before them, whose gradient is then exactly zero.
  bool cancels_bias(const Pass& pass) const { return norm_ && norm_->uses_batch_statistics(pass); }

  // For the stage that makes it: write here, then say so while it is still in the cache. A part is
  // a Region or a Span, whose rows are the scratch's.
  kernels::Rows raw(const Region& region) const;
  kernels::Rows raw(const Span& span) const {
    return {values_.data() + offset(span), span.stride * lanes_};
  }
  template <class Part = Region>
  void written(const Pass& pass, const Part& part) const;
  template <class Part = Region>
  void read_gradient(const Pass& pass, const Part& part, kernels::Rows out) const;

  // For the stages that use it. Each writes every element's gradient once.
  template <class Part = Region>
  void read(const Pass& pass, const Part& part, kernels::Rows out, float padding = 0) const;
  template <class Part = Region>
  void write_gradient(const Pass& pass, const Part& part, kernels::Rows in, bool accumulate) const;

  // For a pool: calls body(patch, tail) on whole channels of one block.
  template <class Body>
  void with_tail(const Pass& pass, const Region& slab, const Body& body) const {
    TailParts parts;
    const Access access = locate(pass, slab, raw(slab));
    body(access.patch, tail(pass, slab, access, parts));
  }

  // These return the place of some blocks in memory, or null where the tail has work to do on it.
  float* stored_values(const Pass& pass, Range blocks) const;
  float* stored_gradient(Range blocks) const;

  // These take a span of one row. They return its place in memory, where the tail would only copy
  // it, and otherwise `scratch`, which the first two have then read it into.
  const float* values(const Pass& pass, const Span& span, float* scratch) const;
  float* gradient(const Pass& pass, const Span& span, float* scratch) const;
  float* gradient_room(const Span& span, float* scratch) const;

  // Asks for a region to be fetched into the cache.
  void prefetch(const Pass& pass, const Region& region, bool with_gradient,
                kernels::Lookahead& ahead) const;

 private:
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
  template <class Body>
  void for_runs(const Pass& pass, const Span& span, kernels::Rows scratch, const Body& body) const;
  Index offset(const Span& span) const {
    return (span.block * block_floats_) + (span.first * lanes_);
  }
  bool has_tail() const { return norm_ || relu_ || quantizer_ || dropout_; }
  // A mask is dear, so a dropout with at most a ReLU is applied once, as the values are written.
  bool drops_in_place(const Pass& pass) const {
    return dropout_ && pass.step != nullptr && !norm_ && !quantizer_ && !is_raw_needed_;
  }
  void read_pooled_gradient(const Pass& pass, const Access& access, const Region& run,
                            kernels::Rows out) const;
  Access locate(const Pass& pass, const Region& region, kernels::Rows scratch) const;
  kernels::Tail tail(const Pass& pass, const Region& region, const Access& access,
                     TailParts& parts) const;

  Index lanes_;
  Index channels_;
  Index length_;
  Index block_floats_;
  Index stage_;
  bool learns_;
  Buffer<float> values_;
  Buffer<float> gradient_;
  std::optional<BatchNorm> norm_;
  bool is_raw_needed_ = true;
  bool is_rectified_ = false;
  bool borrows_norm_ = false;
  bool borrows_quantizer_ = false;
  std::shared_ptr<Pooled> pooled_;
  bool relu_ = false;
  std::optional<Quantizer> quantizer_;
  std::optional<DropoutLayer> dropout_;
};

}  // namespace trainhost::cpu
