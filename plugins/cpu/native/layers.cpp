#include "native/layers.hpp"

#include <trainhost/sdk/error.hpp>

#include <algorithm>

#include "native/schedule.hpp"

namespace trainhost::cpu {
namespace {

template <class Body>
void for_sources(const Scheduled& stage, const Body& body) {
  for (const Source& source : stage.inputs) body(source);
  for (const Source& source : stage.weights) body(source);
}

// The variables that a stage and its tail name.
std::vector<int32_t> variables_of(const sdk::Program& program, const Scheduled& stage) {
  std::vector<int32_t> variables = stage.node.variables;
  for (const size_t node : stage.tail)
    std::ranges::copy(program.nodes[node].variables, std::back_inserter(variables));
  return variables;
}

// For each stage, whether a gradient passes through it on its way from the loss to a parameter.
std::vector<bool> learning_stages(const sdk::Program& program,
                                  const std::vector<Scheduled>& stages) {
  std::vector<bool> learns;
  for (const Scheduled& stage : stages) {
    bool own = std::ranges::any_of(variables_of(program, stage), [&](int32_t variable) {
      return program.variables[variable].is_parameter;
    });
    for_sources(stage, [&](const Source& source) {
      if (source.gets_gradient && (source.stage < 0 ? source.is_parameter : learns[source.stage]))
        own = true;
    });
    learns.push_back(own);
  }
  std::vector<bool> is_reached(stages.size());
  is_reached.back() = true;
  for (size_t i = stages.size(); i-- > 0;) {
    learns[i] = learns[i] && is_reached[i];
    for_sources(stages[i], [&](const Source& source) {
      if (learns[i] && source.gets_gradient && source.stage >= 0) is_reached[source.stage] = true;
    });
  }
  return learns;
}

class LayerBuilder {
 public:
  LayerBuilder(Plan& plan, const sdk::Program& program)
      : plan_(plan),
        program_(program),
        stages_(schedule(plan, program)),
        learns_(learning_stages(program, stages_)),
        writers_to_come_(stages_.size()) {
    for (size_t i = 0; i < stages_.size(); ++i) {
      for (const Source& source : stages_[i].inputs) {
        if (!source.scalars && passes_back(i, source)) ++writers_to_come_[source.stage];
      }
    }
    for (const Scheduled& stage : stages_) add_layer(stage);
  }

  std::deque<Layer> layers;

 private:
  bool passes_back(size_t reader, const Source& source) const {
    return learns_[reader] && source.gets_gradient &&
           (source.stage < 0 ? source.is_parameter : learns_[source.stage]);
  }

  // A gradient is needed from its last reader's backward pass to its own layer's.
  Buffer<float> take_gradient() {
    if (spare_gradients_.empty()) return plan_.arena.reserve<float>(Use::activations, 0);
    const Buffer<float> gradient = spare_gradients_.back();
    spare_gradients_.pop_back();
    return gradient;
  }

  Operand operand_of(const Source& source) {
    Operand operand{source.shape, passes_back(layers.size(), source)};
    if (source.scalars) {
      operand.variables = &plan_.variables;
      operand.placement = *source.scalars;
      return operand;
    }
    const Activation& stored = layers[source.stage].out;
    operand.activation = std::make_shared<Activation>(
        stored.with_channels(source.channels > 0 ? source.channels : stored.channels()));
    operand.accumulates = operand.learns && --writers_to_come_[source.stage] > 0;
    if (operand.learns && !operand.accumulates && !plan_.is_blockwise)
      spare_gradients_.push_back(gradients_[source.stage]);
    return operand;
  }

  void add_layer(const Scheduled& stage) {
    const Index index = std::ssize(layers);
    const bool has_gradient = learns_[index] && stage.make != make_publication;
    gradients_.push_back(has_gradient ? take_gradient() : Buffer<float>());
    std::vector<Operand> operands(stage.inputs.size());
    for (size_t i = operands.size(); i-- > 0;) operands[i] = operand_of(stage.inputs[i]);
    Layer& layer = layers.emplace_back(
        Activation(plan_, {stage.channels, sdk::element_count(stage.shape) / stage.channels},
                   stage.is_shared ? 1 : plan_.max_blocks, index, learns_[index],
                   gradients_.back()),
        nullptr, stage.node_index, stage.is_shared);
    std::vector<Placement> weights;
    weights.reserve(stage.weights.size());
    for (const Source& weight : stage.weights)
      weights.push_back(weight.scalars.value_or(Placement()));
    layer.stage = stage.make(plan_, {program_, stage.node, stage.node_index, operands, weights,
                                     stage.formula, stage.shape, layer.out});
    for (const size_t node : stage.tail) layer.out.extend_tail(plan_, program_, node);
    if (!layer.stage->reads_output()) layer.out.release_raw();
    for (const int32_t variable : variables_of(program_, stage))
      layer.groups.push_back(program_.variables[variable].group);
    for_sources(stage, [&](const Source& source) {
      if (source.scalars && source.is_parameter) layer.groups.push_back(source.scalars->group);
    });
  }

  Plan& plan_;
  const sdk::Program& program_;
  // By stage:
  std::vector<Scheduled> stages_;
  std::vector<bool> learns_;
  std::vector<Index> writers_to_come_;  // of its gradient
  std::vector<Buffer<float>> gradients_;
  std::vector<Buffer<float>> spare_gradients_;
};

}  // namespace

std::deque<Layer> plan_layers(Plan& plan, const sdk::Program& program) {
  if (program.inputs.empty() || program.outputs.size() != 1 || program.targets.size() != 1)
    throw sdk::Error(TH_UNSUPPORTED, "a model with several outputs or targets is not supported");
  return std::move(LayerBuilder(plan, program).layers);
}

}  // namespace trainhost::cpu
