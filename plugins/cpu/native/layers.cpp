#include "native/layers.hpp"

#include <trainhost/sdk/error.hpp>

#include <algorithm>

#include "native/schedule.hpp"

namespace trainhost::cpu {
namespace {

constexpr Index kSmallElements = 1024;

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

  struct Gradient {
    Buffer<float> buffer;
    Index elements = 0;
    size_t last_reader = 0;
  };

  // A gradient is needed from its last reader's backward pass to its own layer's. A small one
  // does not share with one of another size, which would cost the threads a wait.
  Gradient take_gradient(Index elements) {
    auto spare = std::ranges::find(spare_gradients_, elements, &Gradient::elements);
    if (spare == spare_gradients_.end() && elements > kSmallElements && !plan_.is_blockwise) {
      spare = std::ranges::max_element(spare_gradients_, {}, &Gradient::elements);
      if (spare != spare_gradients_.end())
        layers[spare->last_reader].overwrites_other_blocks = true;
    }
    if (spare == spare_gradients_.end())
      return {plan_.arena.reserve<float>(Use::activations, 0), elements};
    const Gradient taken{spare->buffer, elements};
    spare_gradients_.erase(spare);
    return taken;
  }

  // Values are spent once their layer's backward pass is over. So the last large ones can lie where
  // an earlier layer's gradient will, which keeps more of a step in the cache.
  Buffer<float> values_for(Index index) {
    const auto size_of = [](const Scheduled& stage) { return sdk::element_count(stage.shape); };
    const auto spare =
        std::ranges::find(spare_gradients_, size_of(stages_[index]), &Gradient::elements);
    if (spare == spare_gradients_.end() || spare->elements <= kSmallElements ||
        std::ranges::any_of(std::span(stages_).subspan(index + 1), [&](const Scheduled& later) {
          return size_of(later) > kSmallElements;
        }))
      return plan_.arena.reserve<float>(Use::activations, 0);
    return take_gradient(spare->elements).buffer;
  }

  // A convolution reads its max pool's gradient, which must therefore last until then.
  Gradient gradient_for(Index index) {
    const Scheduled& stage = stages_[index];
    if (!learns_[index] || stage.make == make_publication) return {};
    if (stage.make == make_pooled_maximum)
      return std::exchange(gradients_[stage.inputs[0].stage], {});
    if (!stage.is_pooled) return take_gradient(sdk::element_count(stage.shape));
    const Scheduled& pool = *std::ranges::find_if(stages_, [&](const Scheduled& each) {
      return !each.inputs.empty() && each.inputs[0].stage == index;
    });
    return pool.make == make_pooled_maximum ? take_gradient(sdk::element_count(pool.shape))
                                            : Gradient();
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
    const Gradient& gradient = gradients_[source.stage];
    if (operand.learns && !operand.accumulates && gradient.buffer.is_reserved())
      spare_gradients_.push_back({gradient.buffer, gradient.elements, layers.size()});
    return operand;
  }

  void add_layer(const Scheduled& stage) {
    const Index index = std::ssize(layers);
    gradients_.push_back(gradient_for(index));
    const Buffer<float> values = values_for(index);
    std::vector<Operand> operands(stage.inputs.size());
    for (size_t i = operands.size(); i-- > 0;) operands[i] = operand_of(stage.inputs[i]);
    Layer& layer = layers.emplace_back(
        Activation(plan_, {stage.channels, sdk::element_count(stage.shape) / stage.channels},
                   stage.is_shared ? 1 : plan_.max_blocks, index, learns_[index], values,
                   stage.is_pooled ? Buffer<float>() : gradients_.back().buffer),
        nullptr, stage.node_index, stage.is_shared);
    std::vector<Placement> weights;
    weights.reserve(stage.weights.size());
    for (const Source& weight : stage.weights)
      weights.push_back(weight.scalars.value_or(Placement()));
    layer.stage = stage.make(plan_, {program_, stage.node, stage.node_index, operands, weights,
                                     stage.formula, stage.shape, layer.out});
    if (stage.is_pooled) layer.out.leave_to_pool();
    if (stage.make == make_pooled_maximum) layer.out.borrow_tail(*operands[0].activation);
    for (const size_t node : std::span(stage.tail).subspan(stage.borrowed))
      layer.out.extend_tail(plan_, program_, node);
    if (layer.stage->rectifies()) layer.out.note_rectified();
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
  std::vector<Gradient> gradients_;
  std::vector<Gradient> spare_gradients_;
};

}  // namespace

std::deque<Layer> plan_layers(Plan& plan, const sdk::Program& program) {
  if (program.inputs.empty() || program.outputs.size() != 1 || program.targets.size() != 1)
    throw sdk::Error(TH_UNSUPPORTED, "a model with several outputs or targets is not supported");
  return std::move(LayerBuilder(plan, program).layers);
}

}  // namespace trainhost::cpu
