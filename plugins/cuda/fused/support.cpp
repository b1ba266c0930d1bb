#include "fused/support.hpp"

#include <trainhost/sdk/error.hpp>

#include <algorithm>
#include <map>

namespace trainhost::cuda::fused {
namespace {

// Every block reads all the weights, and keeps a gradient for each.
constexpr int64_t kMostParameters = 1 << 20;
// A block works through whole samples, and a max pool notes its positions in 16 bits.
constexpr int64_t kMostElements = 1 << 20;
constexpr int64_t kMostPositions = 1 << 16;
// A Map's table holds a term for each tap of each position.
constexpr int64_t kMostTerms = 1 << 22;

using Names = std::vector<std::string_view>;

struct FunctionRow {
  Function function;
  const char* attribute;
};

const std::map<std::string_view, FunctionRow>& functions() {
  using enum Function;
  static const std::map<std::string_view, FunctionRow> rows{
      {"relu", {relu, nullptr}},
      {"relu6", {relu6, nullptr}},
      {"leaky_relu", {leaky_relu, "negative_slope"}},
      {"elu", {elu, "alpha"}},
      {"gelu", {gelu, nullptr}},
      {"silu", {silu, nullptr}},
      {"hardswish", {hardswish, nullptr}},
      {"softplus", {softplus, nullptr}},
      {"tanh", {Function::tanh, nullptr}},
      {"sigmoid", {sigmoid, nullptr}}};
  return rows;
}

Names attributes_of(const sdk::Node& node) {
  static const Names pooling{"kernel_size", "stride", "padding"};
  static const std::map<std::string_view, Names> ops{
      {"add", {}},
      {"avg_pool1d", pooling},
      {"batch_norm", {"eps", "momentum"}},
      {"concat", {"dim"}},
      {"conv1d",
       {"out_channels", "kernel_size", "stride", "padding", "extra_padding", "dilation", "groups",
        "bias", "weight_bits"}},
      {"dropout", {"p"}},
      {"fake_quantize", {"bits", "signed", "momentum"}},
      {"flatten", {}},
      {"global_avg_pool", {}},
      {"global_max_pool", {}},
      {"linear", {"out_features", "bias", "weight_bits"}},
      {"max_pool1d", pooling},
      {"pad", {"padding", "mode"}},
      {"reshape", {"shape"}},
      {"subtract", {}},
      {"transpose", {}},
      {"upsample", {"size", "mode"}}};
  if (const auto found = ops.find(node.op); found != ops.end()) return found->second;
  const auto found = functions().find(node.op);
  if (found == functions().end()) node.decline("this op is not supported");
  return found->second.attribute == nullptr ? Names() : Names{found->second.attribute};
}

void check_node(const sdk::Program& program, const sdk::Node& node) {
  node.accept_only(attributes_of(node));
  const sdk::Shape& in = program.input_of(node).shape;
  const sdk::Shape& out = program.output_of(node).shape;
  const bool resamples = node.op == "pad" || node.op == "upsample" || node.op == "avg_pool1d";
  if (resamples && in.size() > 2) node.decline("it resamples an image");
  // A pad's or an upsampling's edge may feed all the positions that it adds.
  const int64_t width = node.op == "avg_pool1d" ? node.integer("kernel_size")
                                                : (node.op == "pad" ? out.back() - in.back()
                                                                    : 2 * out.back() / in.back());
  if (std::max(sdk::element_count(in), sdk::element_count(out)) > kMostElements ||
      (node.op == "max_pool1d" && in.back() > kMostPositions) ||
      (resamples && width * std::max(in.back(), out.back()) > kMostTerms))
    node.decline("a sample of " + sdk::describe(in) + " to " + sdk::describe(out) +
                 " is too large");
}

}  // namespace

std::optional<Activation> activation_of(const sdk::Node& node) {
  const auto found = functions().find(node.op);
  if (found == functions().end()) return std::nullopt;
  const auto [function, attribute] = found->second;
  return Activation{function, attribute == nullptr ? 0 : static_cast<float>(node.real(attribute))};
}

Loss loss_of(const sdk::Program& program) {
  using enum Loss::Kind;
  static const std::map<std::string_view, std::pair<Loss::Kind, std::string_view>> rows{
      {"cross_entropy", {cross_entropy, "label_smoothing"}},
      {"mse", {mse, ""}},
      {"mae", {mae, ""}},
      {"huber", {huber, "delta"}},
      {"gaussian_nll", {gaussian_nll, "eps"}},
      {"quantile", {quantile, "quantiles"}}};
  const sdk::Node& node = program.loss;
  const auto found = rows.find(node.op);
  if (found == rows.end()) node.decline("this op is not supported");
  const auto [kind, attribute] = found->second;
  node.accept_only({attribute, "members", "penalty"});
  Loss loss{};
  loss.kind = kind;
  loss.members = node.integer_or("members", 1);
  loss.outputs = sdk::element_count(program.input_of(node).shape) / loss.members;
  loss.penalty = static_cast<float>(node.real_or("penalty", 0));
  if (kind == quantile) {
    loss.copies = std::ssize(node.reals(attribute));
  } else {
    loss.coefficient = static_cast<float>(node.real_or(attribute, 0));
  }
  return loss;
}

void check_supported(const sdk::Program& program) {
  if (program.inputs.size() != 1 || program.targets.size() != 1 || program.outputs.size() != 1 ||
      program.loss.inputs.at(0) != program.outputs[0])
    throw sdk::Error(TH_UNSUPPORTED, "a program of several inputs, targets or outputs");
  int64_t parameters = 0;
  for (const sdk::Node& node : program.nodes) {
    check_node(program, node);
    for (const int32_t variable : node.variables) {
      const sdk::Shape& shape = program.variables[variable].shape;
      // A grouped convolution is stored as a whole one.
      parameters +=
          sdk::element_count(shape) * (shape.size() > 1 ? node.integer_or("groups", 1) : 1);
    }
    if (parameters > kMostParameters)
      node.decline("it takes the model past " + std::to_string(kMostParameters) + " parameters");
  }
  loss_of(program);
  sdk::read_optimizer(program.optimizer);
}

}  // namespace trainhost::cuda::fused
