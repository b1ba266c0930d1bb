// libtrainhost_onnx: serialises a graph with ONNX's own library.
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <array>

#include "outputs/export/onnx_graph.hpp"

namespace trainhost::onnx_graph {
namespace {

// The oldest that has this opset, for the most readers.
constexpr int64_t kIrVersion = 8;
constexpr const char* kLookupDomain = "ai.onnx.ml";

onnx::TensorProto::DataType data_type(Type type) {
  using Proto = onnx::TensorProto;
  constexpr std::array kTypes{Proto::FLOAT, Proto::UINT8,  Proto::INT8,  Proto::INT32,
                              Proto::INT64, Proto::DOUBLE, Proto::STRING};
  return kTypes.at(static_cast<size_t>(type));
}

void describe_port(const Port& port, bool has_free_batch, onnx::ValueInfoProto& proto) {
  proto.set_name(port.name);
  onnx::TypeProto::Tensor& type = *proto.mutable_type()->mutable_tensor_type();
  type.set_elem_type(data_type(port.type));
  onnx::TensorShapeProto::Dimension& batch = *type.mutable_shape()->add_dim();
  has_free_batch ? batch.set_dim_param("batch") : batch.set_dim_value(1);
  for (const int64_t size : port.shape) type.mutable_shape()->add_dim()->set_dim_value(size);
}

void set_value(const std::vector<std::string>& values, onnx::AttributeProto& attribute) {
  attribute.set_type(onnx::AttributeProto::STRINGS);
  for (const std::string& value : values) attribute.add_strings(value);
}

void set_value(int64_t value, onnx::AttributeProto& attribute) {
  attribute.set_type(onnx::AttributeProto::INT);
  attribute.set_i(value);
}

void set_value(float value, onnx::AttributeProto& attribute) {
  attribute.set_type(onnx::AttributeProto::FLOAT);
  attribute.set_f(value);
}

void set_value(const std::string& value, onnx::AttributeProto& attribute) {
  attribute.set_type(onnx::AttributeProto::STRING);
  attribute.set_s(value);
}

void set_value(const std::vector<int64_t>& values, onnx::AttributeProto& attribute) {
  attribute.set_type(onnx::AttributeProto::INTS);
  for (const int64_t value : values) attribute.add_ints(value);
}

void describe_node(const Node& node, onnx::NodeProto& proto) {
  proto.set_op_type(node.op);
  if (node.op == kLookup) proto.set_domain(kLookupDomain);
  proto.set_name(node.outputs.back());
  for (const std::string& input : node.inputs) proto.add_input(input);
  for (const std::string& output : node.outputs) proto.add_output(output);
  for (const auto& [name, value] : node.attributes) {
    onnx::AttributeProto& attribute = *proto.add_attribute();
    attribute.set_name(name);
    std::visit([&](const auto& held) { set_value(held, attribute); }, value);
  }
}

void describe_constant(Tensor& tensor, onnx::TensorProto& proto) {
  proto.set_name(tensor.name);
  proto.set_data_type(data_type(tensor.type));
  for (const int64_t size : tensor.shape) proto.add_dims(size);
  *proto.mutable_raw_data() = std::move(tensor.bytes);
}

}  // namespace

bool trainhost_write_onnx(Graph& graph, int descriptor) {
  onnx::ModelProto model;
  model.set_ir_version(kIrVersion);
  model.add_opset_import()->set_version(kOpset);
  if (std::ranges::count(graph.nodes, kLookup, &Node::op) > 0) {
    onnx::OperatorSetIdProto& more = *model.add_opset_import();
    more.set_domain(kLookupDomain);
    more.set_version(2);
  }
  model.set_producer_name("trainhost");
  model.set_producer_version(graph.producer_version);
  for (const auto& [key, value] : graph.metadata) {
    onnx::StringStringEntryProto& entry = *model.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  }
  onnx::GraphProto& proto = *model.mutable_graph();
  proto.set_name("model");
  if (graph.inputs.empty()) graph.inputs = {{"input", Type::float32, graph.input_shape}};
  for (const Port& port : graph.inputs)
    describe_port(port, graph.has_free_batch, *proto.add_input());
  describe_port({"output", Type::float32, graph.output_shape}, graph.has_free_batch,
                *proto.add_output());
  for (const Node& node : graph.nodes) describe_node(node, *proto.add_node());
  for (Tensor& tensor : graph.constants) describe_constant(tensor, *proto.add_initializer());
  return model.SerializeToFileDescriptor(descriptor);
}

}  // namespace trainhost::onnx_graph
