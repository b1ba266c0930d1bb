// The program's ops in ATen. None reads a tensor's value on the host, so they can be recorded.
#pragma once

#include <ATen/core/Tensor.h>
#include <trainhost/sdk/program.hpp>

#include <functional>
#include <span>
#include <vector>

namespace trainhost::kit {

// What dropout needs, as int64s: the batch's first place, then a key for each node.
std::vector<int64_t> dropout_counters(const sdk::Program& program, int64_t update,
                                      int64_t first_place);

// The values of all constants, in a row. A step cannot copy from the host, so they wait on the
// device.
std::vector<double> constant_values(const sdk::Program& program);
// For each node, its part of those values if it is a constant.
std::vector<at::Tensor> constant_views(const sdk::Program& program, const at::Tensor& values);

struct ForwardMode {
  std::span<const ThGroup> groups{};  // empty for inference
  at::Tensor counters{};              // dropout_counters, on the device
  bool fp8 = false;
  bool keep_values = false;    // else each is released after its last use
  bool may_be_opaque = false;  // whether an op may be a kernel that Inductor cannot follow
  std::function<void(size_t node, const at::Tensor& output)> after_node{};
  std::vector<at::Tensor> constants{};  // constant_views
};

// Fills in `values` (one a Program::values entry) from those that are the program's inputs. One
// that is the same for every sample may have a batch of 1, unless it is an output.
void run_forward(const sdk::Program& program, const std::vector<at::Tensor>& variables,
                 const ForwardMode& mode, std::vector<at::Tensor>& values);

}  // namespace trainhost::kit
