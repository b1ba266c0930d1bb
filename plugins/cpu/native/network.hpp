// The order in which the team runs a program's stages, and where its threads wait for each other.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <deque>
#include <span>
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
  // One round of a stage in one direction. The loss counts as a layer after the last.
  struct Task {
    enum class Kind : uint8_t { forward, loss, backward };
    Kind kind;
    Index layer;
    Index round = 0;
    bool ends_layer = true;
    bool waits = false;  // for all of the task before it, even where threads keep to their blocks
  };

  void add_tasks(Task::Kind kind, Index layer);
  // In as few phases as it can. In inference, the loss's task copies the output instead.
  void run(const Pass& pass, Team& team, std::span<const Task> tasks, float* output) const;
  void run_task(Pass pass, const Task& task, float* output) const;
  // The batch norm whose sums over the batch a task completes, if there is one.
  const BatchNorm* summed_by(const Pass& pass, const Task& task) const;
  void copy_output(const Pass& pass, float* destination) const;
  Index first_to_learn(const sdk::Step& step) const;

  const Plan& plan_;
  std::deque<Layer> layers_;
  Loss loss_;
  std::vector<Task> tasks_;
  size_t inference_tasks_ = 0;
  std::vector<bool> is_fused_;  // the nodes, and then the loss
};

}  // namespace trainhost::cpu
