// From a float network to one with fake quantization, and from that to what a device runs.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/network.hpp"

namespace trainhost {

struct Scheme {
  std::map<std::string, int64_t> weight_bits;  // of each convolution and linear layer, by name
  int64_t activation_bits = 8;
  bool rounds_output = false;
  double momentum = 0.01;  // of the ranges
};

Scheme uniform_scheme(const sdk::Program& program, const QuantizationSettings& config,
                      int64_t weight_bits);

// Whether its output is on the grid that its input is on.
bool keeps_grid(const sdk::Node& node);
// Whether it can be computed in integers, from one grid to another, though it has no weights.
bool mixes_grids(const sdk::Node& node);

// Rounds the input and the weights of every convolution and linear layer. All steps are 0, so it
// computes what it did until they are set.
Network with_fake_quantization(const Network& network, const Scheme& scheme);

// Each value's fake_quantize node, where the value is on that one's grid; else null.
std::vector<const sdk::Node*> grids_of(const sdk::Program& program);

// The fake_quantize that alone takes a node's output, after any ReLU or ReLU6. Both may be null.
struct Rounding {
  const sdk::Node* clamp = nullptr;
  const sdk::Node* quantizer = nullptr;
};

Rounding rounding_after(const Network& network, const sdk::Node& node);

// Folded, and with weights and biases that are whole multiples of their steps.
Network for_deployment(const Network& trained);

// The layers of a deployed network that compute in floating point: "3 (lstm)". A batch norm that
// only scales the input for its rounding is one.
std::vector<std::string> float_layers(const Network& network);

bool is_quantized(const sdk::Program& program);

}  // namespace trainhost
