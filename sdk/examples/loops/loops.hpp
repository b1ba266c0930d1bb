// A plugin that has the primitives of docs/ops.md and no composite, in plain loops. The host
// decomposes the rest, so it trains every model.
#pragma once

#include <trainhost/sdk/executable.hpp>

#include <memory>
#include <span>
#include <vector>

namespace loops {

namespace sdk = trainhost::sdk;

// A value or a variable. What all samples share has one row, in which their gradients add up.
struct Tensor {
  sdk::Shape shape;  // of a row
  int64_t rows = 1;
  std::vector<float> values = std::vector<float>(rows * size());
  std::vector<float> gradients{};  // empty until one reaches it

  int64_t size() const { return sdk::element_count(shape); }
  float* row(int64_t sample) { return values.data() + (sample % rows * size()); }
  float* gradient_row(int64_t sample) {
    gradients.resize(values.size());
    return gradients.data() + (sample % rows * size());
  }
};

// One node's turn. Forward, it fills `output`, which starts as zeros. Backward, it adds to the
// gradients of its inputs.
struct Call {
  const sdk::Node& node;
  std::vector<Tensor*> inputs;
  std::vector<Tensor*> variables;
  Tensor& output;
  bool is_backward = false;
  bool trains = false;
  bool tracks_statistics = false;  // it trains, and its buffer is not frozen
  uint32_t dropout_key = 0;
  int64_t first_place = 0;
};

using Kernel = void (*)(const Call& call);

void matmul(const Call& call);
void convolution(const Call& call);
// Null for a composite.
Kernel find_kernel(const sdk::Node& node);

// Throws TH_UNSUPPORTED for a loss that it lacks.
void check_loss(const sdk::Node& loss);
// Returns a sample's loss, but for the penalty, and adds `factor` times its gradient.
double add_loss(const sdk::Node& loss, std::span<const float> output, std::span<const float> target,
                double factor, float* gradient);

std::unique_ptr<sdk::Executable> make_executable(const sdk::Program& program);

}  // namespace loops
