// Tensors and text metadata, in the safetensors format.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace trainhost {

struct TensorFile {
  struct Tensor {
    DLDataType dtype{};
    sdk::Shape shape;
    std::string_view bytes;  // within `content`

    // Empty unless it has floating-point numbers.
    std::optional<std::vector<float>> floats() const;
  };

  std::shared_ptr<const std::string> content;
  std::map<std::string, std::string> metadata;
  std::map<std::string, Tensor> tensors;
};

// "F32"; empty for a type that the format lacks.
std::string_view dtype_name(DLDataType dtype);

// `name` and `remedy` are for messages.
TensorFile parse_safetensors(std::string content, const std::string& name,
                             const std::string& remedy = "copy the file again");

}  // namespace trainhost
