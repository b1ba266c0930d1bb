// What the host tells the fused kernel, and what it hears back.
//
// The kernel is one program for every model. It reads a Layout and its Stages, and runs a queue of
// steps. Each block takes a few samples of the batch through all the layers, in its own memory.
// Blocks meet only for a batch norm's sums and for the update, and always add up in one order, so a
// run repeats bit for bit.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "quad.hpp"
#include "update_rule.hpp"

namespace trainhost::cuda::fused {

inline constexpr int kThreads = 512;  // of a block
inline constexpr int kLogWarp = 5;
inline constexpr int kWarps = kThreads >> kLogWarp;

template <class Type>
inline constexpr int kQuadsIn = static_cast<int>((sizeof(Type) + sizeof(Quad) - 1) / sizeof(Quad));

constexpr int divide_up(int count, int by) {
  return (count + by - 1) / by;
}

// Divides numbers below 2^31 by a product and a shift, since a GPU has no integer division.
struct Divider {
  uint32_t multiplier;
  uint32_t shift;

  static constexpr Divider by(uint32_t divisor) {
    const auto shift = static_cast<uint32_t>(std::bit_width(divisor - 1));
    return {static_cast<uint32_t>(((((uint64_t{1} << shift) - divisor) << 32U) / divisor) + 1),
            shift};
  }
  constexpr int operator()(int number) const {
    const auto n = static_cast<uint32_t>(number);
    return static_cast<int>((static_cast<uint32_t>((uint64_t{n} * multiplier) >> 32U) + n) >>
                            shift);
  }
};

enum class Space : uint8_t {
  shared,   // the block's shared memory
  spilled,  // the block's own part of the device's memory, for what does not fit there
  model,    // the device's memory that all the model's blocks see
};

struct Place {
  Space space;
  int32_t offset;  // in quads
};

// A value of shape [channels, length...], as a row of channels for each position of each of the
// block's samples. The lanes past the last channel are 0, in the gradients too.
struct Matrix {
  Place values;
  Place gradients;  // in the place of the values, if only one stage reads those
  int32_t channels;
  int32_t quads;  // of a row
  int32_t length;
  Divider by_quads;
  Divider by_length;
};

struct Window {
  int32_t size;
  int32_t stride;
  int32_t padding;
  int32_t dilation;
  Divider by_stride;
};

// A thread computes `rows` rows of a product, and 2^log_parts threads share each sum.
struct Tiling {
  int16_t rows;
  int16_t log_parts;
};

// A 1-D convolution, or a linear layer as one of size 1. A tile holds the weights from four inputs
// at one tap, as four rows of the outputs' quads and one spare quad, which keeps neighbouring tiles
// in different banks of shared memory. The biases follow the last tile. With groups, the weights
// between different groups are there too, as zeros.
struct Product {
  Window window;
  Place weights;
  int32_t parameter;  // the weights' offset among the parameters
  bool has_bias;
  Tiling forward;
  Tiling backward;
  int32_t log_weight_parts;
  // With quantized weights, `weights` is the block's rounded copy of `unrounded`.
  float highest_level;  // 0 without
  Place unrounded;
  Place steps;
};

constexpr int tile_quads(int output_quads) {
  return (4 * output_quads) + 1;
}

enum class Function : uint8_t {
  identity,
  relu,
  relu6,
  leaky_relu,
  elu,
  gelu,
  silu,
  hardswish,
  softplus,
  tanh,
  sigmoid
};

struct Activation {
  Function function;
  float coefficient;  // leaky_relu's slope, or elu's alpha
};

// A batch norm with the activation after it.
struct Norm {
  Activation activation;
  Place weights;  // the scales' quads, then the shifts'
  int32_t parameter;
  int32_t group;
  float eps;
  float momentum;
  Place running;  // the means' quads, then the variances'
  Place moments;  // a Moments for each block and quad
  Place scaling;  // a Scaling for each quad
  int16_t log_row_parts;
  int16_t log_block_parts;
};

// Sums of distances from `pivot` keep a small variance beside a large mean.
struct Moments {
  Quad pivot;
  Quad sum;
  Quad squares;
};

struct Scaling {
  Quad mean;
  Quad variance;
  Quad inverse_deviation;
  Quad scale;  // the weight times inverse_deviation
  Quad shift;
  Quad mean_gradient;
  Quad mean_product;  // of the gradient and the normalised input
};

struct Pool {
  Window window;
  Place saved;  // where each maximum was, or for a global pool the maxima and their counts
  int32_t log_parts;
};

struct Dropout {
  uint32_t node;
  uint32_t threshold;
  float scale;
};

struct Quantizer {
  Place state;  // the step, and in the next quad the range
  Place peaks;  // a float for each warp of each block
  float low;
  float high;
  float momentum;
};

// `from` is -1 in a row that has fewer terms than its table.
struct Term {
  int32_t from;
  float weight;
};

struct TermTable {
  Place terms;
  int32_t width;  // the terms of a row
};

// Any linear map within a sample: a reshape, a sum, an average, an upsampling. A table has a row
// for each position if it treats the channels alike, and otherwise for each lane.
struct Map {
  TermTable forward;
  TermTable backward;
  bool is_by_position;
  bool adds_to_output;
};

struct alignas(16) Stage {
  enum class Kind : uint8_t {
    product,
    norm,
    activation,
    max_pool,
    global_average,
    global_max,
    dropout,
    quantizer,
    map
  };

  Kind kind;
  bool propagates;        // whether anything before it learns
  bool adds_to_gradient;  // whether a later stage has read the same input
  Matrix in;
  Matrix out;
  union {
    Product product;
    Norm norm;
    Activation activation;
    Pool pool;
    Dropout dropout;
    Quantizer quantizer;
    Map map;
  };
};

struct Loss {
  enum class Kind : uint8_t { cross_entropy, mse, mae, huber, gaussian_nll, quantile };

  Kind kind;
  int32_t members;
  int32_t outputs;    // of one member
  int32_t copies;     // a member's outputs for each target
  float coefficient;  // the label smoothing, huber's delta, or the variances' eps
  float penalty;
  Place levels;   // the quantiles
  Place targets;  // of the block's samples
  Place losses;   // a float for each of them
  int32_t log_parts;
};

// The start of a model's memory, and of each block's shared memory. The Stages follow it.
struct alignas(16) Layout {
  int32_t blocks;
  int32_t stage_count;
  int32_t group_count;
  uint64_t seed;
  Matrix input;
  Matrix output;
  int32_t input_floats;  // a stored sample is these, and then its target's
  int32_t target_floats;
  Divider by_target_floats;
  Loss loss;
  UpdateRule rule;

  // Each of these has parameter_quads, but `partial_gradients` has that for each block.
  int32_t parameter_quads;
  Place parameters;
  Place gradients;
  Place slots;  // one after the other
  int32_t slot_count;
  Place partial_gradients;
  Place groups;  // an int32 for each quad of parameters
  bool has_masks;
  Place masks;  // 1 in each lane that holds a parameter, for a model with grouped convolutions
  int32_t log_gradient_parts;
  // The first parameters, which each block copies into shared memory before a step.
  int32_t staged_quads;
  Place staged;

  Place progress;  // a Progress, then an int64 for each group: its updates
  Place totals;    // a quad for each block
  Place barrier;
  // In shared memory.
  Place own_progress;
  Place step;
  Place warp_sums;
  Place group_updates;
};

struct alignas(16) Progress {
  int32_t has_bad_loss;  // in any batch of the current update
  int32_t goes;          // whether the current step changes the parameters
};

constexpr int progress_quads(int groups) {
  return kQuadsIn<Progress> + divide_up(groups, 2);
}

struct Report {
  float loss_sum;
  float gradient_norm;
  int32_t outcome;
};

struct alignas(16) GroupRecord {
  float rate;
  float decay;
  bool learns;
  bool has_frozen_statistics;
};

// A GroupRecord for each group follows it.
struct alignas(16) StepRecord {
  const float* data;    // stored samples
  const int32_t* rows;  // which of them the batch has; null for the first ones
  float* outputs;       // null unless it is inference
  Report* report;
  uint64_t* times;  // null, or the nanoseconds at each boundary: see step.hpp
  int64_t update;
  int32_t samples;  // 0 for an update alone
  int32_t samples_a_block;
  int32_t busy_blocks;  // those that have samples
  uint32_t first_place;
  float loss_factor;
  float clip_norm;
  float clip_value;
  bool accumulates;
  bool learns;  // whether any group does
  bool updates;
};

constexpr int step_quads(int groups) {
  return kQuadsIn<StepRecord> + (groups * kQuadsIn<GroupRecord>);
}

// One model's part of a launch.
struct Job {
  Quad* memory;
  Quad* spill;
  const Quad* steps;
  int32_t step_count;
  int32_t header_quads;  // the Layout and the Stages
  int32_t spill_quads;   // of one block
  int32_t first_block;
};

struct Launch {
  static constexpr int kMostJobs = 64;

  int32_t job_count;
  int32_t blocks;
  int32_t shared_bytes;
  std::array<Job, kMostJobs> jobs;
};

}  // namespace trainhost::cuda::fused
