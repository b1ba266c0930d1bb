// An ONNX file as plain data, which libtrainhost_onnx hands to the host.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace trainhost::onnx_file {

inline constexpr int64_t kMostFields = 4'000'000;  // but for the tensors' numbers
inline constexpr int64_t kMostNumbers = 1 << 29;   // in all tensors together

enum class Kind : uint8_t { real, integer, other };  // a boolean is an integer

struct Tensor {
  std::vector<int64_t> shape;
  std::vector<double> values;  // none if its kind is `other`
  Kind kind = Kind::real;
  std::string name{};
  bool is_stored = false;  // it is an initializer, or was computed from one
};

struct Node;

struct Port {
  std::string name;
  Kind kind = Kind::other;
  std::vector<int64_t> shape{};  // -1 for a size that is free
};

struct Graph {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<std::shared_ptr<const Tensor>> initializers;
  std::vector<Node> nodes;
};

// One or several numbers are a tensor too.
struct Attribute {
  std::shared_ptr<const Tensor> tensor{};
  std::vector<std::string> texts{};
  std::shared_ptr<const Graph> graph{};
};

struct Node {
  std::string op;  // with its domain and a dot before it, unless that is the usual one
  std::vector<std::string> inputs;
  std::vector<std::string> outputs{};
  std::map<std::string, Attribute> attributes{};
  std::string name{};
  std::string stack_trace{};  // of the code that it was exported from, if the file has that
};

struct Model {
  int64_t opset = 0;
  Graph graph;
};

// Gives so many bytes of a file that the model names. It may throw.
using ReadExternal =
    std::function<std::string(const std::string& location, uint64_t offset, uint64_t bytes)>;

// Says in `failure` why the bytes are no model, or are past a limit.
extern "C" __attribute__((visibility("default"))) void trainhost_read_onnx(
    std::string_view bytes, const ReadExternal& read_external, Model& model, std::string& failure);

}  // namespace trainhost::onnx_file
