// The layers that write a tensor to memory. Each thread runs its own share of a stage's tiles.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <memory>

#include "native/activation.hpp"
#include "native/plan.hpp"

namespace trainhost::cpu {

class Stage {
 public:
  virtual ~Stage() = default;
  // Before the first stage's forward.
  virtual void prepare(const Pass& /*pass*/) const {}
  virtual void forward(const Pass& pass) const = 0;
  // Adds to the thread's parameter gradients, and writes the input's gradient if it needs one.
  virtual void backward(const Pass& pass) const = 0;
};

// Each reserves its memory in the plan, or throws TH_UNSUPPORTED for a form that it lacks.
std::unique_ptr<Stage> make_input(Plan& plan, const Activation& out);
std::unique_ptr<Stage> make_convolution(Plan& plan, const sdk::Node& node, const Activation& in,
                                        const Activation& out);
std::unique_ptr<Stage> make_linear(Plan& plan, const sdk::Node& node, const Activation& in,
                                   const Activation& out);
std::unique_ptr<Stage> make_pooling(Plan& plan, const sdk::Node& node, const Activation& in,
                                    const Activation& out);
// Stores `in` with its tail applied, so that another tail can begin. `out` may be flattened.
std::unique_ptr<Stage> make_copy(Plan& plan, const Activation& in, const Activation& out);

}  // namespace trainhost::cpu
