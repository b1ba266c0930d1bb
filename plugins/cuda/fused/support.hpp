// Which programs the fused kernel runs.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <optional>

#include "fused/records.hpp"

namespace trainhost::cuda::fused {

// Throws TH_UNSUPPORTED for the first op, attribute or size that it lacks.
void check_supported(const sdk::Program& program);

// Nothing for a node that is no activation.
std::optional<Activation> activation_of(const sdk::Node& node);

// All of the Loss but its places.
Loss loss_of(const sdk::Program& program);

}  // namespace trainhost::cuda::fused
