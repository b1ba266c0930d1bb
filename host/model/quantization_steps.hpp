// The sizes of the steps between levels. The host chooses them, and a plugin only rounds.
#pragma once

#include <span>
#include <vector>

#include "model/network.hpp"

namespace trainhost {

// The step of weights or activations that are all 0.
inline constexpr double kLeastStep = 0x1p-40;

float power_of_two_above(double value);

// One for each output of a convolution or a linear layer. At 8 bits, it holds the largest weight,
// and is a power of two once any batch norm is folded in. With fewer, it has the least squared
// error.
std::vector<float> weight_steps(const Network& network, const SoleUsers& users,
                                const sdk::Node& node, int64_t bits);

void round_to_steps(std::span<float> weights, std::span<const float> steps, int64_t highest_level);

// Fits the weights' steps of a network with fake quantization. Narrow weights keep the steps that
// they have, since they are trained to those. The activations' are the powers of two that hold
// their ranges.
void update_weight_steps(Network& network);
void update_activation_steps(Network& network);

}  // namespace trainhost
