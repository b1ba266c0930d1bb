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

// Rounds the input and the weights of every convolution and linear layer, of which
// with_plain_weights finds the most. All steps are 0, so it computes what it did until they are
// set.
Network with_fake_quantization(const Network& network, const Scheme& scheme);

// Folded, and with weights and biases that are whole multiples of their steps.
Network for_deployment(const Network& trained);

bool is_quantized(const sdk::Program& program);

}  // namespace trainhost
