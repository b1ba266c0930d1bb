// The taps and thresholds of a pooled_kernels layer, drawn for its training inputs.
#pragma once

#include <optional>
#include <span>

#include "model/network.hpp"

namespace trainhost {

// `inputs` is [sample][channel][step]. Each `stream` gives other kernels.
void draw_kernels(Network& network, const sdk::Node& bank, std::span<const float> inputs,
                  uint64_t stream, std::optional<int64_t> threads);

}  // namespace trainhost
