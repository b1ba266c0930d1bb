// model.tflite. It takes what the C's model_run takes, with the channels last.
#pragma once

#include <string>
#include <vector>

#include "model/network.hpp"
#include "store/tensor_file.hpp"

namespace trainhost {

struct TfliteFile {
  std::string bytes;
  std::string input;  // these two as "int8 [1, 1, 128, 3], scale 0.03125, zero point 0"
  std::string output;
  // The batch norm that an int8 input has had already; else empty. Element i of the input has the
  // factor and the shift at i modulo their number.
  Affine input_norm;
  std::vector<std::string> operators;     // the builtins that a resolver must have
  std::vector<std::string> float_layers;  // those that compute in floats
};

// `metadata` is that of a weights file. The output of a model that `reconstructs` its input is laid
// out as that is.
TfliteFile tflite_file(const Network& network, const Metadata& metadata, bool reconstructs);

}  // namespace trainhost
