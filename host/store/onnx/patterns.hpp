// Finds the layers that exporters spell out in several nodes.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "store/onnx/builder.hpp"

namespace trainhost::onnx_import {

// What has been translated so far, by the tensors' names.
struct Scope {
  std::unordered_map<std::string, Value> values;
  std::unordered_map<std::string, const onnx_file::Node*> producers;
};

// One node that gives the same as `last` does with those before it, if there is one.
std::optional<onnx_file::Node> fused(const onnx_file::Node& last, const Scope& scope);

}  // namespace trainhost::onnx_import
