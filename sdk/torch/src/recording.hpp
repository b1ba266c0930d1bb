// The ATen ops that one run of the step makes, below autograd and autocast.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <trainhost/torch/backends.hpp>

#include <string>
#include <vector>

namespace trainhost::kit {

// An argument or a result. Values are numbered: first the step's tensors, then each result.
struct Operand {
  enum class Kind : uint8_t { constant, value, value_list };
  static constexpr int kNoValue = -1;  // an undefined tensor in a list

  Kind kind = Kind::constant;
  c10::IValue constant{};
  std::vector<int> values{};
};

struct RecordedOp {
  c10::OperatorHandle op;
  std::vector<Operand> arguments;
  std::vector<Operand> results;
};

struct Recording {
  std::vector<at::Tensor> inputs;
  std::vector<RecordedOp> ops;
  int value_count = 0;
};

// Runs the step. Throws if it reads a tensor on the host, or uses one from outside `tensors`.
Recording record(const StepFunction& step, const std::vector<at::Tensor>& tensors);

// As inductor_helper.py reads it. It holds shapes and no values, so it is also a cache's key.
std::string to_json(const Recording& recording);

}  // namespace trainhost::kit
