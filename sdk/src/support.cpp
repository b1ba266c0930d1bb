#include <trainhost/sdk/error.hpp>
#include <trainhost/sdk/primitives.hpp>
#include <trainhost/torch/support.hpp>

#include <map>

namespace trainhost::kit {
namespace {

using Names = std::vector<std::string_view>;

// Null for an op that the kit lacks. It keeps the composites for which ATen has a kernel.
const Names* attributes_of(std::string_view op) {
  if (const sdk::Primitive* primitive = sdk::find_primitive(op)) return &primitive->attributes;
  static const Names convolving{"out_channels", "kernel_size",   "stride",
                                "padding",      "extra_padding", "dilation",
                                "groups",       "bias",          "weight_bits"};
  static const Names transposed{"out_channels",   "kernel_size", "stride", "padding",
                                "output_padding", "dilation",    "groups", "bias"};
  static const Names pooling{"kernel_size", "stride", "padding"};
  static const Names recurring{"hidden_size", "num_layers", "bidirectional", "return_sequences"};
  static const std::map<std::string_view, Names> composites{
      {"add", {}},
      {"attention", {"num_heads", "causal", "dropout", "stream"}},
      {"avg_pool1d", pooling},
      {"avg_pool2d", pooling},
      {"batch_norm", {"eps", "momentum"}},
      {"constant_pad", {"dim", "before", "after", "value"}},
      {"conv1d", convolving},
      {"conv2d", convolving},
      {"conv_transpose1d", transposed},
      {"conv_transpose2d", transposed},
      {"elu", {"alpha"}},
      {"flatten", {}},
      {"gelu", {}},
      {"global_avg_pool", {}},
      {"global_max_pool", {}},
      {"group_norm", {"num_groups", "eps", "affine", "dim"}},
      {"gru", recurring},
      {"hardswish", {}},
      {"instance_norm", {"eps", "affine", "dim"}},
      {"layer_norm", {"eps"}},
      {"leaky_relu", {"negative_slope"}},
      {"linear", {"out_features", "bias", "weight_bits"}},
      {"lstm", recurring},
      {"max_pool1d", pooling},
      {"max_pool2d", pooling},
      {"mean", {"dims"}},
      {"pad", {"padding", "mode"}},
      {"position_embedding", {}},
      {"relu", {}},
      {"relu6", {}},
      {"scaled_dot_product_attention", {"scale", "causal", "dropout", "stream"}},
      {"sigmoid", {}},
      {"silu", {}},
      {"softmax", {"dim"}},
      {"softplus", {}},
      {"subtract", {}},
      {"transpose", {}},
      {"upsample", {"size", "mode"}}};
  const auto found = composites.find(op);
  return found == composites.end() ? nullptr : &found->second;
}

void check_transposed(const sdk::Program& program, const sdk::Node& node) {
  const std::span<const int64_t> extra = node.integers("output_padding");
  if (program.input_of(node).shape.size() != 1 + extra.size())
    node.decline("its input has leading dimensions");
  for (size_t axis = 0; axis < extra.size(); ++axis) {
    if (extra[axis] >= node.integers("stride")[axis])
      node.decline("its output_padding is not less than its stride");
  }
}

}  // namespace

void check_runs(const sdk::Program& program, const sdk::Node& node) {
  const Names* known = attributes_of(node.op);
  if (known == nullptr) node.decline("this op is not supported");
  node.accept_only(*known);
  if (node.op.starts_with("conv_transpose")) check_transposed(program, node);
}

bool runs(const sdk::Program& program, const sdk::Node& node) try {
  check_runs(program, node);
  return true;
} catch (const sdk::Error& error) {
  if (error.status() != TH_UNSUPPORTED) throw;
  return false;
}

}  // namespace trainhost::kit
