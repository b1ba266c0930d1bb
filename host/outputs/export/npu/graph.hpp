// The ONNX graph of an NPU form, in the operators and shapes that TI's compiler looks for.
#pragma once

#include "outputs/export/npu/form.hpp"
#include "outputs/export/onnx_graph.hpp"

namespace trainhost {

onnx_graph::Graph npu_graph(const NpuForm& form);

}  // namespace trainhost
