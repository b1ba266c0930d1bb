// Which values of a quantized program are whole multiples of a step, and which layers compute them
// in integers.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/network.hpp"

namespace trainhost {

// Whether it only puts its first input's elements in other places, and perhaps zeros among them.
bool only_moves(const sdk::Node& node);
// Whether its output is on the grid that its first input is on.
bool keeps_grid(const sdk::Node& node);
// Whether it can be computed in integers, from one grid to another, though it has no weights.
bool mixes_grids(const sdk::Node& node);
// Its inputs, but for a gather's positions.
std::span<const int32_t> data_inputs(const sdk::Node& node);

// Each value's fake_quantize node, where the value is on that one's grid; else null.
std::vector<const sdk::Node*> grids_of(const sdk::Program& program);

// The fake_quantize that alone takes a node's output, after any ReLU or ReLU6. Both may be null.
struct Rounding {
  const sdk::Node* clamp = nullptr;
  const sdk::Node* quantizer = nullptr;
};

Rounding rounding_after(const SoleUsers& users, const sdk::Node& node);

// Whether it mixes grids, all its inputs are on one, and its output is rounded.
bool mixes_in_integers(const std::vector<const sdk::Node*>& grids, const SoleUsers& users,
                       const sdk::Node& node);

// The layers of a deployed program that compute in floating point, with their ops that do:
// "3 (lstm)". A batch norm that only scales the input for its rounding is one.
std::vector<std::string> float_layers(const sdk::Program& program);

}  // namespace trainhost
