// Turns a list of layers into the nodes, values and variables of a program.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <set>
#include <string>
#include <vector>

#include "model/blocks.hpp"
#include "model/expression.hpp"
#include "model/model.hpp"

namespace trainhost {

// Each method that adds layers returns the value that they end in.
class GraphBuilder {
 public:
  // `outputs` is the size of a `linear` that gives none, and where steps have the labels that of a
  // `conv1d` too. The program has its input already.
  GraphBuilder(Model& model, int64_t outputs, const ModelSettings& config);

  // A layer is named by `prefix` and its index, as in torch.nn.Sequential, unless it has a `name`.
  int32_t add_layers(const Setting& layers, const std::string& prefix, int32_t value);
  int32_t add_concat(const std::string& name, const std::vector<int32_t>& values,
                     int64_t dimension);

 private:
  // A block's layers are numbered as if they stood in its place, so `index` runs on through it.
  int32_t add_layer(const Setting& written, const std::string& prefix, size_t& index,
                    int32_t value);
  std::string op_of(const Setting& op) const;
  std::string claim_name(const Setting& layer, const std::string& prefix, size_t index);
  int32_t add_op(Layer& layer);
  int32_t add_traced(Layer& layer);
  std::vector<int32_t> add_each_branch(const Layer& layer);
  int32_t add_branches(Layer& layer);
  int32_t add_node(sdk::Node node, const sdk::Shape& shape);

  Model& model_;
  sdk::Program& program_;
  std::vector<std::string> op_names_;
  Blocks blocks_;
  Sizes sizes_;
  std::set<std::string> names_;  // of layers and variables
  bool labels_steps_;
  int depth_ = 0;
};

}  // namespace trainhost
