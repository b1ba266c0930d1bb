#include "native/batch_norm.hpp"

#include <algorithm>
#include <cmath>

#include "native/kernels/moves.hpp"

namespace trainhost::cpu {

BatchNorm::BatchNorm(Plan& plan, const sdk::Node& node, Index channels, Index length)
    : variables_(plan.variables),
      channels_(channels),
      length_(length),
      eps_(node.real("eps")),
      momentum_(node.real("momentum")),
      weight_(variables_.placement(node.variables.at(0))),
      bias_(variables_.placement(node.variables.at(1))),
      mean_(variables_.placement(node.variables.at(2))),
      variance_(variables_.placement(node.variables.at(3))),
      coefficients_(plan.arena.reserve<kernels::ChannelNorm>(Use::workspace, channels)),
      spreads_(plan.arena.reserve<Spread>(Use::workspace, channels)),
      sums_(plan.arena.reserve<float>(Use::workspace, 2 * channels * plan.lanes, plan.threads)),
      totals_(plan.arena.reserve<float>(Use::workspace, 2 * channels, plan.threads)),
      pivots_(plan.arena.reserve<kernels::Pivot>(Use::workspace, channels, plan.threads)),
      moments_(plan.arena.reserve<Moments>(Use::workspace, channels, plan.threads)) {}

void BatchNorm::add_moments(const Pass& pass, const kernels::Patch& patch,
                            Index first_channel) const {
  kernels::add_moments(patch, pivots_.data(pass.thread) + first_channel,
                       sums_.data(pass.thread) + (2 * first_channel * pass.lanes));
}

const float* BatchNorm::take_sums(const Pass& pass) const {
  float* totals = totals_.data(pass.thread);
  std::fill_n(totals, 2 * channels_, 0.0F);
  kernels::add_lane_sums(sums_.data(pass.thread), 2 * channels_, pass.lanes, totals);
  std::fill_n(sums_.data(pass.thread), 2 * channels_ * pass.lanes, 0.0F);
  return totals;
}

void BatchNorm::publish_moments(const Pass& pass) const {
  if (!uses_batch_statistics(pass)) return;
  const float* totals = take_sums(pass);
  for (Index c = 0; c < channels_; ++c) {
    kernels::Pivot& pivot = pivots_.data(pass.thread)[c];
    const auto count = static_cast<double>(pivot.count);
    const double offset = totals[2 * c] / std::max(count, 1.0);
    moments_.data(pass.thread)[c] = {count, pivot.value + offset,
                                     totals[(2 * c) + 1] - (offset * totals[2 * c])};
    pivot = {};
  }
}

BatchNorm::Moments BatchNorm::combined_moments(const Pass& pass, Index channel) const {
  Moments all{static_cast<double>(pass.batch->samples * length_), 0, 0};
  for (Index thread = 0; thread < pass.threads; ++thread) {
    const Moments& part = moments_.data(thread)[channel];
    all.mean += part.count * part.mean;
  }
  all.mean /= all.count;
  for (Index thread = 0; thread < pass.threads; ++thread) {
    const Moments& part = moments_.data(thread)[channel];
    all.squares += part.squares + (part.count * (part.mean - all.mean) * (part.mean - all.mean));
  }
  all.squares = std::max(all.squares, 0.0);
  return all;
}

void BatchNorm::resolve_forward(const Pass& pass, Range channels) const {
  float* values = variables_.values();
  const bool from_batch = uses_batch_statistics(pass);
  for (Index thread = 1; from_batch && thread < pass.threads; ++thread)
    prefetch(moments_.data(thread) + channels.first, channels.size());
  for (Index c = channels.first; c < channels.end; ++c) {
    float& running_mean = values[mean_.offset + c];
    float& running_variance = values[variance_.offset + c];
    const Moments moments =
        from_batch ? combined_moments(pass, c) : Moments{1, running_mean, running_variance};
    if (from_batch) {
      const double unbiased = moments.squares / (moments.count - 1);
      running_mean =
          static_cast<float>(((1 - momentum_) * running_mean) + (momentum_ * moments.mean));
      running_variance =
          static_cast<float>(((1 - momentum_) * running_variance) + (momentum_ * unbiased));
    }
    const double inverse_deviation = 1 / std::sqrt((moments.squares / moments.count) + eps_);
    const double scale = values[weight_.offset + c] * inverse_deviation;
    const auto mean = static_cast<float>(moments.mean);
    const double mean_residue = moments.mean - mean;
    const double shift = values[bias_.offset + c] - (mean_residue * scale);
    spreads_.data()[c] = {inverse_deviation, mean_residue};
    coefficients_.data()[c] = {mean, static_cast<float>(scale), static_cast<float>(shift), 0, 0};
  }
}

void BatchNorm::publish_gradient_sums(const Pass& pass) const {
  take_sums(pass);
}

void BatchNorm::resolve_backward(const Pass& pass, Range channels) const {
  const double share = 1 / static_cast<double>(pass.batch->samples * length_);
  const bool from_batch = uses_batch_statistics(pass);
  for (Index thread = 1; thread < pass.threads; ++thread)
    prefetch(totals_.data(thread) + (2 * channels.first), 2 * channels.size());
  for (Index c = channels.first; c < channels.end; ++c) {
    double bias_gradient = 0;
    double centred_sum = 0;
    for (Index thread = 0; thread < pass.threads; ++thread) {
      bias_gradient += totals_.data(thread)[2 * c];
      centred_sum += totals_.data(thread)[(2 * c) + 1];
    }
    const auto [inverse_deviation, mean_residue] = spreads_.data()[c];
    const double weight_gradient =
        (centred_sum - (mean_residue * bias_gradient)) * inverse_deviation;
    if (from_batch) {
      kernels::ChannelNorm& norm = coefficients_.data()[c];
      const double slope = weight_gradient * share * inverse_deviation;
      norm.gradient_mean = static_cast<float>((bias_gradient * share) - (mean_residue * slope));
      norm.gradient_slope = static_cast<float>(slope * norm.scale);
    }
    variables_.gradients(0)[weight_.offset + c] += static_cast<float>(weight_gradient);
    variables_.gradients(0)[bias_.offset + c] += static_cast<float>(bias_gradient);
  }
}

}  // namespace trainhost::cpu
