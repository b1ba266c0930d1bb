// The layers that write a tensor to memory. Each thread runs its own share of a stage's tiles.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <memory>
#include <vector>

#include "native/activation.hpp"
#include "native/plan.hpp"

namespace trainhost::cpu {

// What a stage is made for.
struct Wiring {
  const sdk::Program& program;
  const sdk::Node& node;
  const std::vector<Operand>& inputs;
  const Activation& out;

  const sdk::Shape& in_shape() const { return program.input_of(node).shape; }
  const sdk::Shape& out_shape() const { return program.output_of(node).shape; }
};

class Stage {
 public:
  Stage(const Plan& plan, const Wiring& wiring)
      : in_(wiring.inputs.empty() ? Operand() : wiring.inputs[0]),
        out_(wiring.out),
        scratch_(plan.scratch) {}
  virtual ~Stage() = default;

  // Once the arena is allocated.
  virtual void initialize() const {}
  // In the input's phase, before any stage that has weights.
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
StageMaker make_concat;
StageMaker make_convolution;
// Stores its input with the tail applied, so that another tail or shape can begin.
StageMaker make_copy;
StageMaker make_function;
StageMaker make_input;
StageMaker make_layer_norm;
StageMaker make_linear;
StageMaker make_lstm;
StageMaker make_pooling;
StageMaker make_position_embedding;
StageMaker make_resampling;
StageMaker make_sum;
StageMaker make_transpose;

}  // namespace trainhost::cpu
