// The layers and the loss, in loops whose ends a Fault moves.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <vector>

#include "faults.hpp"

namespace tiled {

// A value, with room for the largest batch, or a variable. What a batch leaves in it stays there.
struct Tensor {
  trainhost::sdk::Shape shape;
  std::vector<float> data;
  std::vector<float> gradient;
};

struct Call {
  const trainhost::sdk::Node& node;
  Tensor& x;
  Tensor& y;
  std::vector<Tensor*> variables;
  int64_t samples;
  int64_t max_samples;
  bool updates_statistics;
  const Fault& fault;
};

// `backward` adds to the gradients of the input and the variables.
struct Kernel {
  void (*forward)(const Call&);
  void (*backward)(const Call&);
};

// Declines an op or an attribute that there is no kernel for.
Kernel kernel_of(const trainhost::sdk::Node& node);

// Returns the sum of the losses, and sets the gradient of `factor` times that.
double cross_entropy(Tensor& logits, const int64_t* labels, int64_t samples, double factor,
                     const Fault& fault);
double mse(Tensor& outputs, const float* targets, int64_t samples, double factor);

}  // namespace tiled
