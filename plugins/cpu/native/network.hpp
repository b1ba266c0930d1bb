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
  // Whether a node has no stage, and is applied as its neighbours read and write.
  bool is_fused(size_t node) const;

 private:
  void add_node(Plan& plan, const sdk::Program& program, uint32_t index);
  Activation& add_activation(Plan& plan, const sdk::Shape& shape, bool has_parameters);
  // The block's output with its tail applied, in this thread's scratch.
  kernels::Rows read_output(const Pass& pass, Index block) const;
  // The stages before this one are frozen, and need no backward pass.
  Index first_to_learn(const sdk::Step& step) const;
  void run_loss(const Pass& pass) const;

  std::deque<Activation> activations_;  // stage i writes activation i
  std::vector<std::unique_ptr<Stage>> stages_;
  std::vector<size_t> stage_nodes_;                      // the input counts as the first node's
  std::vector<std::pair<Index, int32_t>> stage_groups_;  // of each variable, in order
  size_t node_count_;
  float smoothing_;
  Index threads_;
  Buffer<float> output_;
  Buffer<double> losses_;  // one a thread
};

}  // namespace trainhost::cpu
