// Turns an ONNX graph into a program, node by node.
#pragma once

#include <string>
#include <vector>

#include "formats/onnx_file.hpp"
#include "model/imported.hpp"

namespace trainhost::onnx_import {

// The graph's shapes are taken for a batch of this size. `output` is the tensor that the model is
// to give. Rejects what cannot be imported; `file` is for messages.
ImportedModel translate(const onnx_file::Model& model, std::vector<ImportedModel::Input> inputs,
                        const std::string& output, int64_t batch, const std::string& file);

}  // namespace trainhost::onnx_import
