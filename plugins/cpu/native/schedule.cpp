#include "native/schedule.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "native/fusion.hpp"

namespace trainhost::cpu {
namespace {

class Scheduler {
 public:
  Scheduler(Plan& plan, const sdk::Program& program)
      : plan_(plan), program_(program), fusion_(program), homes_(program.values.size()) {
    for (int64_t i = 0; i < std::ssize(program.inputs); ++i) {
      const sdk::Value& input = program.values[program.inputs[i]];
      const sdk::Node node{input.name, "input", {}, {}, {}, {{"index", sdk::Shape{i}}}};
      if (input.dtype.code != kDLFloat) node.decline("only inputs of floats are supported");
      homes_[program.inputs[i]] = add({make_input, 0, node, input.shape, false});
    }
    for (; index_ < program.nodes.size(); ++index_) {
      if (std::cmp_equal(fusion_.hosts[index_], index_)) add_node(program.nodes[index_]);
    }
    index_ -= index_ > 0 ? 1 : 0;
    const Source output = source_of(program.outputs[0], false);
    if (output.scalars || output.stage + 1 != std::ssize(stages)) copy(output, false);
  }

  std::vector<Scheduled> stages;

 private:
  using Kind = NativeOp::Kind;

  Source add(Scheduled stage) {
    stages.push_back(std::move(stage));
    return {stages.back().shape, std::ssize(stages) - 1};
  }

  Source copy(const Source& source, bool is_shared) {
    return add({make_copy, index_, {}, source.shape, is_shared, {source}});
  }

  Source variable(int32_t index) const {
    const sdk::Variable& found = program_.variables.at(index);
    return {found.shape, -1, plan_.variables.placement(index), found.is_parameter};
  }

  // A stage of samples reads a shared value as scalars.
  Source source_of(int32_t value, bool for_shared) {
    Source& home = homes_[fusion_.origins[value]];
    if (home.stage < 0 && !home.scalars)
      home.scalars = plan_.variables.add_constant(program_.nodes.at(fusion_.producers[value]));
    Source source = home;
    source.shape = program_.values[value].shape;
    if (for_shared || source.scalars || !stages[source.stage].is_shared) return source;
    return as_weight(value, sdk::element_count(source.shape), false);
  }

  // A shared value, as a weight with this many outputs.
  Source as_weight(int32_t value, Index outputs, bool outputs_last) {
    Source source = source_of(value, true);
    const Index fan_in = sdk::element_count(source.shape) / outputs;
    if (source.scalars && source.scalars->outputs == outputs &&
        (source.scalars->outputs_last == outputs_last || fan_in == 1 || outputs == 1))
      return source;
    Source& known = published_[{fusion_.origins[value], outputs, outputs_last}];
    if (!known.scalars) {
      const Source place{{}, -1, plan_.variables.derive(outputs, fan_in, outputs_last)};
      known = add({make_publication, index_, {}, {1}, true, {source}, {place}});
      known.scalars = place.scalars;
    }
    known.shape = source.shape;
    return known;
  }

  // An activation with these channels, or with 0 any.
  Source as_activation(Source source, Index channels, bool is_shared) {
    if (source.scalars || (channels > 0 && channels != stages[source.stage].channels &&
                           has_in_tail(stages[source.stage], "batch_norm")))
      source = copy(source, is_shared);
    source.channels = channels;
    return source;
  }

  bool has_in_tail(const Scheduled& stage, std::string_view op) const {
    return std::ranges::any_of(stage.tail, [&](size_t i) { return program_.nodes[i].op == op; });
  }

  void add_node(const sdk::Node& node) {
    const NativeOp& op = *fusion_.ops[index_];
    Source& home = homes_[node.outputs[0]];
    if (node.op == "variable") home = variable(node.variables.at(0));
    if (op.kind == Kind::leaf || op.kind == Kind::reshape) return;
    Scheduled stage{op.make, index_, node, program_.output_of(node).shape,
                    fusion_.is_shared[node.outputs[0]]};
    if (op.kind == Kind::tail) {
      home = add_to_tail(node, stage.is_shared);
    } else if (op.kind == Kind::elementwise) {
      Terms terms;
      add_term(stage, node, op, terms);
      const std::vector<bool> reached = stage.formula.reached();
      for (size_t i = 0; i < reached.size(); ++i) {
        const Formula::Term& term = stage.formula.terms[i];
        if (term.kind == Formula::Term::Kind::input)
          stage.inputs[term.input].gets_gradient = reached[i];
      }
      home = add(std::move(stage));
    } else if (const std::optional<Source> weight = transposed_weight(node)) {
      home = *weight;
    } else {
      wire(stage, op.kind == Kind::regions);
      if (stage.make == make_pooling) join_convolution(stage);
      home = add(std::move(stage));
    }
  }

  void join_convolution(Scheduled& pool) {
    const sdk::Node& node = pool.node;
    Scheduled& source = stages[pool.inputs[0].stage];
    const bool is_maximum =
        node.op.starts_with("max_pool") &&
        sdk::element_count(node.integers("kernel_size")) < kernels::Contest::kNoTap;
    if ((!is_maximum && node.op != "global_avg_pool") || source.make != make_convolution ||
        pool.is_shared || fusion_.readers[fusion_.origins[node.inputs[0]]] > 1 ||
        source.shape != pool.inputs[0].shape || source.channels != source.shape[0] ||
        has_in_tail(source, "dropout"))
      return;
    source.is_pooled = true;
    pool.make = is_maximum ? make_pooled_maximum : make_pooled_mean;
    if (!is_maximum) return;
    pool.tail = source.tail;
    pool.borrowed = pool.tail.size();
  }

  // A weight's layout serves its transpose too.
  std::optional<Source> transposed_weight(const sdk::Node& node) const {
    const sdk::Shape& shape = program_.input_of(node).shape;
    Source source = homes_[fusion_.origins[node.inputs[0]]];
    if (node.op != "permute" || shape.size() != 2 || node.integers("order")[0] != 1)
      return std::nullopt;
    Placement scalars = source.scalars.value_or(Placement());
    if (!source.scalars || scalars.outputs != shape[scalars.outputs_last ? 1 : 0])
      return std::nullopt;
    scalars.outputs_last = !scalars.outputs_last;
    source.scalars = scalars;
    return source;
  }

  void wire(Scheduled& stage, bool needs_regions) {
    std::vector<int32_t> inputs = stage.node.inputs;
    const auto shape_of = [&](size_t i) { return program_.values.at(inputs.at(i)).shape; };
    if (stage.node.op == "convolution") {
      const sdk::Shape weight = shape_of(1);
      stage.node.attributes["kernel_size"] = sdk::Shape(weight.begin() + 2, weight.end());
      for (size_t i = 1; i < inputs.size(); ++i)
        stage.weights.push_back(as_weight(inputs[i], weight[0], false));
      inputs.resize(1);
    } else if (stage.node.op == "matmul" && fusion_.is_shared[inputs[1]] &&
               sdk::element_count(shape_of(1)) == shape_of(0).back() * stage.shape.back()) {
      stage.make = make_linear;
      stage.weights.push_back(as_weight(inputs[1], stage.shape.back(), true));
      inputs.resize(1);
    }
    if (stage.make == make_convolution) inputs[0] = take_paddings(stage.node, inputs[0]);
    for (const int32_t value : inputs) stage.inputs.push_back(source_of(value, stage.is_shared));
    if (stage.node.op == "gather") stage.inputs.at(1).gets_gradient = false;
    Source& first = stage.inputs[0];
    if (stage.make == make_kernel_bank) first.gets_gradient = false;
    // A quantizer takes its range as it is read, and a slice reads only a part.
    if (stage.make == make_slice && !first.scalars &&
        has_in_tail(stages[first.stage], "fake_quantize"))
      first = copy(first, stage.is_shared);
    const bool is_flat =
        stage.make == make_linear && sdk::element_count(stage.shape) == stage.shape.back();
    if (is_flat) stage.channels = stage.shape.back();
    if (!needs_regions && !is_flat) return;
    first = as_activation(first, is_flat ? 0 : first.shape[0], stage.is_shared);
    stage.takes_any_channels = false;
  }

  // Makes the zeros before a convolution its own, and returns what they pad.
  int32_t take_paddings(sdk::Node& convolution, int32_t value) const {
    auto& padding = std::get<sdk::Shape>(convolution.attributes.at("padding"));
    for (Index i = fusion_.producers[value]; i >= 0 && std::cmp_equal(fusion_.hosts[i], index_);
         i = fusion_.producers[value]) {
      const sdk::Node& pad = program_.nodes[i];
      if (pad.op == "pad") {
        padding.back() += pad.integers("padding")[0];
      } else {
        padding.at(pad.integer("dim") - 1) += pad.integer("before");
      }
      value = pad.inputs[0];
    }
    return value;
  }

  // A tail's order is batch norm, ReLU, fake quantization, dropout; a ReLU commutes with dropout.
  bool fits_tail(const Scheduled& stage, const sdk::Node& node) const {
    if (node.op == "batch_norm")
      return stage.tail.empty() && stage.make != make_pooled_maximum &&
             (stage.channels == program_.input_of(node).shape.at(0) ||
              (stage.takes_any_channels && stage.make != make_input));
    if (node.op != "dropout" && has_in_tail(stage, "fake_quantize")) return false;
    return node.op == "relu" || !has_in_tail(stage, "dropout");
  }

  Source add_to_tail(const sdk::Node& node, bool is_shared) {
    Source source = source_of(node.inputs[0], is_shared);
    if (source.scalars || fusion_.readers[fusion_.origins[node.inputs[0]]] > 1 ||
        !fits_tail(stages[source.stage], node))
      source = copy(source, is_shared);
    stages[source.stage].tail.push_back(index_);
    if (node.op == "batch_norm") stages[source.stage].channels = source.shape[0];
    return source;
  }

  // By a value and, where it is broadcast, its own shape and the one that it is broadcast to.
  using Terms = std::map<std::tuple<int32_t, sdk::Shape, sdk::Shape>, int>;

  int add_term(Scheduled& stage, const sdk::Node& node, const NativeOp& op, Terms& terms) {
    Formula::Term term{.function = op.function};
    if (!op.attributes.empty()) term.parameter = static_cast<float>(node.real(op.attributes[0]));
    for (size_t i = 0; i < node.inputs.size(); ++i)
      term.operands.at(i) = term_of(stage, node.inputs[i], program_.output_of(node).shape, terms);
    if (!node.variables.empty())
      term.operands[1] = add_input(stage, variable(node.variables[0]), {});
    stage.formula.terms.push_back(term);
    return static_cast<int>(stage.formula.terms.size()) - 1;
  }

  int term_of(Scheduled& stage, int32_t value, const sdk::Shape& whole, Terms& terms) {
    const sdk::Shape& shape = program_.values[value].shape;
    Terms::key_type key{fusion_.origins[value], shape, whole};
    if (sdk::element_count(shape) == sdk::element_count(whole)) key = {std::get<0>(key), {}, {}};
    if (terms.contains(key)) return terms.at(key);
    const Index producer = fusion_.producers[value];
    const sdk::Node* node = producer < 0 ? nullptr : &program_.nodes[producer];
    int term = 0;
    if (node != nullptr && std::cmp_equal(fusion_.hosts[producer], index_)) {
      term = add_term(stage, *node, *fusion_.ops[producer], terms);
    } else if (node != nullptr && node->op == "constant" && node->reals("values").size() == 1) {
      term = static_cast<int>(stage.formula.terms.size());
      stage.formula.terms.push_back({.kind = Formula::Term::Kind::number,
                                     .parameter = static_cast<float>(node->reals("values")[0])});
    } else {
      term = add_input(stage, source_of(value, stage.is_shared), std::get<2>(key));
    }
    return terms[key] = term;
  }

  static int add_input(Scheduled& stage, const Source& source, const sdk::Shape& broadcast_to) {
    stage.formula.terms.push_back({.kind = Formula::Term::Kind::input,
                                   .input = stage.inputs.size(),
                                   .broadcast_to = broadcast_to});
    stage.inputs.push_back(source);
    return static_cast<int>(stage.formula.terms.size()) - 1;
  }

  Plan& plan_;
  const sdk::Program& program_;
  Fusion fusion_;
  size_t index_ = 0;           // of the node
  std::vector<Source> homes_;  // by value
  std::map<std::tuple<int32_t, Index, bool>, Source> published_;
};

}  // namespace

std::vector<Scheduled> schedule(Plan& plan, const sdk::Program& program) {
  return std::move(Scheduler(plan, program).stages);
}

}  // namespace trainhost::cpu
