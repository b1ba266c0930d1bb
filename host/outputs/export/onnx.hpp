// model.onnx.
#pragma once

#include <filesystem>

#include "base/files.hpp"
#include "data/dataset.hpp"
#include "model/weights.hpp"
#include "outputs/export/onnx_graph.hpp"
#include "store/tensor_file.hpp"

namespace trainhost {

// The graph of a float program, or a deployed one, whose roundings become QuantizeLinear and
// DequantizeLinear.
onnx_graph::Graph lower_to_onnx(const sdk::Program& program, const Weights& weights);

// Puts the input's scaling in front of the graph and undoes the targets' behind it, so that it
// works in the data's own units. The graph's metadata then says that nothing is to be scaled.
void use_own_units(onnx_graph::Graph& graph, InferenceSettings config, const Fitted& fitted);

// The first call loads its library, which takes longer than some runs do.
decltype(&onnx_graph::trainhost_write_onnx) onnx_writer();

void write_onnx_graph(const std::filesystem::path& path, onnx_graph::Graph graph, Links links);

// `metadata` is that of a weights file.
void write_onnx(const std::filesystem::path& path, const sdk::Program& program,
                const Weights& weights, const Metadata& metadata, const InferenceSettings& config,
                const Fitted& fitted, Links links = Links::replaced);

}  // namespace trainhost
