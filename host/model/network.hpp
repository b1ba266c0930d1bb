// A program with its weights, and a way to make an edited copy of one.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <optional>
#include <string>
#include <vector>

#include "model/weights.hpp"

namespace trainhost {

struct Network {
  sdk::Program program;
  Weights weights;

  const std::vector<float>& variable(const sdk::Node& node, size_t position) const {
    return weights.at(node.variables.at(position));
  }
  // The bias of a convolution or a linear layer; zeros if it has none.
  std::vector<float> bias_of(const sdk::Node& node) const;

  // Null unless one node alone uses the value, and it is no output.
  const sdk::Node* sole_user(int32_t value) const;
};

bool is_product(const sdk::Node& node);  // a convolution or a linear layer

// Takes the nodes of `old` in their order, each as it is, changed, or not at all.
class NetworkCopy {
 public:
  explicit NetworkCopy(const Network& old);

  // Both return the new node, which is valid until the next is added.
  sdk::Node& copy(const sdk::Node& node);
  // A node of one input, whose output stands for the old `value` from now on.
  sdk::Node& insert_after(int32_t value, std::string name, std::string op);
  // The node's input stands for its output.
  void skip(const sdk::Node& node) { values_[node.outputs[0]] = values_[node.inputs[0]]; }

  // These two are of the last node.
  void add_variable(const std::string& leaf, std::vector<float> values, bool is_parameter,
                    size_t position);
  std::vector<float>& variable(size_t position);

  Network finish();

 private:
  sdk::Node& add(sdk::Node node, int32_t old_value);

  const Network& old_;
  Network new_;
  std::vector<int32_t> values_;  // by the old value's index
};

// y = factor * x + shift, by channel: what a batch norm computes in inference.
struct Affine {
  std::vector<float> factor;
  std::vector<float> shift;
};

Affine batch_norm_affine(const Network& network, const sdk::Node& node);

// The batch norm that can be folded into this convolution or linear layer, or null.
const sdk::Node* foldable_norm(const Network& network, const sdk::Node& node);

// The network for inference: without dropout, and with each foldable batch norm folded. A quantized
// layer keeps its weights' levels, and has its steps scaled.
Network folded(const Network& network);

// Each batch norm holds its factor and shift, with statistics that change nothing. Every backend
// then computes it as the exported C does, so a rounding after it falls the same way.
Network with_affine_norms(Network network);

}  // namespace trainhost
