// From a list of layers to the program that a plugin compiles.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <vector>

#include "config/config.hpp"
#include "config/setting.hpp"
#include "model/ops.hpp"

namespace trainhost {

struct Model {
  sdk::Program program;
  std::vector<Initializer> initializers;  // one a variable
};

// Infers every shape, and adds the config's loss, optimizer and seed. A layer is named by its
// index, as in torch.nn.Sequential, unless it has a `name`.
Model build_model(const Setting& layers, const sdk::Shape& sample_shape, int64_t classes,
                  const Config& config);

// Whether a batch norm would see one value a channel in a batch of one, which has no variance.
bool needs_two_samples(const sdk::Program& program);

}  // namespace trainhost
