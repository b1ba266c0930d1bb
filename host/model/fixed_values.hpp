// Values that no sample changes in inference, and networks in which they are computed already.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "model/network.hpp"

namespace trainhost {

// For each value, whether it is fixed: shared, or so in inference, as a batch_mean is.
std::vector<bool> fixed_values(const sdk::Program& program);

// A network that answers the same, in which each fixed value is a `variable` or a `constant`. Every
// convolution, and every product with a fixed matrix, is one of ABI 1.0's layers. A weight that was
// computed is frozen unless it came from parameters that learn alone, so a mask still holds after
// more training. Weights may be empty, where only shapes are wanted. A network that has nothing but
// ABI 1.0's layers stays as it is.
Network with_plain_weights(Network network);

// What an export writes: the composites that it has no form for are decomposed, and each fixed
// value is a `variable` or a `constant`. Empty if the network is that already.
using HasForm = std::function<bool(const sdk::Program& program, const sdk::Node& node)>;
std::optional<Network> in_forms(const sdk::Program& program, const Weights& weights,
                                const HasForm& has_form);

// The elements of a `variable` or a `constant`.
std::vector<float> held_values(const Weights& weights, const sdk::Node& node);

}  // namespace trainhost
