// The native backend: a whole step in fused SIMD kernels, with no allocation.
// docs/architecture.md explains its design.
//
// It runs a whole step over one arena that is planned when the model is compiled. A step allocates
// nothing. `ops` lists what it runs, `fusion` and `schedule` turn the program into stages, `layers`
// gives those their memory, `network` orders them, `stages/` cuts each into tiles, and `kernels/`
// computes a tile. Every choice is by shape.
//
// The batch is in the SIMD lanes. A tensor is `[block][channel][position][lane]`, where a block is
// as many samples as a vector holds. Each element is a whole vector, so any channel count, length,
// stride or padding runs the same loops. Where a batch fills few of the lanes, a wide convolution
// or linear layer puts its channels in them for its product. All else costs as much as for a full
// block, so a light model with a batch of up to 4 takes 8 lanes in place of 16.
//
// Only stages write to memory. The batch norm, ReLU, fake quantization and dropout after a stage
// are its tail. A stage stores its raw output and sums the batch norm's moments while that is in
// the cache. The next stage applies the tail as it reads each tile into its scratch, with the
// padding. The backward pass mirrors this. Where branches read one output, the last writes its
// gradient and the others add to it; a gradient's buffer is reused once it is spent. A dropout
// with no batch norm is applied as the output is written instead, so that its mask is drawn once,
// and so is a linear layer's lone ReLU. A max pool or a global mean that alone reads a convolution
// applies the tail itself, and the convolution computes its gradient from the pool's.
//
// Elementwise nodes whose results nothing else reads become one formula, which runs through the L1
// cache, and whose backward pass computes again what it needs. A reshape costs nothing, and zeros
// before a convolution become its padding. The lanes beyond a short batch read as 0, and their
// gradients are kept at 0 whatever a logarithm or a quotient makes of that.
//
// Variables and constants are scalars, which any stage reads as the same in every lane. What is
// computed from them alone runs once a step, in the same stages, as a batch of one sample. It is
// then published among the variables, where a product reads it as it does a parameter, and where
// the threads add up its gradient.
//
// Register tiles do the arithmetic. A product multiplies broadcast scalars by vectors. A
// convolution's follows a table of offsets, so one loop serves any window, dilation and number of
// dimensions, and it fetches the next tile's memory as it goes. For a weight gradient, a wide layer
// moves its output channels into the lanes; a narrow or grouped one keeps a vector of sums for each
// weight. A convolution of many weights has channels in the lanes throughout: it packs its weights
// a cache's worth at a time, and skips the taps that meet padding.
//
// Sums are repeatable, whoever computes them. A step is a few phases, each cut into a fixed part
// for each thread. A part has its own statistics and gradients, which are added in order. A thread
// that finishes takes any part that has not been begun, so one that has lost its core stalls
// nobody. Where each part has whole blocks, a phase runs on through the stages until samples meet,
// as they do in a batch norm; otherwise it is one stage. Moments are taken around a pivot near the
// mean, so inputs with a large offset lose no precision.
//
// Threads share a convolution's blocks, lines, runs of positions and groups; attention's positions
// and heads; a recurrence's steps, directions and units; other stages' blocks and leading
// dimensions; the kept samples' rows; and slices of the update. They share a wide convolution's
// channels and a wide flat layer's weights, whose gradients then have one copy for all. Any other
// layer is cut along the sum that makes its gradient, and so has a partial sum for each thread.
#pragma once

#include <trainhost/sdk/device.hpp>

#include <memory>

namespace trainhost::cpu {

// With bf16, the wide convolutions round what they multiply in training. All that is stored or
// summed is fp32, and so is inference.
enum class Precision : uint8_t { fp32, bf16 };

struct ThreadBudget {
  int most = 1;
  // Multiply-adds a step that pay for one more thread's waits and cache traffic.
  double work_for_each = 2e6;
  // The threads that really run. Fewer work through the same parts, and so give the same bits.
  int running = most;
};

// Whether the kernels cover a node. They cover every primitive.
bool runs_natively(const sdk::Program& program, const sdk::Node& node);

// Whether a node is a convolution that bf16 applies to.
bool is_wide_convolution(const sdk::Program& program, const sdk::Node& node);

// Both throw TH_UNSUPPORTED, naming the layer, for a program that the kernels do not cover.
std::unique_ptr<sdk::Executable> compile_native(const sdk::Program& program, int64_t max_samples,
                                                ThreadBudget threads, const sdk::Host& host,
                                                Precision precision = Precision::fp32);
// All of the arena that is ever touched, exactly, without allocating it.
ThMemoryEstimate estimate_native_memory(const sdk::Program& program, int64_t max_samples,
                                        ThreadBudget threads,
                                        Precision precision = Precision::fp32);

}  // namespace trainhost::cpu
