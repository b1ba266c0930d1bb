// auto_quantization: how few bits each layer's weights can do with.
#pragma once

#include <functional>

#include "data/tasks/scores.hpp"
#include "model/quantized_rewrite.hpp"

namespace trainhost {

// The average width below which the search does not go, as in ModelZoo.
inline constexpr int64_t kLeastAverageBits = 4;

bool searches_bits(const QuantizationSettings& config);

// The metric that the task's tolerance is of.
bool is_tolerated(const QuantizationSettings& config, const Scores& in_float,
                  const Scores& quantized);

// The mean width over all the weights of its layers.
double average_bits(const sdk::Program& program, const Scheme& scheme);

// Narrows the layers of `scheme` in the order of the loss that this adds for each bit saved: until
// it `fits` the target, and with auto_quantization: true on, as far as the tolerance allows.
// `score` is of the float network with other weights.
Scheme search_bits(const Network& network, Scheme scheme, const QuantizationSettings& config,
                   const std::function<bool(const Scheme&)>& fits,
                   const std::function<Scores(const Weights&)>& score);

}  // namespace trainhost
