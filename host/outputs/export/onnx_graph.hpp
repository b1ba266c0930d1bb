// An ONNX model as plain data, which the host hands to libtrainhost_onnx.
//
// That module is loaded apart, with its symbols kept local, because it needs Protocol Buffers and
// Abseil, and a plugin's LibTorch brings other versions of both.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

namespace trainhost::onnx_graph {

inline constexpr int64_t kOpset = 18;

enum class Type : uint8_t { float32, uint8, int8, int32, int64, float64, text };

struct Tensor {
  std::string name;
  Type type = Type::float32;
  std::vector<int64_t> shape;
  std::string bytes;
};

using Attributes =
    std::map<std::string, std::variant<int64_t, float, std::string, std::vector<int64_t>,
                                       std::vector<std::string>>>;

struct Node {
  std::string op;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;  // the last is also its name
  Attributes attributes;
};

// The one operator that is not of ONNX's usual domain.
inline constexpr const char* kLookup = "LabelEncoder";

// The batch's dimension comes before its shape.
struct Port {
  std::string name;
  Type type = Type::float32;
  std::vector<int64_t> shape{};
};

// Its output is "output". The network takes floats of `input_shape`, which are "input" unless it
// has other `inputs`.
struct Graph {
  std::vector<Port> inputs;
  std::vector<int64_t> input_shape;
  std::vector<int64_t> output_shape;
  std::vector<Node> nodes;
  std::vector<Tensor> constants;
  std::map<std::string, std::string> metadata;
  std::string producer_version;
  bool has_free_batch = true;  // or else a batch of one
};

// Takes the constants' bytes. False if the file cannot be written.
extern "C" __attribute__((visibility("default"))) bool trainhost_write_onnx(Graph& graph,
                                                                            int descriptor);

}  // namespace trainhost::onnx_graph
