// The layers that write a tensor to memory. Each thread runs its own share of a stage's tiles.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <memory>
#include <vector>

#include "native/formula.hpp"
#include "native/operand.hpp"
#include "native/plan.hpp"

namespace trainhost::cpu {

// What a stage is made for.
struct Wiring {
  const sdk::Program& program;
  const sdk::Node& node;
  size_t node_index;
  const std::vector<Operand>& inputs;
  const std::vector<Placement>& weights;  // those that the node has as inputs
  const Formula& formula;
  const sdk::Shape& shape;
  const Activation& out;

  const sdk::Shape& in_shape() const { return inputs.at(0).shape; }
  const sdk::Shape& out_shape() const { return shape; }
};

class Stage {
 public:
  Stage(const Plan& plan, const Wiring& wiring)
      : in_(wiring.inputs.empty() ? Operand() : wiring.inputs[0]),
        out_(wiring.out),
        scratch_(plan.scratch) {}
  virtual ~Stage() = default;

  // Whether its backward pass reads what its forward pass wrote.
  virtual bool reads_output() const { return false; }
  // Once the arena is allocated.
  virtual void initialize() const {}
  // Whether a thread may touch blocks other than those that Pass::for_tiles gives it.
  virtual bool crosses_blocks() const { return false; }
  // How often it is called in a direction, with Pass::round counting up.
  virtual Index rounds(bool /*is_backward*/) const { return 1; }
  // Whether it applies a tail of a ReLU alone itself, as it writes.
  virtual bool rectifies() const { return false; }
  // Whether `prepare` writes what other threads read. That runs before any stage that has weights.
  virtual bool prepares() const { return false; }
  virtual void prepare(const Pass& /*pass*/) const {}
  virtual void forward(const Pass& pass) const = 0;
  // Adds to the thread's parameter gradients, and writes the gradients of the inputs that need one.
  virtual void backward(const Pass& pass) const = 0;

 protected:
  Operand in_;  // the first
  const Activation& out_;
  Scratch scratch_;
};

// Each reserves its memory in the plan, or throws TH_UNSUPPORTED for a form that it lacks.
using StageMaker = std::unique_ptr<Stage>(Plan& plan, const Wiring& wiring);

StageMaker make_attention;
StageMaker make_batch_mean;
StageMaker make_concat;
StageMaker make_convolution;
// Stores its input with the tail applied, so that another tail or shape can begin.
StageMaker make_copy;
StageMaker make_dot_product_attention;
StageMaker make_elementwise;
StageMaker make_gather;
StageMaker make_input;
StageMaker make_kernel_bank;
StageMaker make_layer_norm;
StageMaker make_linear;
StageMaker make_matmul;
StageMaker make_permutation;
StageMaker make_pooled_maximum;
StageMaker make_pooled_mean;
StageMaker make_pooling;
// Writes a shared value among the variables, and gathers the threads' gradients of it.
StageMaker make_publication;
StageMaker make_recurrent;
StageMaker make_reduction;
StageMaker make_resampling;
StageMaker make_slice;
StageMaker make_softmax;
StageMaker make_wide_convolution;

}  // namespace trainhost::cpu
