#include "fused/stages.hpp"

#include <trainhost/dropout.h>
#include <trainhost/sdk/quantization.hpp>

#include <algorithm>

#include "fused/maps.hpp"
#include "fused/support.hpp"
#include "fused/tiling.hpp"

namespace trainhost::cuda::fused {
namespace {

Place after(Place place, int32_t quads) {
  return {place.space, place.offset + quads};
}

Window window_of(const sdk::Node& node) {
  const auto number = [&](const char* name, int64_t absent) {
    return static_cast<int32_t>(node.integer_or(name, absent));
  };
  return {number("kernel_size", 1), number("stride", 1), number("padding", 0),
          number("dilation", 1), Divider::by(number("stride", 1))};
}

class StageBuilder {
 public:
  StageBuilder(const sdk::Program& program, int64_t samples, MemoryMap& memory, Plan& plan)
      : program_(program),
        samples_(samples),
        memory_(memory),
        plan_(plan),
        readers_(program.values.size()),
        operands_(program.values.size()) {
    for (const sdk::Node& node : program.nodes) {
      for (const int32_t value : node.inputs) ++readers_[value];
    }
    ++readers_[program.outputs[0]];
  }

  void build() {
    // A sample is stored as PyTorch has it, so it can be loaded in any shape.
    int32_t input = program_.inputs[0];
    for (; follows(input, node_) && reshapes(program_.nodes[node_]); ++node_)
      input = program_.nodes[node_].outputs[0];
    plan_.layout.input = define(input, false).matrix;
    for (; node_ < program_.nodes.size(); ++node_) add(program_.nodes[node_]);
    plan_.layout.output = operands_[program_.outputs[0]].matrix;
    if (readers_[program_.outputs[0]] > 1) program_.loss.decline("a layer reads its input too");
  }

 private:
  struct Operand {
    Matrix matrix{};
    bool needs_gradient = false;
    int unread = 1;  // its last reader's backward pass is the first
  };

  static bool reshapes(const sdk::Node& node) {
    return node.op == "flatten" || node.op == "reshape";
  }

  // Whether that node is the only reader of the value.
  bool follows(int32_t value, size_t node) const {
    return node < program_.nodes.size() && program_.nodes[node].inputs[0] == value &&
           readers_[value] == 1;
  }

  int64_t quads_of(const Matrix& matrix) const { return samples_ * matrix.length * matrix.quads; }

  Operand operand(int32_t channels, int32_t length, bool needs_gradient, int readers) {
    const int32_t quads = divide_up(channels, 4);
    Matrix matrix{{}, {}, channels, quads, length, Divider::by(quads), Divider::by(length)};
    matrix.values = matrix.gradients = memory_.local(quads_of(matrix));
    if (needs_gradient && readers > 1) matrix.gradients = memory_.local(quads_of(matrix));
    return {matrix, needs_gradient, readers};
  }

  Operand& define(int32_t value, bool needs_gradient) {
    const sdk::Shape& shape = program_.values[value].shape;
    return operands_[value] = operand(shape[0], sdk::element_count(shape) / shape[0],
                                      needs_gradient, readers_[value]);
  }

  Stage& add_stage(Stage::Kind kind, Operand& in, const Operand& out) {
    plan_.nodes.push_back(node_);
    Stage& stage = plan_.stages.emplace_back();
    stage.kind = kind;
    stage.propagates = in.needs_gradient;
    stage.adds_to_gradient = --in.unread > 0;
    stage.in = in.matrix;
    stage.out = out.matrix;
    return stage;
  }

  // For a node of one input, and no parameters.
  Stage& add_stage(Stage::Kind kind, const sdk::Node& node) {
    Operand& in = operands_[node.inputs[0]];
    return add_stage(kind, in, define(node.outputs[0], in.needs_gradient));
  }

  Place weights() const {
    const PackedNode& packed = plan_.packing.nodes[node_];
    const Layout& layout = plan_.layout;
    const bool is_staged = packed.parameter + packed.parameter_quads <= layout.staged_quads;
    return after(is_staged ? layout.staged : layout.parameters, packed.parameter);
  }

  Place buffers() const {
    const Layout& layout = plan_.layout;
    return after(layout.parameters, layout.parameter_quads + plan_.packing.nodes[node_].buffer);
  }

  void add(const sdk::Node& node) {
    if (node.op == "conv1d" || node.op == "linear") return add_weighted(node);
    if (node.op == "batch_norm") return add_norm(node);
    if (node.op == "max_pool1d" || node.op.starts_with("global")) return add_pool(node);
    if (node.op == "fake_quantize") return add_quantizer(node);
    if (const std::optional<Activation> activation = activation_of(node)) {
      add_stage(Stage::Kind::activation, node).activation = *activation;
    } else if (node.op == "dropout") {
      add_stage(Stage::Kind::dropout, node).dropout = {
          static_cast<uint32_t>(node_), th_dropout_threshold(node.real("p")),
          static_cast<float>(1 / (1 - node.real("p")))};
    } else {
      add_maps(node);
    }
  }

  // A linear layer works on the last dimension, which must first become the channels.
  void add_weighted(const sdk::Node& node) {
    Operand& in = operands_[node.inputs[0]];
    const sdk::Shape& shape = program_.input_of(node).shape;
    if (node.op == "conv1d" || shape.size() == 1)
      return add_product(node, in, define(node.outputs[0], true));
    const int32_t rows = sdk::element_count(shape) / shape.back();
    const int32_t features = node.integer("out_features");
    Operand turned = operand(shape.back(), rows, in.needs_gradient, 1);
    Operand product = operand(features, rows, true, 1);
    add_map(transposition(rows, shape.back()), in, turned, false);
    add_product(node, turned, product);
    add_map(transposition(features, rows), product, define(node.outputs[0], true), false);
  }

  void add_product(const sdk::Node& node, Operand& input, const Operand& output) {
    const Matrix& in = input.matrix;
    const Matrix& out = output.matrix;
    const Window window = window_of(node);
    const PackedNode& packed = plan_.packing.nodes[node_];
    Product product{
        .window = window,
        .weights = weights(),
        .parameter = packed.parameter,
        .has_bias = node.integer("bias") != 0,
        .forward = tiling_for(samples_ * out.length, out.quads, window.size, in.quads),
        .backward = tiling_for(samples_ * in.length, in.quads, window.size, out.quads),
        .log_weight_parts = log_parts_for(((int64_t{window.size} * in.quads) + 1) * out.quads,
                                          samples_ * out.length / 2),
        .highest_level = static_cast<float>(sdk::highest_weight_level(node)),
        .unrounded = weights(),
        .steps = buffers()};
    if (product.highest_level > 0 && product.weights.space == Space::model)
      product.weights = memory_.local(packed.parameter_quads);
    add_stage(Stage::Kind::product, input, output).product = product;
  }

  void add_norm(const sdk::Node& node) {
    Operand& input = operands_[node.inputs[0]];
    const Matrix& in = input.matrix;
    const int32_t blocks = plan_.layout.blocks;
    Norm norm{.activation = {},
              .weights = weights(),
              .parameter = plan_.packing.nodes[node_].parameter,
              .group = program_.variables[node.variables.at(2)].group,
              .eps = static_cast<float>(node.real("eps")),
              .momentum = static_cast<float>(node.real("momentum")),
              .running = buffers(),
              .moments = memory_.in_model(int64_t{blocks} * in.quads * kQuadsIn<Moments>),
              .scaling = memory_.in_shared(int64_t{in.quads} * kQuadsIn<Scaling>),
              .log_row_parts = static_cast<int16_t>(log_parts_for(in.quads, samples_ * in.length)),
              .log_block_parts = static_cast<int16_t>(log_parts_for(in.quads, blocks))};
    const std::optional<Activation> next = follows(node.outputs[0], node_ + 1)
                                               ? activation_of(program_.nodes[node_ + 1])
                                               : std::nullopt;
    if (next) norm.activation = *next;
    const sdk::Node& last = program_.nodes[next ? node_ + 1 : node_];
    add_stage(Stage::Kind::norm, input, define(last.outputs[0], true)).norm = norm;
    if (next) ++node_;
  }

  void add_pool(const sdk::Node& node) {
    using enum Stage::Kind;
    const Stage::Kind kind = node.op == "max_pool1d"
                                 ? max_pool
                                 : (node.op == "global_max_pool" ? global_max : global_average);
    Stage& stage = add_stage(kind, node);
    const int64_t outputs = quads_of(stage.out);
    const int64_t saved =
        kind == max_pool ? (outputs + 1) / 2 : (kind == global_max ? 2 * outputs : 0);
    stage.pool = {window_of(node), memory_.local(saved), log_parts_for(outputs, stage.in.length)};
  }

  void add_quantizer(const sdk::Node& node) {
    const auto [low, high] = sdk::activation_levels(node);
    add_stage(Stage::Kind::quantizer, node).quantizer = {
        buffers(), memory_.in_model(plan_.layout.blocks * kWarps / 4), static_cast<float>(low),
        static_cast<float>(high), static_cast<float>(node.real("momentum"))};
  }

  void add_maps(const sdk::Node& node) {
    const Operand& first = operands_[node.inputs[0]];
    const int32_t output = node.outputs[0];
    if (reshapes(node) && first.matrix.channels == program_.values[output].shape[0] &&
        readers_[node.inputs[0]] == 1 && readers_[output] == 1) {
      operands_[output] = first;
      return;
    }
    const Operand& out = define(output, std::ranges::any_of(node.inputs, [&](int32_t value) {
                                  return operands_[value].needs_gradient;
                                }));
    for (size_t i = 0; i < node.inputs.size(); ++i)
      add_map(map_of(program_, node, i), operands_[node.inputs[i]], out, i > 0);
  }

  void add_map(const LinearMap& map, Operand& in, const Operand& out, bool adds_to_output) {
    const auto table = [&](const Matrix& from, const Matrix& to, bool is_transposed) {
      const Terms terms = table_of(map, from, to, is_transposed);
      return TermTable{memory_.constant(terms.terms), terms.width};
    };
    add_stage(Stage::Kind::map, in, out).map = {
        table(in.matrix, out.matrix, false),
        in.needs_gradient ? table(out.matrix, in.matrix, true) : TermTable{}, map.is_by_position,
        adds_to_output};
  }

  const sdk::Program& program_;
  int64_t samples_;
  MemoryMap& memory_;
  Plan& plan_;
  std::vector<int> readers_;  // of each value
  std::vector<Operand> operands_;
  size_t node_ = 0;
};

}  // namespace

void add_stages(const sdk::Program& program, int64_t samples, MemoryMap& memory, Plan& plan) {
  StageBuilder(program, samples, memory, plan).build();
}

}  // namespace trainhost::cuda::fused
