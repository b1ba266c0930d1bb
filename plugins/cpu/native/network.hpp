// A program as a chain of stages, and the order in which the team runs them.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <deque>
#include <memory>
#include <vector>

#include "native/activation.hpp"
#include "native/plan.hpp"
#include "native/stages/stage.hpp"
#include "native/team.hpp"

namespace trainhost::cpu {

class Network {
 public:
  // Reserves memory and allocates none. Throws TH_UNSUPPORTED, naming the layer that it cannot run.
  Network(Plan& plan, const sdk::Program& program);

  // Every thread of the team calls these.
  void forward(const Pass& pass, Team& team) const;
  // The loss, then the stages in reverse. Ends with a barrier.
  void backward(const Pass& pass, Team& team) const;
  // After forward: the output as [sample][element].
  void copy_output(const Pass& pass, float* destination) const;

  // After backward.
  double loss_sum() const;
  Index classes() const { return activations_.back().elements(); }

 private:
  void add_node(Plan& plan, const sdk::Program& program, uint32_t index);
  Activation& add_activation(Plan& plan, const sdk::Shape& shape, bool has_parameters);
  // The block's output with its tail applied, in this thread's scratch.
  kernels::Rows read_output(const Pass& pass, Index block) const;
  void run_loss(const Pass& pass) const;

  std::deque<Activation> activations_;  // stage i writes activation i
  std::vector<std::unique_ptr<Stage>> stages_;
  Index threads_;
  Buffer<float> output_;
  Buffer<double> losses_;  // one a thread
};

}  // namespace trainhost::cpu
