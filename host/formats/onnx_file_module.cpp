// The part of libtrainhost_onnx that parses a file, with ONNX's own library.
#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <stdexcept>

#include "formats/onnx_file.hpp"

namespace trainhost::onnx_file {
namespace {

namespace protobuf = google::protobuf;
using Proto = onnx::TensorProto;
using Wire = protobuf::internal::WireFormatLite;

constexpr const char* kNoModel = "is damaged, or is no ONNX file; export it again";

// Two bytes of a file can be a message that takes hundreds in memory, so they are counted first.
void count_fields(protobuf::io::CodedInputStream& stream, const protobuf::Descriptor& type,
                  int64_t& count) {
  while (const uint32_t tag = stream.ReadTag()) {
    const auto* field = type.FindFieldByNumber(Wire::GetTagFieldNumber(tag));
    const bool is_long = Wire::GetTagWireType(tag) == Wire::WIRETYPE_LENGTH_DELIMITED;
    if (++count > kMostFields)
      throw std::length_error("has more than " + std::to_string(kMostFields) +
                              " fields; make it smaller");
    if (field == nullptr || field->message_type() == nullptr || !is_long) {
      if (Wire::GetTagWireType(tag) == Wire::WIRETYPE_START_GROUP || !Wire::SkipField(&stream, tag))
        throw std::invalid_argument(kNoModel);
      continue;
    }
    int length = 0;
    if (!stream.ReadVarintSizeAsInt(&length) || !stream.IncrementRecursionDepth())
      throw std::invalid_argument(kNoModel);
    const auto limit = stream.PushLimit(length);
    count_fields(stream, *field->message_type(), count);
    stream.PopLimit(limit);
    stream.DecrementRecursionDepth();
  }
}

double from_half(uint16_t bits) {
  const int exponent = (bits >> 10) & 31;
  const int fraction = bits & 1023;
  double size = std::ldexp(exponent == 0 ? fraction : 1024 + fraction, std::max(exponent, 1) - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return (bits >> 15) == 0 ? size : -size;
}

double from_brain_float(uint16_t bits) {
  return std::bit_cast<float>(uint32_t{bits} << 16U);
}

Kind kind_of(int type) {
  const auto is_among = [&](std::initializer_list<int> types) {
    return std::ranges::count(types, type) > 0;
  };
  if (is_among({Proto::FLOAT, Proto::DOUBLE, Proto::FLOAT16, Proto::BFLOAT16})) return Kind::real;
  return is_among(
             {Proto::BOOL, Proto::INT8, Proto::UINT8, Proto::INT16, Proto::INT32, Proto::INT64})
             ? Kind::integer
             : Kind::other;
}

class ModelReader {
 public:
  explicit ModelReader(const ReadExternal& read_external) : read_external_(read_external) {}

  Graph graph(const onnx::GraphProto& proto) {
    Graph graph;
    for (const auto& input : proto.input()) graph.inputs.push_back(port(input));
    for (const auto& output : proto.output()) graph.outputs.push_back(port(output));
    for (const Proto& each : proto.initializer()) graph.initializers.push_back(tensor(each, true));
    for (const onnx::NodeProto& each : proto.node()) graph.nodes.push_back(node(each));
    return graph;
  }

 private:
  static Port port(const onnx::ValueInfoProto& proto) {
    const onnx::TypeProto::Tensor& type = proto.type().tensor_type();
    Port port{proto.name(), kind_of(type.elem_type())};
    for (const auto& dim : type.shape().dim())
      port.shape.push_back(dim.dim_value() > 0 ? dim.dim_value() : -1);
    return port;
  }

  Node node(const onnx::NodeProto& proto) {
    const bool is_usual = proto.domain().empty() || proto.domain() == "ai.onnx";
    Node node{is_usual ? proto.op_type() : proto.domain() + "." + proto.op_type(),
              {proto.input().begin(), proto.input().end()},
              {proto.output().begin(), proto.output().end()},
              {},
              proto.name(),
              proto.doc_string()};
    for (const auto& entry : proto.metadata_props()) {
      if (entry.key() == "pkg.torch.onnx.stack_trace") node.stack_trace = entry.value();
    }
    for (const auto& each : proto.attribute()) node.attributes[each.name()] = attribute(each);
    return node;
  }

  Attribute attribute(const onnx::AttributeProto& proto) {
    const auto numbers = [&](const auto& list, bool is_list, Kind kind) {
      reserve(static_cast<double>(list.size()));
      return Attribute{std::make_shared<Tensor>(
          Tensor{std::vector<int64_t>(is_list ? 1 : 0, static_cast<int64_t>(list.size())),
                 {list.begin(), list.end()},
                 kind})};
    };
    using Type = onnx::AttributeProto;
    switch (proto.type()) {
      case Type::FLOAT:
        return numbers(std::vector{proto.f()}, false, Kind::real);
      case Type::INT:
        return numbers(std::vector{proto.i()}, false, Kind::integer);
      case Type::FLOATS:
        return numbers(proto.floats(), true, Kind::real);
      case Type::INTS:
        return numbers(proto.ints(), true, Kind::integer);
      case Type::TENSOR:
        return {.tensor = tensor(proto.t(), false)};
      case Type::STRING:
        return {.texts = {proto.s()}};
      case Type::STRINGS:
        return {.texts = {proto.strings().begin(), proto.strings().end()}};
      case Type::GRAPH:
        return {.graph = std::make_shared<Graph>(graph(proto.g()))};
      default:
        return {};
    }
  }

  void reserve(double count) {
    numbers_ += count;
    if (numbers_ <= kMostNumbers) return;
    throw std::length_error("holds more than " + std::to_string(kMostNumbers) +
                            " numbers; make it smaller");
  }

  std::string external(const Proto& proto, uint64_t bytes) const {
    std::string location;
    uint64_t offset = 0;
    for (const auto& entry : proto.external_data()) {
      if (entry.key() == "location") location = entry.value();
      if (entry.key() == "offset") offset = std::strtoull(entry.value().c_str(), nullptr, 10);
    }
    return read_external_(location, offset, bytes);
  }

  // `listed` holds the numbers unless they are raw bytes, which are little-endian.
  template <class Element>
  std::vector<double> decode(
      const Proto& proto, size_t count, const auto& listed,
      double (*widen)(Element) = [](Element x) { return static_cast<double>(x); }) const {
    const bool is_external = proto.data_location() == Proto::EXTERNAL;
    const std::string apart = is_external ? external(proto, count * sizeof(Element)) : "";
    const std::string& raw = is_external ? apart : proto.raw_data();
    if (raw.empty() ? std::cmp_not_equal(listed.size(), count)
                    : raw.size() != count * sizeof(Element))
      throw std::invalid_argument(
          "is damaged, since a tensor's numbers do not fill its shape; export it again");
    std::vector<double> values(count);
    for (size_t i = 0; i < count; ++i) {
      Element element{};
      if (raw.empty()) element = static_cast<Element>(listed[static_cast<int>(i)]);
      if (!raw.empty()) std::memcpy(&element, &raw[i * sizeof(Element)], sizeof(Element));
      values[i] = widen(element);
    }
    return values;
  }

  std::vector<double> values(const Proto& proto, size_t count) const {
    switch (proto.data_type()) {
      case Proto::FLOAT:
        return decode<float>(proto, count, proto.float_data());
      case Proto::DOUBLE:
        return decode<double>(proto, count, proto.double_data());
      case Proto::FLOAT16:
        return decode<uint16_t>(proto, count, proto.int32_data(), from_half);
      case Proto::BFLOAT16:
        return decode<uint16_t>(proto, count, proto.int32_data(), from_brain_float);
      case Proto::BOOL:
      case Proto::UINT8:
        return decode<uint8_t>(proto, count, proto.int32_data());
      case Proto::INT8:
        return decode<int8_t>(proto, count, proto.int32_data());
      case Proto::INT16:
        return decode<int16_t>(proto, count, proto.int32_data());
      case Proto::INT32:
        return decode<int32_t>(proto, count, proto.int32_data());
      case Proto::INT64:
        return decode<int64_t>(proto, count, proto.int64_data());
      default:
        return {};
    }
  }

  std::shared_ptr<const Tensor> tensor(const Proto& proto, bool is_stored) {
    Tensor tensor{{proto.dims().begin(), proto.dims().end()},
                  {},
                  kind_of(proto.data_type()),
                  proto.name(),
                  is_stored};
    // An empty tensor's other sizes count too, so that no product of some of them overflows.
    double count = 1;
    for (const int64_t size : tensor.shape)
      count *= static_cast<double>(std::max<int64_t>(size, 1));
    const int64_t least = tensor.shape.empty() ? 1 : std::ranges::min(tensor.shape);
    if (least < 0) throw std::invalid_argument(kNoModel);
    reserve(count);
    tensor.values = values(proto, least == 0 ? 0 : static_cast<size_t>(count));
    return std::make_shared<Tensor>(std::move(tensor));
  }

  const ReadExternal& read_external_;
  double numbers_ = 0;
};

}  // namespace

void trainhost_read_onnx(std::string_view bytes, const ReadExternal& read_external, Model& model,
                         std::string& failure) try {
  const int size = static_cast<int>(std::min<size_t>(bytes.size(), INT32_MAX));
  protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()), size);
  int64_t fields = 0;
  count_fields(stream, *onnx::ModelProto::descriptor(), fields);
  onnx::ModelProto proto;
  if (!proto.ParseFromArray(bytes.data(), size) || !proto.has_graph())
    throw std::invalid_argument(kNoModel);
  for (const auto& opset : proto.opset_import()) {
    if (opset.domain().empty() || opset.domain() == "ai.onnx") model.opset = opset.version();
  }
  model.graph = ModelReader(read_external).graph(proto.graph());
} catch (const std::logic_error& error) {
  failure = error.what();
}

}  // namespace trainhost::onnx_file
