// ThExecutableCalls as a C++ interface. Arguments arrive checked, and methods throw sdk::Error.
#pragma once

#include <trainhost/plugin.h>
#include <trainhost/profile.h>
#include <trainhost/sdk/optimizer.hpp>
#include <trainhost/sdk/program.hpp>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace trainhost::sdk {

// Host memory of the type and shape that the program gives, in the order of its lists.
struct Batch {
  int64_t samples = 0;
  int64_t first_place = 0;
  std::span<void* const> inputs;
  std::span<void* const> targets;  // empty for inference
};

// Throws TH_INVALID for a class that the model has no output for.
void check_labels(const Program& program, const Batch& batch);

// A ThStep with its defaults filled in.
struct Step {
  ThStep settings{};
  std::span<const ThGroup> groups;
};

struct State {
  enum class Kind : uint8_t { variable, gradient, slot, step_counts, own };
  std::string name;
  Shape shape;
  DLDataType dtype = kFloat32;
  Kind kind = Kind::variable;
  size_t variable = 0;  // index into Program::variables
  size_t slot = 0;      // index into Optimizer::slots, or among the backend's own state
};

// The state that the ABI asks of every executable.
std::vector<State> standard_state(const Program& program, const Optimizer& optimizer);

class Executable {
 public:
  virtual ~Executable() = default;

  virtual std::string backend() const = 0;
  virtual void forward_backward(const Batch& batch, const Step& step) = 0;
  virtual void apply_update(const Step& step) = 0;
  virtual void train_step(const Batch& batch, const Step& step) = 0;
  virtual std::optional<ThResult> next_result(bool wait) = 0;
  virtual void infer(const Batch& batch, std::span<void* const> outputs) = 0;

  virtual std::vector<State> state() const = 0;
  virtual void read_state(const State& state, void* destination) = 0;
  virtual void write_state(const State& state, const void* source) = 0;

  // The extension of trainhost/profile.h. By default, nothing is timed.
  virtual std::vector<ThLayerTime> time_layers(const Batch& /*batch*/, const Step& /*step*/) {
    return {};
  }
  // That of trainhost/ranks.h, for a device that has joined. By default, it throws TH_UNSUPPORTED.
  virtual void reduce(int64_t own_samples, int64_t all_samples);

  // The extension of trainhost/samples.h. Returns true once it has room for that many samples, and
  // the other two are called only after that.
  virtual bool keep_samples(int64_t /*count*/) { return false; }
  // Copies at most max_samples, with their targets, to the rows from `first` on.
  virtual void write_samples(int64_t first, const Batch& batch);
  // As forward_backward on those kept samples, or with `updates` as train_step. Queues one result.
  virtual void train_on_rows(std::span<const int64_t> rows, int64_t first_place, const Step& step,
                             bool updates);
};

// The results of an executable that finishes each call before it returns.
class ResultQueue {
 public:
  void push(const ThResult& result);
  std::optional<ThResult> pop();

 private:
  std::array<ThResult, TH_MAX_QUEUED_RESULTS> ring_{};
  size_t pushed_ = 0;
  size_t popped_ = 0;
};

}  // namespace trainhost::sdk
