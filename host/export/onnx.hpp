// model.onnx.
#pragma once

#include <filesystem>

#include "export/onnx_graph.hpp"
#include "model/weights.hpp"
#include "run/tensor_file.hpp"

namespace trainhost {

// Of a float program, or a deployed one, whose roundings become QuantizeLinear and
// DequantizeLinear.
onnx_graph::Graph lower_to_onnx(const sdk::Program& program, const Weights& weights);

// `metadata` is that of a weights file.
void write_onnx(const std::filesystem::path& path, const sdk::Program& program,
                const Weights& weights, const Metadata& metadata);

}  // namespace trainhost
