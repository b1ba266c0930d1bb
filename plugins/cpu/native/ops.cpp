#include "native/ops.hpp"

#include <trainhost/sdk/error.hpp>

#include <map>

namespace trainhost::cpu {
namespace {

const std::map<std::string_view, NativeOp>& native_ops() {
  using enum NativeOp::Kind;
  using enum kernels::Function;
  const auto term = [](kernels::Function function, std::vector<std::string_view> attributes = {}) {
    return NativeOp{elementwise, std::move(attributes), make_elementwise, function};
  };
  static const NativeOp convolving{regions,
                                   {"out_channels", "kernel_size", "stride", "padding",
                                    "extra_padding", "dilation", "groups", "bias", "weight_bits"},
                                   make_convolution};
  static const NativeOp pooling{regions, {"kernel_size", "stride", "padding"}, make_pooling};
  static const NativeOp recurrent{
      regions, {"hidden_size", "num_layers", "bidirectional", "return_sequences"}, make_recurrent};
  static const NativeOp reducing{spans, {"dims"}, make_reduction};
  static const std::map<std::string_view, NativeOp> ops{
      {"add", term(plus)},
      {"amax", reducing},
      {"attention", {regions, {"num_heads", "causal", "dropout", "stream"}, make_attention}},
      {"avg_pool1d", pooling},
      {"avg_pool2d", pooling},
      {"batch_mean", {spans, {"momentum", "unbiased_for"}, make_batch_mean}},
      {"batch_norm", {tail, {"eps", "momentum"}}},
      {"concat", {spans, {"dim"}, make_concat}},
      {"constant", {leaf, {"shape", "values"}}},
      {"constant_pad", {spans, {"dim", "before", "after", "value"}, make_concat}},
      {"conv1d", convolving},
      {"conv2d", convolving},
      {"convolution",
       {regions, {"stride", "padding", "padding_end", "dilation", "groups"}, make_convolution}},
      {"detach", term(detach)},
      {"divide", term(divide)},
      {"dropout", {tail, {"p", "stream"}}},
      {"elu", term(elu, {"alpha"})},
      {"erf", term(erf)},
      {"exp", term(exp)},
      {"fake_quantize", {tail, {"bits", "signed", "momentum"}}},
      {"flatten", {reshape}},
      {"gather", {spans, {"dim"}, make_gather}},
      {"gelu", term(gelu)},
      {"global_avg_pool", {regions, {}, make_pooling}},
      {"global_max_pool", {regions, {}, make_pooling}},
      {"gru", recurrent},
      {"hardswish", term(hardswish)},
      {"layer_norm", {spans, {"eps"}, make_layer_norm}},
      {"leaky_relu", term(leaky_relu, {"negative_slope"})},
      {"less", term(less)},
      {"linear", {spans, {"out_features", "bias", "weight_bits"}, make_linear}},
      {"log", term(log)},
      {"lstm", recurrent},
      {"matmul", {spans, {}, make_matmul}},
      {"max_pool1d", pooling},
      {"max_pool2d", pooling},
      {"mean", reducing},
      {"minus", term(minus)},
      {"multiply", term(multiply)},
      {"pad", {spans, {"padding", "mode"}, make_resampling}},
      {"permute", {spans, {"order"}, make_permutation}},
      {"plus", term(plus)},
      {"pooled_kernels", {spans, {"dilations", "paddings", "pooling"}, make_kernel_bank}},
      {"position_embedding", term(plus)},
      {"relu", {tail, {}, nullptr, relu}},
      {"relu6", term(relu6)},
      {"reshape", {reshape, {"shape"}}},
      {"round", term(round)},
      {"scaled_dot_product_attention",
       {spans, {"scale", "causal", "dropout", "stream"}, make_dot_product_attention}},
      {"sigmoid", term(sigmoid)},
      {"silu", term(silu)},
      {"sin", term(sin)},
      {"slice", {spans, {"dim", "start", "length", "step"}, make_slice}},
      {"softmax", {spans, {"dim"}, make_softmax}},
      {"softplus", term(softplus)},
      {"sqrt", term(sqrt)},
      {"subtract", term(minus)},
      {"sum", reducing},
      {"tanh", term(tanh)},
      {"transpose", {spans, {}, make_permutation}},
      {"upsample", {spans, {"size", "mode"}, make_resampling}},
      {"variable", {leaf}},
      {"where", term(where)}};
  return ops;
}

}  // namespace

const NativeOp& find_native_op(const sdk::Program& program, const sdk::Node& node) {
  const auto found = native_ops().find(node.op);
  if (found == native_ops().end()) node.decline("this op is not supported");
  node.accept_only(found->second.attributes);
  if (found->second.make == make_dot_product_attention &&
      program.input_of(node).shape.end()[-2] != program.output_of(node).shape.end()[-2])
    node.decline("a mask with more rows than there are queries is not supported");
  return found->second;
}

bool runs_natively(const sdk::Program& program, const sdk::Node& node) try {
  find_native_op(program, node);
  return true;
} catch (const sdk::Error& error) {
  if (error.status() != TH_UNSUPPORTED) throw;
  return false;
}

}  // namespace trainhost::cpu
