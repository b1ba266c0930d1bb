#include "outputs/export/onnx.hpp"

#include "base/failure.hpp"
#include "base/format_version.hpp"
#include "base/installation.hpp"

namespace trainhost {

void write_onnx(const std::filesystem::path& path, const sdk::Program& program,
                const Weights& weights, const Metadata& metadata, const InferenceSettings& config,
                const Fitted& fitted, Links links) {
  if (program.parameter_count() > 500'000'000)
    reject("{}: an ONNX file holds 2 GB at most; use best.safetensors", path.string());
  onnx_graph::Graph graph = lower_to_onnx(program, weights);
  for (const char* key :
       {"format_version", "task", "epoch", "labels", "outputs", "calibration", "preprocessing"}) {
    const std::string name = std::string("trainhost.") + key;
    graph.metadata[name] = metadata.at(name);
  }
  graph.metadata["trainhost.format_version"] = std::to_string(kFormatVersion);
  use_own_units(graph, config, fitted);
  write_onnx_graph(path, std::move(graph), links);
}

decltype(&onnx_graph::trainhost_write_onnx) onnx_writer() {
  return module_function<decltype(onnx_graph::trainhost_write_onnx)>("libtrainhost_onnx.so",
                                                                     "trainhost_write_onnx");
}

void write_onnx_graph(const std::filesystem::path& path, onnx_graph::Graph graph, Links links) {
  graph.producer_version = host_version();
  Replacement replacement(path, links);
  if (!onnx_writer()(graph, replacement.file().descriptor()))
    fail(ExitCode::unexpected,
         "{}: cannot be written; free some space, then run `trainhost export`", path.string());
  replacement.commit(Durability::synced);
}

}  // namespace trainhost
