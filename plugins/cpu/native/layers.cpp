#include "native/layers.hpp"

#include <trainhost/sdk/error.hpp>

#include <algorithm>
#include <map>

namespace trainhost::cpu {
namespace {

struct Op {
  StageMaker* make;
  std::vector<std::string_view> attributes{};
  bool takes_any_shape = false;  // else a flattened or reshaped input is copied first
};

const Op& find_op(const sdk::Node& node) {
  static const Op convolving{make_convolution,
                             {"out_channels", "kernel_size", "stride", "padding", "extra_padding",
                              "dilation", "groups", "bias", "weight_bits"}};
  static const Op pooling{make_pooling, {"kernel_size", "stride", "padding"}};
  static const Op function{make_function, {}, true};
  static const std::map<std::string_view, Op> ops{
      {"add", {make_sum}},
      {"attention", {make_attention, {"num_heads"}}},
      {"avg_pool1d", pooling},
      {"avg_pool2d", pooling},
      {"concat", {make_concat, {"dim"}}},
      {"conv1d", convolving},
      {"conv2d", convolving},
      {"elu", {make_function, {"alpha"}, true}},
      {"gelu", function},
      {"global_avg_pool", {make_pooling}},
      {"global_max_pool", {make_pooling}},
      {"hardswish", function},
      {"layer_norm", {make_layer_norm, {"eps"}}},
      {"leaky_relu", {make_function, {"negative_slope"}, true}},
      {"linear", {make_linear, {"out_features", "bias", "weight_bits"}}},
      {"lstm", {make_lstm, {"hidden_size", "num_layers", "bidirectional", "return_sequences"}}},
      {"max_pool1d", pooling},
      {"max_pool2d", pooling},
      {"pad", {make_resampling, {"padding", "mode"}}},
      {"position_embedding", {make_position_embedding}},
      {"relu6", function},
      {"sigmoid", function},
      {"silu", function},
      {"softplus", function},
      {"subtract", {make_sum}},
      {"tanh", function},
      {"transpose", {make_transpose}},
      {"upsample", {make_resampling, {"size", "mode"}}}};
  const auto found = ops.find(node.op);
  if (found == ops.end()) node.decline("this op is not supported");
  return found->second;
}

bool is_tail(const sdk::Node& node) {
  return node.op == "batch_norm" || node.op == "relu" || node.op == "fake_quantize" ||
         node.op == "dropout";
}

class Planner {
 public:
  Planner(Plan& plan, const sdk::Program& program)
      : plan_(plan), program_(program), uses_(program.values.size()), homes_(uses_.size(), -1) {
    ++uses_.at(program.outputs[0]);
    for (const sdk::Node& node : program.nodes) {
      for (const int32_t value : node.inputs) ++uses_.at(value);
    }
    const int32_t input = program.inputs[0];
    bind_value(input, add_layer(make_input, program.loss, program.values[input].shape, {}));
    for (; index_ < program.nodes.size(); ++index_) add_node(program.nodes[index_]);
    if (homes_[program.outputs[0]] + 1 != std::ssize(layers))
      program.loss.decline("only a loss on the last layer's output is supported");
  }

  std::deque<Layer> layers;

 private:
  // Of a layer's activation, while planning.
  struct Usage {
    Buffer<float> gradient;
    Index readers_to_come = 0;
    bool was_read = false;
  };

  void bind_value(int32_t value, Index layer) {
    homes_[value] = layer;
    usages_[layer].readers_to_come += uses_[value];
  }

  void add_node(const sdk::Node& node) {
    if (node.inputs.empty() || node.outputs.size() != 1 || uses_[node.outputs[0]] == 0 ||
        std::ranges::any_of(node.inputs, [&](int32_t value) { return homes_[value] < 0; }))
      node.decline("only a layer from earlier outputs to one that is used is supported");
    const sdk::Shape& shape = program_.output_of(node).shape;
    Index layer = homes_[node.inputs[0]];
    if (node.op == "flatten" || node.op == "reshape") {
      node.accept_only({"shape"});  // the elements are in that order already
      --usages_[layer].readers_to_come;
    } else if (is_tail(node)) {
      Usage& usage = usages_[layer];
      if (usage.readers_to_come == 1 && !usage.was_read &&
          layers[layer].out.absorb(plan_, program_, index_)) {
        usage.readers_to_come = 0;
      } else {
        layer = add_layer(make_copy, node, shape, {layer});
        layers[layer].out.absorb(plan_, program_, index_);
      }
    } else {
      layer = add_stage(node, shape);
    }
    for (const int32_t variable : node.variables)
      layers[layer].groups.push_back(program_.variables[variable].group);
    bind_value(node.outputs[0], layer);
  }

  Index add_stage(const sdk::Node& node, const sdk::Shape& shape) {
    const Op& op = find_op(node);
    node.accept_only(op.attributes);
    std::vector<Index> sources;
    for (const int32_t value : node.inputs) {
      const sdk::Shape& wanted = program_.values[value].shape;
      Index& source = sources.emplace_back(homes_[value]);
      if (layers[source].out.channels() == wanted.at(0) || op.takes_any_shape ||
          (node.op == "linear" && wanted.size() == 1))
        continue;
      source = add_layer(make_copy, node, wanted, {source});
      usages_[source].readers_to_come = 1;
    }
    return add_layer(op.make, node, shape, sources, !node.variables.empty());
  }

  // A gradient is needed from its last reader's backward pass to its own layer's.
  Index add_layer(StageMaker* make, const sdk::Node& node, const sdk::Shape& shape,
                  const std::vector<Index>& sources, bool learns = false) {
    if (spare_gradients_.empty())
      spare_gradients_.push_back(plan_.arena.reserve<float>(Use::activations, 0));
    const Buffer<float> gradient = usages_.emplace_back(spare_gradients_.back()).gradient;
    spare_gradients_.pop_back();
    std::vector<Operand> operands(sources.size());
    for (Index i = std::ssize(sources) - 1; i >= 0; --i) {
      Usage& usage = usages_[sources[i]];
      usage.was_read = true;
      operands[i] = {&layers[sources[i]].out, --usage.readers_to_come > 0};
      if (usage.readers_to_come == 0 && !plan_.is_blockwise)
        spare_gradients_.push_back(usage.gradient);
      learns = learns || operands[i]->learns();
    }
    const Index index = std::ssize(layers);
    Layer& layer =
        layers.emplace_back(Activation(plan_, shape, index, learns, gradient), nullptr, index_);
    layer.stage = make(plan_, {program_, node, operands, layer.out});
    return index;
  }

  Plan& plan_;
  const sdk::Program& program_;
  uint32_t index_ = 0;        // of the node
  std::vector<Index> uses_;   // by value
  std::vector<Index> homes_;  // by value, the layer that holds it
  std::vector<Usage> usages_;
  std::vector<Buffer<float>> spare_gradients_;
};

}  // namespace

std::deque<Layer> plan_layers(Plan& plan, const sdk::Program& program) {
  if (program.inputs.size() != 1 || program.outputs.size() != 1 || program.targets.size() != 1)
    throw sdk::Error(TH_UNSUPPORTED, "a model with several inputs or outputs is not supported");
  return std::move(Planner(plan, program).layers);
}

}  // namespace trainhost::cpu
