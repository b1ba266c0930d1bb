// The arithmetic of a program, from its shapes.
#pragma once

#include <trainhost/sdk/program.hpp>

namespace trainhost::sdk {

// Both count one sample's forward pass through convolutions, linear and recurrent layers and
// attention; other layers count 0. A training step takes about three times as many.
double multiply_adds(const Program& program, const Node& node);
double multiply_adds(const Program& program);

// The elements that all the layers put out for one sample, which their pointwise work follows.
double output_elements(const Program& program);

}  // namespace trainhost::sdk
