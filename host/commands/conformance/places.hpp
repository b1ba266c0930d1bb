// Words for where in a case something went wrong.
#pragma once

#include <string>

#include "commands/conformance/cases.hpp"

namespace trainhost::conformance {

// The nodes from `first` to before `end`: "layer 1 (conv1d) from [17, 131] to [33, 129]". The loss
// counts as the node after the last.
std::string describe_layers(const sdk::Program& program, size_t first, size_t end);
// All the layers, the loss and the optimizer.
std::string describe_program(const sdk::Program& program);

// "a batch of 5 after a batch of 37"
std::string describe_batches(const Case& model, int64_t update);
// "a batch of 37 and one of 5 in turn"
std::string describe_all_batches(const Case& model);

// "with a batch of 5, FINDING; look at layer 0 ..."
std::string placed(const std::string& finding, const std::string& batches,
                   const std::string& suspects);
std::string placed(const std::string& finding, const Case& model);

}  // namespace trainhost::conformance
