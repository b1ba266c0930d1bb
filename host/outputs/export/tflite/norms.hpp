// An int8 convolution of TFLite's gives only int8, so one whose sums reach their rounding through a
// batch norm would have to stay in floats, weights and all.
#pragma once

#include "model/network.hpp"

namespace trainhost::tflite {

// Folds into the products of a deployed network those batch norms that a concat or a ReLU parts
// from them. It answers the same, but for the rounding of the new biases.
Network with_norms_in_products(const Network& network);

}  // namespace trainhost::tflite
