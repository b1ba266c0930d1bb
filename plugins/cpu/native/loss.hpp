// The loss, and its gradient for the last activation.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <vector>

#include "native/activation.hpp"
#include "native/kernels/loss.hpp"
#include "native/plan.hpp"

namespace trainhost::cpu {

class Loss {
 public:
  // Throws TH_UNSUPPORTED for one that it lacks.
  Loss(Plan& plan, const sdk::Program& program, const Activation& output);

  void run(const Pass& pass) const;
  // Over the samples, after the phase of run.
  double sum() const;

 private:
  enum class Kind : uint8_t {
    cross_entropy,
    step_cross_entropy,
    binary_cross_entropy,
    mse,
    mae,
    huber,
    gaussian_nll,
    quantile
  };

  // One member's loss on one block, where the targets are floats.
  float compare(kernels::Errors errors) const;
  double penalize(const Pass& pass) const;

  const Plan& plan_;
  const Activation& output_;
  Kind kind_ = Kind::cross_entropy;
  std::vector<float> parameters_;  // the smoothing, delta, eps or the quantiles
  Index members_;
  Index answers_;  // of a real target
  double penalty_;
  Buffer<double> sums_;  // one a thread
};

}  // namespace trainhost::cpu
