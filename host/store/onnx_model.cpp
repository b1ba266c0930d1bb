#include "store/onnx_model.hpp"

#include <algorithm>
#include <fstream>
#include <set>

#include "base/failure.hpp"
#include "base/installation.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "store/onnx/translation.hpp"
#include "store/stored_graph.hpp"
#include "store/torch_model.hpp"

namespace trainhost {
namespace {

constexpr int64_t kFirstOnnxOpset = 9;
constexpr size_t kMostOnnxNodes = 100'000;
constexpr size_t kMostOnnxInputs = 64;
constexpr int64_t kLargestOnnxBatch = 1 << 16;

// A model may come from anyone, so it names no file but one beside it, and none through a link.
std::string read_beside(const std::filesystem::path& model, const std::string& location,
                        uint64_t offset, uint64_t bytes) {
  const std::filesystem::path name = std::filesystem::path(location).lexically_normal();
  const std::filesystem::path path = model.parent_path() / name;
  std::error_code error;
  if (name != name.filename() || location.find('\0') != std::string::npos ||
      !std::filesystem::is_regular_file(std::filesystem::symlink_status(path, error))) {
    throw std::invalid_argument(
        fmt::format("has its weights in {}, which must be a plain file in the model's own folder; "
                    "copy it there",
                    quote(location)));
  }
  const uintmax_t size = std::filesystem::file_size(path, error);
  std::string content(offset <= size && bytes <= size - offset && !error ? bytes : 0, '\0');
  std::ifstream file(path, std::ios::binary);
  if (content.size() != bytes ||
      !file.seekg(static_cast<std::streamoff>(offset)).read(content.data(), std::ssize(content)))
    throw std::invalid_argument(
        fmt::format("has weights beyond the end of {}; copy that again", quote(location)));
  return content;
}

onnx_file::Model parse_onnx(const std::filesystem::path& path) {
  std::error_code unknown;
  const uintmax_t size = std::filesystem::file_size(path, unknown);
  if (!unknown) check_model_size(size, path.string());
  onnx_file::Model model;
  std::string failure;
  module_function<decltype(onnx_file::trainhost_read_onnx)>("libtrainhost_onnx.so",
                                                            "trainhost_read_onnx")(
      read_bytes(path), std::bind_front(read_beside, path), model, failure);
  if (!failure.empty()) reject("{}: {}", path.string(), failure);
  if (model.opset < kFirstOnnxOpset) {
    reject(
        "{}: has opset {}, and {} or later is needed; export it again, or convert it with "
        "onnx.version_converter",
        path.string(), model.opset, kFirstOnnxOpset);
  }
  if (model.graph.nodes.size() > kMostOnnxNodes)
    reject("{}: has more than {} nodes; make it smaller", path.string(), kMostOnnxNodes);
  return model;
}

// `logits`, or the first of real numbers. scikit-learn's files give a label, and a map of the
// probabilities.
std::string choose_output(const onnx_file::Graph& graph, const std::string& file) {
  std::vector<std::string> names;
  for (const onnx_file::Port& port : graph.outputs) {
    if (port.kind == onnx_file::Kind::real) names.push_back(port.name);
  }
  for (const onnx_file::Node& node : graph.nodes) {
    if (node.op == "ai.onnx.ml.ZipMap" && node.inputs.size() == 1) names.push_back(node.inputs[0]);
  }
  if (names.empty())
    reject("{}: has no output of real numbers; export the model with its scores", file);
  if (std::ranges::count(names, "logits") > 0) return "logits";
  if (names.size() > 1)
    logger().warn("{}: has {} outputs, and only the first is used, {}", file, names.size(),
                  quote(names[0]));
  return names[0];
}

// Older files list their weights among the inputs.
std::vector<onnx_file::Port> real_inputs(const onnx_file::Graph& graph, const std::string& file) {
  std::set<std::string> taken;
  for (const auto& tensor : graph.initializers) taken.insert(tensor->name);
  std::vector<onnx_file::Port> ports;
  for (const onnx_file::Port& port : graph.inputs) {
    if (!taken.insert(port.name).second) continue;
    if (port.kind == onnx_file::Kind::other || port.shape.empty())
      reject("{}: its input {} must be numbers of a stated shape, with the batch first", file,
             quote(port.name));
    ports.push_back(port);
  }
  if (ports.empty() || ports.size() > kMostOnnxInputs)
    reject("{}: has {} inputs, and a model may have 1 to {}", file, ports.size(), kMostOnnxInputs);
  const int64_t batch = ports[0].shape[0];
  if (batch > kLargestOnnxBatch ||
      std::ranges::any_of(ports, [&](const auto& port) { return port.shape[0] != batch; })) {
    reject(
        "{}: the first axis of every input must be the batch, free or of one size up to {}; export "
        "it so",
        file, kLargestOnnxBatch);
  }
  return ports;
}

// Keras takes an embedding's positions as floats, and casts them first.
bool holds_positions(const onnx_file::Graph& graph, const onnx_file::Port& port) {
  const auto casts_to_integers = [](const onnx_file::Node& node) {
    const auto type = node.attributes.find("to");
    if (node.op != "Cast" || type == node.attributes.end() || !type->second.tensor) return false;
    const std::vector<double>& number = type->second.tensor->values;  // onnx.proto's INT32 or INT64
    return number == std::vector{6.0} || number == std::vector{7.0};
  };
  return port.kind == onnx_file::Kind::integer ||
         std::ranges::all_of(graph.nodes, [&](const onnx_file::Node& node) {
           return std::ranges::count(node.inputs, port.name) == 0 || casts_to_integers(node);
         });
}

}  // namespace

std::optional<ImportedModel> read_onnx_model(const std::filesystem::path& path,
                                             const std::optional<sdk::Shape>& sample) {
  const std::string file = path.string();
  const onnx_file::Model model = parse_onnx(path);
  const std::vector<onnx_file::Port> ports = real_inputs(model.graph, file);
  std::vector<ImportedModel::Input> inputs;
  for (const onnx_file::Port& port : ports) {
    sdk::Shape shape(port.shape.begin() + 1, port.shape.end());
    const int64_t free = std::ranges::count(shape, -1);
    if (free > 0 && !sample) return std::nullopt;
    const sdk::Shape given = sample.value_or(sdk::Shape());
    // A table's sample has no positions, and its one size is that of its columns.
    if (free > 0 && free != std::max<int64_t>(std::ssize(given) - 1, 1)) {
      reject(
          "{}: its input {} has {} free sizes besides the batch's, which samples of {} do not "
          "decide; export it with those fixed",
          file, quote(port.name), free, sdk::describe(given));
    }
    for (int64_t left = free; left > 0; --left) *std::ranges::find(shape, -1) = given.end()[-left];
    inputs.push_back({port.name, shape, holds_positions(model.graph, port)});
  }
  const std::string output = choose_output(model.graph, file);
  const int64_t batch = ports[0].shape[0];
  if (batch > 0) return onnx_import::translate(model, inputs, output, batch, file);
  // What a sample gives must not depend on how many there are.
  const std::string for_three =
      graph_json(onnx_import::translate(model, inputs, output, 3, file).network.program);
  ImportedModel imported = onnx_import::translate(model, inputs, output, 2, file);
  if (!describe_graph_change(for_three, imported.network.program).empty())
    reject(
        "{}: computes with the size of the batch, so its samples are not independent; export it "
        "for a batch of one",
        file);
  return imported;
}

}  // namespace trainhost
