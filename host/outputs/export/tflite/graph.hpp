// A TensorFlow Lite model as plain data. The numbers are those of version 3 of its schema.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <compare>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <variant>
#include <vector>

namespace trainhost::tflite {

using Shape = sdk::Shape;
using Id = int32_t;  // a tensor's place in its graph

enum class Type : uint8_t { float32 = 0, int32 = 2, boolean = 6, int8 = 9 };

// A tensor's type, and for int8 what its levels stand for: scale * (level - zero).
struct Element {
  Type type = Type::float32;
  float scale = 0;
  int32_t zero = 0;

  std::partial_ordering operator<=>(const Element&) const = default;
};

// The scales of a weight or a bias, one for each position of a dimension.
struct ChannelScales {
  std::vector<float> scales;
  int32_t dim = 0;

  std::partial_ordering operator<=>(const ChannelScales&) const = default;
};

struct Tensor {
  std::string name;
  Shape shape;
  Element element;
  ChannelScales channels{};
  int32_t buffer = -1;  // only a constant has one
};

struct Builtin {
  const char* name;
  int32_t code;
  uint8_t options = 0;       // its table's number in the union of options
  int32_t int8_version = 2;  // the least that a runtime needs for what is written here
  int32_t float_version = 1;
};

// TensorFlow Lite Micro has each of these.
inline constexpr Builtin kAbs{"ABS", 101};
inline constexpr Builtin kAdd{"ADD", 0, 11};
inline constexpr Builtin kAveragePool{"AVERAGE_POOL_2D", 1, 5};
inline constexpr Builtin kBatchMatmul{"BATCH_MATMUL", 126, 101};
inline constexpr Builtin kCast{"CAST", 53};
inline constexpr Builtin kConcatenation{"CONCATENATION", 2, 10};
inline constexpr Builtin kConv{"CONV_2D", 3, 1, 3};
inline constexpr Builtin kDepthwiseConv{"DEPTHWISE_CONV_2D", 4, 2, 3, 2};
inline constexpr Builtin kDequantize{"DEQUANTIZE", 6};
inline constexpr Builtin kDiv{"DIV", 42, 29};
inline constexpr Builtin kElu{"ELU", 111};
inline constexpr Builtin kExp{"EXP", 47};
inline constexpr Builtin kFullyConnected{"FULLY_CONNECTED", 9, 8, 5, 5};
inline constexpr Builtin kGather{"GATHER", 36, 23};
inline constexpr Builtin kHardSwish{"HARD_SWISH", 117};
inline constexpr Builtin kLeakyRelu{"LEAKY_RELU", 98, 75};
inline constexpr Builtin kLess{"LESS", 58};
inline constexpr Builtin kLog{"LOG", 73};
inline constexpr Builtin kLogistic{"LOGISTIC", 14};
inline constexpr Builtin kMaximum{"MAXIMUM", 55};
inline constexpr Builtin kMaxPool{"MAX_POOL_2D", 17, 5};
inline constexpr Builtin kMean{"MEAN", 40, 27};
inline constexpr Builtin kMinimum{"MINIMUM", 57};
inline constexpr Builtin kMul{"MUL", 18, 21};
inline constexpr Builtin kNotEqual{"NOT_EQUAL", 72};
inline constexpr Builtin kPad{"PAD", 34};
inline constexpr Builtin kPadWithValue{"PADV2", 60};
inline constexpr Builtin kQuantize{"QUANTIZE", 114, 0, 1};
inline constexpr Builtin kReduceMax{"REDUCE_MAX", 82, 27};
inline constexpr Builtin kRelu{"RELU", 19};
inline constexpr Builtin kRelu6{"RELU6", 21};
inline constexpr Builtin kReshape{"RESHAPE", 22, 0, 1};
inline constexpr Builtin kResizeBilinear{"RESIZE_BILINEAR", 23, 15, 3, 3};
inline constexpr Builtin kResizeNearest{"RESIZE_NEAREST_NEIGHBOR", 97, 74};
inline constexpr Builtin kRound{"ROUND", 116};
inline constexpr Builtin kSelect{"SELECT_V2", 123};
inline constexpr Builtin kSin{"SIN", 66};
inline constexpr Builtin kSlice{"SLICE", 65};
inline constexpr Builtin kSoftmax{"SOFTMAX", 25, 9};
inline constexpr Builtin kSqrt{"SQRT", 75};
inline constexpr Builtin kStridedSlice{"STRIDED_SLICE", 45, 32};
inline constexpr Builtin kSub{"SUB", 41, 28};
inline constexpr Builtin kSum{"SUM", 74, 27};
inline constexpr Builtin kTanh{"TANH", 28};
inline constexpr Builtin kTranspose{"TRANSPOSE", 39};

enum class Activation : uint8_t { none = 0, relu = 1, relu6 = 3 };
enum class Padding : uint8_t { same = 0, valid = 1 };

// The first fields of an operator's table of options, in the schema's order. A monostate leaves
// one out.
using Option = std::variant<std::monostate, bool, int32_t, float, Activation, Padding>;
using Options = std::vector<Option>;

struct Operator {
  const Builtin* builtin = nullptr;
  std::vector<Id> inputs;
  Id output = 0;
  Options options;
  std::string layer;  // that it is a part of
};

struct Graph {
  std::vector<Tensor> tensors;
  std::vector<Operator> operators;
  std::deque<std::string> buffers;
  Id input = 0;
  Id output = 0;
  std::map<std::string, std::string> metadata;
};

// Drops the operators, the tensors and the buffers that the output does not need.
Graph pruned(Graph graph);

// The bytes of a .tflite file.
std::string serialized(const Graph& graph, const std::string& description);

}  // namespace trainhost::tflite
