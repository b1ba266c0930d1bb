// A program with its weights, and a way to make an edited copy of one.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <map>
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
};

// For each value, the one node that uses it; null if there are more, or it is an output.
using SoleUsers = std::vector<const sdk::Node*>;
SoleUsers sole_users(const sdk::Program& program);

bool is_product(const sdk::Node& node);  // a conv1d, a conv2d or a linear layer
// Whether it is a pooled_kernels, whose many outputs are never to be held at once, nor rounded.
inline bool is_kernel_bank(const sdk::Node& node) {
  return node.op == "pooled_kernels";
}
// Whether such a node's taps are -1, 0 and 2.
inline bool has_whole_taps(const sdk::Node& bank) {
  return bank.text("pooling") == "share" || bank.text("pooling") == "runs";
}
// Its multiply-adds for one sample, if every kernel read every channel.
double bank_multiply_adds(const sdk::Program& program, const sdk::Node& bank);
bool is_plain_layer(const sdk::Node& node);  // one of ABI 1.0's ops

// Drops the nodes that no output needs, and the variables that no node has. The other variables
// come in the order of their first use, and no two have one name.
void drop_unused(Network& network);

// Takes the nodes of `old` in their order, each as it is, changed, or not at all. Nodes that share
// a variable go on sharing it, until one of them is given other values.
class NetworkCopy {
 public:
  explicit NetworkCopy(const Network& old);

  // Both return the new node, which is valid until the next is added.
  sdk::Node& copy(const sdk::Node& node);
  // A node of one input, whose output stands for the old `value` from now on.
  sdk::Node& insert_after(int32_t value, std::string name, std::string op);
  // The new value that stands for an old one.
  int32_t& place_of(int32_t value) { return values_[value]; }
  // The node's input stands for its output.
  void skip(const sdk::Node& node) { place_of(node.outputs[0]) = place_of(node.inputs[0]); }

  // These two are of the last node.
  void add_variable(const std::string& leaf, std::vector<float> values, bool is_parameter,
                    size_t position);
  void set_variable(size_t position, std::vector<float> values);

  Network finish();

 private:
  sdk::Node& add(sdk::Node node, int32_t old_value);

  const Network& old_;
  Network new_;  // its first variables are the old ones, whose weights `finish` copies
  std::vector<int32_t> values_;                       // by the old value's index
  std::map<int32_t, std::vector<int32_t>> variants_;  // the changed copies of an old variable
};

// y = factor * x + shift, by channel: what a batch norm computes in inference.
struct Affine {
  std::vector<float> factor;
  std::vector<float> shift;
};

Affine batch_norm_affine(const Network& network, const sdk::Node& node);

// The batch norm that can be folded into this convolution or linear layer, or null.
const sdk::Node* foldable_norm(const sdk::Program& program, const SoleUsers& users,
                               const sdk::Node& node);

// The network for inference: without dropout, and with each foldable batch norm folded. A quantized
// layer keeps its weights' levels, and has its steps scaled.
Network folded(const Network& network);

// Each batch norm holds its factor and shift, with statistics that change nothing. Every backend
// then computes it as the exported C does, so a rounding after it falls the same way.
Network with_affine_norms(const Network& network);

}  // namespace trainhost
