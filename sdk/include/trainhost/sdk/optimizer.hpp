// The optimizer ops, as every backend reads them.
#pragma once

#include <trainhost/plugin.h>
#include <trainhost/sdk/program.hpp>

#include <cstdint>
#include <string>
#include <vector>

namespace trainhost::sdk {

struct Optimizer {
  enum class Kind : uint8_t { sgd, adam, adamw, rmsprop };
  Kind kind = Kind::sgd;
  double momentum = 0;
  bool nesterov = false;
  double beta1 = 0;
  double beta2 = 0;
  double alpha = 0;
  double eps = 0;
  double ema_decay = 0;            // if it is not 0, the last slot is the average
  std::vector<std::string> slots;  // the state kept for each parameter, by PyTorch's names
};

// Throws TH_UNSUPPORTED for any other op.
Optimizer read_optimizer(const Node& node);

// What ThStep.clip_norm multiplies the gradients by.
double clip_factor(const ThStep& step, double gradient_norm);

// The TH_OUTCOME_* of an update without loss scaling.
int32_t update_outcome(bool losses_finite, double gradient_norm);

}  // namespace trainhost::sdk
