// A program's nodes as JSON, beside tensors of its variables' names: inputs, outputs, each value's
// shapes, the buffers that are no parameters, and the nodes.
#pragma once

#include <functional>
#include <string>

#include "formats/safetensors.hpp"
#include "model/network.hpp"

namespace trainhost {

std::string graph_json(const sdk::Program& program);

// Given the first input's shape, a program without nodes whose input has that.
using ProgramStart = std::function<sdk::Program(const sdk::Shape& input)>;

// Throws a std::exception that says what is damaged.
Network read_graph(const std::string& text, const TensorFile& file, const ProgramStart& start = {});

// "a layer was ..., and is now ..."; empty if the text is of this very program.
std::string describe_graph_change(const std::string& text, const sdk::Program& program);

}  // namespace trainhost
