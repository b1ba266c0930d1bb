#include "model/layers.hpp"

#include <trainhost/sdk/primitives.hpp>

#include <algorithm>

#include "model/attributes.hpp"
#include "model/primitive_shapes.hpp"
#include "model/steps.hpp"
#include "model/tracer.hpp"

namespace trainhost {
namespace {

// Adds the composite's variables to the model and to the operands.
void add_variables(const Composite& composite, const Layer& layer, Tracer& tracer, Model& model,
                   std::vector<Traced>& operands) {
  sdk::Attributes attributes = layer.node.attributes;
  check_attributes(composite.arguments, 0, layer.input.size(), attributes);
  StepRunner sizes(tracer, composite, operands, attributes);
  operands.resize(composite.inputs.size());
  for (const Composite::Variable& variable : composite.variables) {
    Traced& operand = operands.emplace_back();
    if (variable.condition && !sizes.evaluate(*variable.condition).is_true()) continue;
    const std::string name = layer.node.name + "." + variable.name;
    std::vector<sdk::Variable>& variables = model.program.variables;
    if (std::ranges::count(variables, name, &sdk::Variable::name) > 0)
      layer.reject(name + " is also another layer's; rename one");
    variables.push_back({name, sizes.evaluate(variable.shape).integers(), !variable.is_fitted});
    model.initializers.push_back(
        {sizes.evaluate(variable.centre).real(), sizes.evaluate(variable.spread).real()});
    operand = tracer.variable(static_cast<int32_t>(variables.size() - 1));
  }
}

}  // namespace

std::vector<std::string> traced_layer_names() {
  std::vector<std::string> names{"exp",    "log",    "sqrt",    "sin",   "erf",
                                 "sum",    "amax",   "plus",    "minus", "multiply",
                                 "divide", "matmul", "permute", "slice"};
  for (const std::string& name : composite_names()) {
    if (find_composite(name)->is_layer) names.push_back(name);
  }
  return names;
}

bool takes_branches(const std::string& op) {
  if (const sdk::Primitive* primitive = sdk::find_primitive(op)) return primitive->inputs > 1;
  return find_composite(op)->inputs.size() > 1;
}

int32_t add_traced_layer(Layer& layer, const std::vector<int32_t>& inputs, Model& model) try {
  const std::string& op = layer.node.op;
  const Composite* composite = find_composite(op);
  std::vector<std::string> known{"op", "name"};
  if (takes_branches(op)) known.emplace_back("branches");
  read_arguments(layer, composite == nullptr ? primitive_arguments(op) : composite->arguments,
                 known);
  Tracer tracer(model.program);
  tracer.name_nodes(layer.node.name);
  std::vector<Traced> operands;
  operands.reserve(inputs.size());
  for (const int32_t input : inputs) operands.push_back(tracer.value(input));
  if (composite != nullptr) add_variables(*composite, layer, tracer, model, operands);
  return tracer.store(tracer.call(op, operands, layer.node.attributes));
} catch (const TraceError& error) {
  layer.reject(error.what());
}

int32_t add_by_steps(const Layer& layer, sdk::Program& program) try {
  Tracer tracer(program);
  tracer.name_nodes(layer.node.name);
  return tracer.store(tracer.decompose(layer.node, {tracer.value(layer.node.inputs[0])}));
} catch (const TraceError& error) {
  layer.reject(error.what());
}

}  // namespace trainhost
