// A program's forward and backward pass in float64, in which two forms of it must agree closely.
#pragma once

#include <ATen/core/Tensor.h>
#include <trainhost/sdk/program.hpp>

#include <map>
#include <string>
#include <vector>

namespace trainhost::testing {

using Results = std::map<std::string, at::Tensor>;

struct PassInputs {
  at::Tensor samples;
  std::vector<at::Tensor> variables;
  bool frozen_statistics = false;
};

// Copies that gather gradients.
PassInputs leaves_of(const sdk::Program& program, const PassInputs& inputs);
// "output", each variable, and the gradients of a fixed weighted sum of the output.
Results results_of(const sdk::Program& program, const PassInputs& leaves, const at::Tensor& output);

// Those of a training pass in the kit, and the output of inference before it as "inference".
Results exact_pass(const sdk::Program& program, const PassInputs& inputs);

// What `found` has wrong, by more than `tolerance` of a tensor's size.
std::vector<std::string> differences(const Results& found, const Results& expected,
                                     double tolerance);

}  // namespace trainhost::testing
