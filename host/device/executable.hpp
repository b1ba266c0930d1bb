// The host's side of a compiled program.
#pragma once

#include <trainhost/plugin.h>
#include <trainhost/profile.h>
#include <trainhost/sdk/program.hpp>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "device/library.hpp"
#include "model/weights.hpp"

namespace trainhost {

struct BatchView {
  int64_t samples = 0;
  int64_t first_place = 0;  // among the samples of its update
  const float* inputs = nullptr;
  const void* targets = nullptr;  // as the program's target has them: classes, or floats
};

struct StateEntry {
  std::string name;
  DLDataType dtype{};
  sdk::Shape shape;
};

std::vector<StateEntry> state_entries(const ThExecutableInfo& info);

class Executable {
 public:
  // `origins` has the program's node for each that the plugin was given.
  Executable(const Plugin& plugin, const sdk::Program& program, ThExecutable* handle,
             const ThExecutableInfo& info, std::vector<size_t> origins);
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  ~Executable();

  // Frees its memory; no other call may follow.
  void release();

  const std::string& plugin_name() const { return plugin_.name; }
  const std::string& backend() const { return backend_; }
  // The elements of one sample's input and output.
  int64_t input_size() const { return sdk::element_count(input_.value.shape); }
  int64_t output_size() const { return sdk::element_count(output_.value.shape); }

  // Each training call queues results; read them before there are TH_MAX_QUEUED_RESULTS.
  void forward_backward(const BatchView& batch, const ThStep& step);
  void apply_update(const ThStep& step);
  // Does both of the above, fused if the plugin can.
  void train_step(const BatchView& batch, const ThStep& step);

  // The samples extension. The other two may be called once keep_samples has returned true.
  bool keep_samples(int64_t count);
  void write_samples(int64_t first, const BatchView& batch);
  // A training call: forward_backward on those kept samples, or with `updates` train_step.
  void train_on_rows(std::span<const int64_t> rows, int64_t first_place, const ThStep& step,
                     bool updates);

  // The ranks extension, for a device that has joined. It queues no result.
  void reduce(int64_t own_samples, int64_t all_samples);

  int queued_results() const { return queued_; }
  std::optional<ThResult> next_result(bool wait);

  // `outputs` is [samples, the output's shape...].
  void infer(const BatchView& batch, float* outputs);

  // The profile extension: a row for each node and one for the loss, or none if it is lacking.
  std::vector<ThLayerTime> time_layers(const BatchView& batch, const ThStep& step);

  const std::vector<StateEntry>& state() const { return state_; }
  // What training depends on besides the variables: the optimizer's state and the plugin's own.
  std::vector<StateEntry> training_state() const;
  void read_state(const StateEntry& entry, void* destination) const;
  void write_state(const StateEntry& entry, const void* source);
  // Float32 state by the ABI's names.
  void read_state(const std::string& name, const sdk::Shape& shape,
                  std::vector<float>& values) const;
  void write_state(const std::string& name, const sdk::Shape& shape, std::span<const float> values);
  void read_weights(Weights& weights) const;
  void write_weights(const Weights& weights);

 private:
  // One of the program's values, with the batch's size in front of its shape.
  struct Port {
    const sdk::Value& value;
    sdk::Shape shape;
    ThNamedTensor tensor(const void* data, int64_t samples);
  };
  Port port(int32_t value) const;
  template <class Function, class... More>
  void run_batch(Function function, const BatchView& batch, const ThStep& step, More... more);

  const Plugin& plugin_;
  const sdk::Program& program_;
  std::vector<size_t> origins_;
  ThExecutable* handle_;
  std::string backend_;
  std::vector<StateEntry> state_;
  Port input_;
  Port target_;
  Port output_;
  int queued_ = 0;
};

}  // namespace trainhost
