// A quantized network in the arithmetic of TI's NPU. The result is an ordinary program whose floats
// hold whole numbers, so a plugin computes what its ONNX file does.
#pragma once

#include <string>
#include <vector>

#include "outputs/export/c_sources.hpp"

namespace trainhost {

struct NpuForm {
  Network network;
  // For each element, these take the quantized network's input or output to the form's.
  Scaling inputs;
  Scaling outputs;
  // TI's compiler has an option for each of these two: skip_normalize and output_int.
  bool starts_with_rounding = false;
  bool has_whole_outputs = false;
  std::vector<std::string> left_to_firmware{};  // what the form cannot do of the data's scaling
};

// The model is quantized, and review_for_npu finds no obstacle in it.
NpuForm npu_form(const Exported& model);

}  // namespace trainhost
