#include "outputs/export/tflite/tflite.hpp"

#include <algorithm>
#include <set>

#include "base/failure.hpp"
#include "base/format_version.hpp"
#include "base/installation.hpp"
#include "base/json.hpp"
#include "model/fixed_values.hpp"
#include "model/quantized_rewrite.hpp"
#include "outputs/export/tflite/norms.hpp"
#include "outputs/export/tflite/writer.hpp"

namespace trainhost::tflite {
namespace {

constexpr int64_t kMostParameters = 500'000'000;

// A series or an image has its channels last. Any other input or output keeps its order.
Shape port_order(const Shape& shape) {
  return shape.size() <= 3 ? channels_last(shape.size()) : plain_order(shape.size());
}

// The rounding that all of the input goes through first, and a batch norm before it. The caller
// does both, so that the file starts in int8.
struct Entry {
  const sdk::Node* norm = nullptr;
  const sdk::Node* quantizer = nullptr;
};

Entry entry_of(const sdk::Program& program) {
  const SoleUsers users = sole_users(program);
  const sdk::Node* norm = nullptr;
  for (const sdk::Node* next = users[program.inputs[0]]; next != nullptr;
       next = users[next->outputs[0]]) {
    if (next->op == "fake_quantize") return {norm, next};
    if (next->op == "batch_norm" && norm == nullptr) {
      norm = next;
    } else if (next->op != "flatten" && next->op != "reshape") {
      break;
    }
  }
  return {};
}

// A batch norm's numbers in the order of the input's tensor, until they repeat.
Affine norm_by_element(const Affine& norm, const Shape& shape) {
  if (shape.size() <= 3 && std::ssize(norm.factor) == shape[0]) return norm;
  const std::vector<int64_t> places = places_of(layout_of(shape, port_order(shape)));
  Affine each{std::vector<float>(places.size()), std::vector<float>(places.size())};
  for (size_t i = 0; i < places.size(); ++i) {
    const size_t channel = i / (places.size() / norm.factor.size());
    each.factor[places[i]] = norm.factor[channel];
    each.shift[places[i]] = norm.shift[channel];
  }
  return each;
}

Graph lower(const Network& network, const Entry& entry, bool reconstructs) {
  const sdk::Program& program = network.program;
  const Shape& from = program.values[program.inputs[0]].shape;
  Shape to = program.values[program.outputs[0]].shape;
  if (reconstructs && sdk::element_count(to) == sdk::element_count(from)) to = from;
  Writer out(network, layout_of(to, port_order(to)));
  const bool is_int8 = entry.quantizer != nullptr;
  const Id input = out.add_input(tensor_shape(reordered(from, port_order(from))),
                                 is_int8 ? element_of(network, *entry.quantizer) : Element());
  const int32_t start = is_int8 ? entry.quantizer->outputs[0] : program.inputs[0];
  out.start_layer("input");
  out.start_at(start, {program.values[start].shape, input, layout_of(from, port_order(from))});
  const Value y = out.write_all();
  return out.finish(out.arranged({to, y.tensor, y.layout}, port_order(to)));
}

Metadata file_metadata(const Metadata& weights, const Affine& norm) {
  Metadata kept{{"trainhost.format_version", std::to_string(kFormatVersion)}};
  for (const char* key : {"task", "epoch", "labels", "outputs", "calibration", "preprocessing"}) {
    const std::string name = std::string("trainhost.") + key;
    kept[name] = weights.at(name);
  }
  const Affine own = norm.factor.empty() ? Affine{{1}, {0}} : norm;
  kept["trainhost.input"] = json_text(Json{{"factor", own.factor}, {"shift", own.shift}});
  return kept;
}

std::string describe_port(const Tensor& tensor) {
  if (tensor.element.type != Type::int8) return "float32 " + sdk::describe(tensor.shape);
  return fmt::format("int8 {}, scale {}, zero point {}", sdk::describe(tensor.shape),
                     tensor.element.scale, tensor.element.zero);
}

void list_operators(const Graph& graph, TfliteFile& file) {
  std::set<std::string> builtins;
  std::set<std::string> listed;
  for (const Operator& each : graph.operators) {
    builtins.insert(each.builtin->name);
    const bool is_float =
        each.builtin != &kDequantize && graph.tensors[each.output].element.type == Type::float32;
    if (is_float && listed.insert(each.layer).second) file.float_layers.push_back(each.layer);
  }
  file.operators.assign(builtins.begin(), builtins.end());
}

}  // namespace
}  // namespace trainhost::tflite

namespace trainhost {

TfliteFile tflite_file(const Network& network, const Metadata& metadata, bool reconstructs) {
  if (network.program.parameter_count() > tflite::kMostParameters)
    reject("a TFLite file holds 2 GB at most, and this model is larger; use best.safetensors");
  Network plain = is_quantized(network.program) ? network : folded(with_plain_weights(network));
  if (std::optional<Network> own = in_forms(plain.program, plain.weights, tflite::has_form))
    plain = std::move(*own);
  if (is_quantized(plain.program)) plain = tflite::with_norms_in_products(plain);
  const tflite::Entry entry = tflite::entry_of(plain.program);
  TfliteFile file;
  if (entry.norm != nullptr)
    file.input_norm = tflite::norm_by_element(batch_norm_affine(plain, *entry.norm),
                                              plain.program.values[plain.program.inputs[0]].shape);
  tflite::Graph graph = tflite::lower(plain, entry, reconstructs);
  graph.metadata = tflite::file_metadata(metadata, file.input_norm);
  file.bytes = tflite::serialized(graph, fmt::format("trainhost {}", host_version()));
  file.input = tflite::describe_port(graph.tensors[graph.input]);
  file.output = tflite::describe_port(graph.tensors[graph.output]);
  tflite::list_operators(graph, file);
  return file;
}

}  // namespace trainhost
