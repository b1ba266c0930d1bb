// Batch norm's statistics. Each direction has three parts: threads add up their own tiles, publish
// the totals and, once all have, those are resolved into the channels' coefficients.
#pragma once

#include <trainhost/sdk/program.hpp>

#include "native/kernels/pointwise.hpp"
#include "native/plan.hpp"

namespace trainhost::cpu {

class BatchNorm {
 public:
  BatchNorm(Plan& plan, const sdk::Node& node, Index channels, Index length);

  Index channels() const { return channels_; }
  bool uses_batch_statistics(const Pass& pass) const {
    return pass.step != nullptr && pass.step->groups[mean_.group].frozen_statistics == 0;
  }

  void add_moments(const Pass& pass, const kernels::Patch& patch, Index first_channel) const;
  void publish_moments(const Pass& pass) const;
  // Also moves the running statistics.
  void resolve_forward(const Pass& pass, Range channels) const;

  // For kernels::deactivate to add to.
  float* gradient_sums(const Pass& pass, Index channel) const {
    return sums_.data(pass.thread) + (2 * channel * pass.lanes);
  }
  void publish_gradient_sums(const Pass& pass) const;
  // Also adds the gradients of the weight and the bias.
  void resolve_backward(const Pass& pass, Range channels) const;

  void fetch_coefficients() const { prefetch(coefficients_.data(), channels_); }
  const kernels::ChannelNorm* coefficients(Index channel) const {
    return coefficients_.data() + channel;
  }

 private:
  struct Moments {
    double count;
    double mean;
    double squares;  // of the distances from the mean
  };

  struct Spread {
    double inverse_deviation;
    double mean_residue;  // what rounding the mean to a float lost
  };

  // Sums the lanes of this thread's sums into totals_, and clears them for the next use.
  const float* take_sums(const Pass& pass) const;
  Moments combined_moments(const Pass& pass, Index channel) const;

  const Variables& variables_;
  Index channels_;
  Index length_;
  double eps_;
  double momentum_;
  Placement weight_;
  Placement bias_;
  Placement mean_;
  Placement variance_;
  Buffer<kernels::ChannelNorm> coefficients_;
  Buffer<Spread> spreads_;
  // One copy a thread of each:
  Buffer<float> sums_;    // two vectors a channel
  Buffer<float> totals_;  // two floats a channel
  Buffer<kernels::Pivot> pivots_;
  Buffer<Moments> moments_;
};

}  // namespace trainhost::cpu
