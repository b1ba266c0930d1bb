// Float32 tensors and text metadata, in the safetensors format.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace trainhost {

struct TensorFile {
  struct Tensor {
    sdk::Shape shape;
    std::vector<float> values;
  };

  std::map<std::string, std::string> metadata;
  std::map<std::string, Tensor> tensors;
};

// `name` is for messages.
TensorFile parse_safetensors(std::string_view bytes, const std::string& name);

}  // namespace trainhost
