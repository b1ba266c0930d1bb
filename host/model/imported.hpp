// A model that was read from the user's own file, and is not yet fitted to a task.
#pragma once

#include <string>
#include <vector>

#include "model/network.hpp"

namespace trainhost {

struct ImportedModel {
  struct Input {
    std::string name;
    sdk::Shape shape;         // of one sample, without the batch's dimension
    bool is_integer = false;  // it holds positions, as an embedding's input does
  };

  // As a Tracer made it, pruned and not raised. Its program has an input for each of `inputs`, one
  // output, and no target, loss or optimizer. The values of both have one sample's shape, or [1]
  // for a scalar. Its variables have the names that the user's code gives them.
  Network network;
  std::vector<Input> inputs;
};

}  // namespace trainhost
