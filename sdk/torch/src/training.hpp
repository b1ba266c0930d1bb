// Every tensor of a run, and the step as ATen ops on them.
//
// The step never reads a tensor on the host and never replaces one. What changes between steps,
// and whether an update happens at all, is a number on the device. So the device need not wait for
// the host, and one recording or capture of the step serves for the whole run.
#pragma once

#include <ATen/core/Tensor.h>
#include <trainhost/sdk/device.hpp>
#include <trainhost/sdk/optimizer.hpp>
#include <trainhost/torch/backends.hpp>

#include <span>
#include <vector>

namespace trainhost::kit {

class LayerClock;

class Training {
 public:
  Training(const sdk::Program& program, sdk::PrecisionPolicy precision, c10::Device device,
           int64_t max_samples);

  const sdk::Program& program() const { return program_; }
  const std::string& precision() const { return precision_.precision; }

  // To fill before a step: the program's inputs and then its targets, each [max_samples, ...];
  // control_values; and dropout_counters.
  const std::vector<at::Tensor>& batch() const { return batch_; }
  const at::Tensor& controls() const { return controls_; }
  const at::Tensor& counters() const { return counters_; }
  static std::vector<float> control_values(const sdk::Step& step, bool updates);
  // To read after it: the loss's sum, the gradient's norm and the TH_OUTCOME_*.
  const at::Tensor& report() const { return report_; }

  // Of `groups`, only what is frozen is read here. A frozen group gets no gradients.
  void forward_backward(int64_t samples, std::span<const ThGroup> groups,
                        LayerClock* clock = nullptr) const;
  // Changes nothing but the report unless the controls say that it updates.
  void update() const;
  // As trainhost/ranks.h has it.
  void reduce(const SumOverRanks& sum, int64_t own_samples, int64_t all_samples) const;
  std::vector<at::Tensor> infer(int64_t samples) const;

  // All that the step reads or writes.
  std::vector<at::Tensor> tensors() const;
  std::vector<sdk::State> state() const;
  at::Tensor tensor_of(const sdk::State& state) const;
  // To how it was made.
  void reset() const;

  bool may_be_opaque = true;  // as in ForwardMode
  FusedUpdate fused_update;

 private:
  // The places in controls(): the step's, then each group's.
  enum Control : uint8_t {
    kLossFactor,
    kAccumulates,
    kUpdates,
    kClipNorm,
    kClipValue,
    kStepControls
  };
  enum GroupControl : uint8_t { kRate, kDecay, kLearns, kGroupControls };

  // A group's parameters are one flat tensor, so its update is a few large ops on any model.
  struct Group : UpdateTensors::Group {
    std::vector<size_t> members;  // variables, in the flat order
  };

  void add_group(int32_t index, const at::TensorOptions& floats);
  at::Tensor view_in(const at::Tensor& flat, size_t variable) const;
  std::vector<at::Tensor> variables() const;
  std::vector<at::Tensor> bind_batch(int64_t samples) const;
  at::Tensor control(const Group& group, GroupControl which) const;
  void run_fused_update() const;
  void update_group(const Group& group, const at::Tensor& goes, const at::Tensor& clip) const;
  // Each may overwrite `gradient`.
  void run_sgd(const Group& group, const at::Tensor& goes, const at::Tensor& rate,
               at::Tensor& gradient) const;
  void run_adam(const Group& group, const at::Tensor& goes, const at::Tensor& rate,
                at::Tensor& gradient) const;
  void run_rmsprop(const Group& group, const at::Tensor& goes, const at::Tensor& rate,
                   at::Tensor& gradient) const;
  at::Tensor update_loss_scale(const at::Tensor& overflowed, const at::Tensor& succeeded) const;

  sdk::Program program_;
  sdk::PrecisionPolicy precision_;
  sdk::Optimizer optimizer_;
  std::vector<Group> groups_;        // those that have parameters
  std::vector<int64_t> offsets_;     // of each parameter, in its group
  std::vector<at::Tensor> buffers_;  // one a variable; undefined for a parameter
  std::vector<at::Tensor> batch_;
  at::Tensor constants_;  // constant_values; undefined if there are none
  at::Tensor controls_;
  at::Tensor counters_;
  at::Tensor report_;
  at::Tensor step_counts_;
  at::Tensor bad_loss_;  // 1 if any loss of the current update was not finite
  // The loss scale; updates since it changed; and overflows in a row at its floor.
  std::vector<at::Tensor> scaler_;
};

}  // namespace trainhost::kit
