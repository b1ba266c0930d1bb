// The order in which the team runs a program's stages.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <deque>
#include <vector>

#include "native/layers.hpp"
#include "native/loss.hpp"
#include "native/plan.hpp"
#include "native/team.hpp"

namespace trainhost::cpu {

class Network {
 public:
  // Reserves memory and allocates none. Throws TH_UNSUPPORTED, naming the layer that it cannot run.
  Network(Plan& plan, const sdk::Program& program);
  // Once the arena is allocated.
  void initialize() const;

  // Leaves a part of the gradients with each thread, and returns the sum of the samples' losses.
  double train(Pass pass, Team& team) const;
  // `destination` is [sample][element].
  void infer(const Pass& pass, Team& team, float* destination) const;

  // Whether a node has no stage, and is applied as its neighbours read and write.
  bool is_fused(size_t node) const;

 private:
  // Calls body(pass, phase), which calls phase(work) for each phase; work takes a thread's pass.
  template <class Body>
  void in_phases(const Pass& pass, Team& team, const Body& body) const;
  // A norm's sums are published in the phase that ends them, and resolved in the next.
  template <class Phase>
  void forward(const Pass& pass, const Phase& phase) const;
  template <class Phase>
  void backward(const Pass& pass, const Phase& phase) const;
  void copy_output(const Pass& pass, float* destination) const;
  void resolve_forward(const Pass& pass, Index layer) const;
  void publish_gradient_sums(const Pass& pass, Index layer) const;
  Index first_to_learn(const sdk::Step& step) const;

  const Plan& plan_;
  std::deque<Layer> layers_;
  Loss loss_;
  std::vector<bool> is_fused_;  // the nodes, and then the loss
};

}  // namespace trainhost::cpu
