// Writes a graph as a FlatBuffer. A field's number is its place in its table of the schema.
#include <flatbuffers/flatbuffer_builder.h>

#include <algorithm>
#include <type_traits>

#include "outputs/export/tflite/graph.hpp"

namespace trainhost::tflite {
namespace {

using Bytes = flatbuffers::FlatBufferBuilder;
using Reference = flatbuffers::Offset<void>;
using Field = std::variant<Option, Type, uint8_t, Reference>;

constexpr int32_t kSchemaVersion = 3;
constexpr size_t kBufferAlignment = 16;  // which vector instructions need of weights

template <class Value>
void add_field(Bytes& bytes, flatbuffers::voffset_t field, const Value& value) {
  if constexpr (std::is_same_v<Value, Option>) {
    std::visit([&](const auto& own) { add_field(bytes, field, own); }, value);
  } else if constexpr (std::is_same_v<Value, Reference>) {
    bytes.AddOffset(field, value);
  } else if constexpr (std::is_enum_v<Value> || std::is_same_v<Value, bool>) {
    bytes.AddElement(field, static_cast<uint8_t>(value));
  } else if constexpr (std::is_arithmetic_v<Value>) {
    bytes.AddElement(field, value);
  }
}

// An empty Reference, like an empty Option, leaves its field out.
Reference table(Bytes& bytes, const std::vector<Field>& fields) {
  const flatbuffers::uoffset_t start = bytes.StartTable();
  for (size_t i = 0; i < fields.size(); ++i) {
    const auto field = flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(i));
    std::visit([&](const auto& value) { add_field(bytes, field, value); }, fields[i]);
  }
  return {bytes.EndTable(start)};
}

template <class Value>
Reference list_of(Bytes& bytes, const std::vector<Value>& values) {
  return bytes.CreateVector(values).Union();
}

Reference text_of(Bytes& bytes, const std::string& text) {
  return bytes.CreateString(text).Union();
}

Field whole(size_t number) {
  return Option(static_cast<int32_t>(number));
}

// Lists of zero points, by their length and their value. Tensors share them, since they would take
// 16 bytes of flash for each channel of a layer.
using ZeroLists = std::map<std::pair<size_t, int32_t>, Reference>;

Reference quantization_table(Bytes& bytes, const Tensor& tensor, ZeroLists& lists) {
  std::vector<float> scales = tensor.channels.scales;
  if (tensor.element.scale > 0) scales = {tensor.element.scale};
  if (scales.empty()) return {};
  Reference& zeros = lists[{scales.size(), tensor.element.zero}];
  if (zeros.IsNull())
    zeros = list_of(bytes, std::vector<int64_t>(scales.size(), tensor.element.zero));
  // min, max, scale, zero_point, the two of details, quantized_dimension
  return table(bytes, {Reference(), Reference(), list_of(bytes, scales), zeros, Reference(),
                       Reference(), Option(tensor.channels.dim)});
}

// The file's buffer 0 is empty, and stands for none.
Reference tensor_table(Bytes& bytes, const Tensor& tensor, ZeroLists& lists) {
  const std::vector<int32_t> shape(tensor.shape.begin(), tensor.shape.end());
  return table(bytes, {list_of(bytes, shape), tensor.element.type, Option(tensor.buffer + 1),
                       text_of(bytes, tensor.name), quantization_table(bytes, tensor, lists)});
}

Reference buffer_table(Bytes& bytes, const std::string& content) {
  bytes.ForceVectorAlignment(content.size(), 1, kBufferAlignment);
  const auto* start = reinterpret_cast<const uint8_t*>(content.data());
  return table(bytes, {bytes.CreateVector(start, content.size()).Union()});
}

Reference operator_table(Bytes& bytes, const Operator& each, size_t code) {
  const Reference options = each.builtin->options == 0
                                ? Reference()
                                : table(bytes, {each.options.begin(), each.options.end()});
  return table(bytes, {whole(code), list_of(bytes, each.inputs),
                       list_of(bytes, std::vector{each.output}), each.builtin->options, options});
}

// Every code here fits the byte that older runtimes read, which comes first.
Reference code_table(Bytes& bytes, const Graph& graph, const Builtin& builtin) {
  int32_t version = 1;
  for (const Operator& each : graph.operators) {
    if (each.builtin != &builtin) continue;
    const bool is_int8 = graph.tensors[each.inputs[0]].element.type == Type::int8;
    version = std::max(version, is_int8 ? builtin.int8_version : builtin.float_version);
  }
  return table(bytes, {static_cast<uint8_t>(builtin.code), Reference(), Option(version),
                       Option(builtin.code)});
}

// Adds the builtins to `used` in the order of their codes' tables.
Reference subgraph_table(Bytes& bytes, const Graph& graph, std::vector<const Builtin*>& used) {
  ZeroLists lists;
  std::vector<Reference> tensors;
  tensors.reserve(graph.tensors.size());
  for (const Tensor& tensor : graph.tensors) tensors.push_back(tensor_table(bytes, tensor, lists));
  std::vector<Reference> operators;
  for (const Operator& each : graph.operators) {
    const size_t code = std::ranges::find(used, each.builtin) - used.begin();
    if (code == used.size()) used.push_back(each.builtin);
    operators.push_back(operator_table(bytes, each, code));
  }
  return table(bytes, {list_of(bytes, tensors), list_of(bytes, std::vector{graph.input}),
                       list_of(bytes, std::vector{graph.output}), list_of(bytes, operators),
                       text_of(bytes, "main")});
}

Reference signature_table(Bytes& bytes, const Graph& graph) {
  const auto port = [&](Id tensor) {
    const Reference entry =
        table(bytes, {text_of(bytes, graph.tensors[tensor].name), Option(tensor)});
    return list_of(bytes, std::vector{entry});
  };
  return table(bytes, {port(graph.input), port(graph.output), text_of(bytes, "serving_default")});
}

}  // namespace

std::string serialized(const Graph& graph, const std::string& description) {
  Bytes bytes;
  std::vector<Reference> buffers{table(bytes, {})};
  for (const std::string& content : graph.buffers) buffers.push_back(buffer_table(bytes, content));
  std::vector<Reference> metadata;
  for (const auto& [name, text] : graph.metadata) {
    metadata.push_back(table(bytes, {text_of(bytes, name), whole(buffers.size())}));
    buffers.push_back(buffer_table(bytes, text));
  }
  std::vector<const Builtin*> used;
  const std::vector subgraphs{subgraph_table(bytes, graph, used)};
  std::vector<Reference> codes;
  codes.reserve(used.size());
  for (const Builtin* builtin : used) codes.push_back(code_table(bytes, graph, *builtin));
  const std::vector signatures{signature_table(bytes, graph)};
  bytes.Finish(
      table(bytes, {Option(kSchemaVersion), list_of(bytes, codes), list_of(bytes, subgraphs),
                    text_of(bytes, description), list_of(bytes, buffers), Reference(),
                    list_of(bytes, metadata), list_of(bytes, signatures)}),
      "TFL3");
  return {reinterpret_cast<const char*>(bytes.GetBufferPointer()), bytes.GetSize()};
}

}  // namespace trainhost::tflite
