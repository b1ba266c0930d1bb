#include "export/onnx.hpp"

#include <dlfcn.h>

#include "failure.hpp"
#include "installation.hpp"
#include "run/format_version.hpp"

namespace trainhost {
namespace {

auto* load_writer() {
  void* module = dlopen(installed_library("libtrainhost_onnx.so").c_str(), RTLD_NOW | RTLD_LOCAL);
  void* writer = module == nullptr ? nullptr : dlsym(module, "trainhost_write_onnx");
  if (writer == nullptr)
    fail(ExitCode::unexpected, "{}; build or install trainhost again", dlerror());
  return reinterpret_cast<decltype(&onnx_graph::trainhost_write_onnx)>(writer);
}

}  // namespace

void write_onnx(const std::filesystem::path& path, const sdk::Program& program,
                const Weights& weights, const Metadata& metadata, const Config& config,
                const Fitted& fitted, Links links) {
  if (program.parameter_count() > 500'000'000)
    reject("{}: an ONNX file holds 2 GB at most; use best.safetensors", path.string());
  onnx_graph::Graph graph = lower_to_onnx(program, weights);
  graph.producer_version = host_version();
  for (const char* key :
       {"format_version", "task", "epoch", "labels", "outputs", "calibration", "preprocessing"}) {
    const std::string name = std::string("trainhost.") + key;
    graph.metadata[name] = metadata.at(name);
  }
  graph.metadata["trainhost.format_version"] = std::to_string(kFormatVersion);
  use_own_units(graph, config, fitted);
  Replacement replacement(path, links);
  if (!load_writer()(graph, replacement.file().descriptor()))
    fail(ExitCode::unexpected,
         "{}: cannot be written; free some space, then run `trainhost export`", path.string());
  replacement.commit(Durability::synced);
}

}  // namespace trainhost
