// The primitives' arguments and output shapes. Every composite's follow from them.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "model/ops.hpp"
#include "model/traced.hpp"

namespace trainhost {

const std::vector<Argument>& primitive_arguments(std::string_view op);

// All throw TraceError. The node's attributes are those of primitive_arguments, checked.
sdk::Shape primitive_shape(const sdk::Node& node, std::span<const sdk::Shape> inputs);
sdk::Shape broadcast_shape(std::span<const sdk::Shape> shapes);
// Resolves a size of -1.
sdk::Shape reshaped(const sdk::Shape& input, std::span<const int64_t> wanted);
void check_limits(const sdk::Shape& shape);

}  // namespace trainhost
