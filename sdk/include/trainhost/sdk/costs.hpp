// The arithmetic of a program, from its shapes.
#pragma once

#include <trainhost/sdk/program.hpp>

namespace trainhost::sdk {

// Whether it is a matmul, a convolution, a linear or a recurrent layer, or attention.
bool has_products(const Node& node);

// Both count one sample's forward pass through those; other layers count 0. A training step takes
// about three times as many. The totals leave out shared values, which no sample computes.
double multiply_adds(const Program& program, const Node& node);
double multiply_adds(const Program& program);

// The elements that all the layers put out for one sample, which their pointwise work follows.
double output_elements(const Program& program);

}  // namespace trainhost::sdk
