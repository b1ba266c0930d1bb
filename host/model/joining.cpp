#include "model/joining.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/rewriting.hpp"

namespace trainhost {
namespace {

// Added to a probability, whose logarithm then stays finite.
constexpr double kLeastProbability = 1e-7;

// Returns the part's output.
int32_t append(const Model& part, const std::string& prefix, Model& whole) {
  sdk::Program& program = whole.program;
  const auto first_value = static_cast<int32_t>(program.values.size());
  const auto first_variable = static_cast<int32_t>(program.variables.size());
  for (const sdk::Value& value : part.program.values)
    program.values.push_back({prefix + value.name, value.shape, value.dtype});
  for (sdk::Variable variable : part.program.variables) {
    variable.name.insert(0, prefix);
    program.variables.push_back(std::move(variable));
  }
  std::ranges::copy(part.initializers, std::back_inserter(whole.initializers));
  for (sdk::Node node : part.program.nodes) {
    node.name.insert(0, prefix);
    for (int32_t& value : node.inputs)
      value = value == part.program.inputs[0] ? program.inputs[0] : value + first_value;
    for (int32_t& value : node.outputs) value += first_value;
    for (int32_t& variable : node.variables) variable += first_variable;
    program.nodes.push_back(std::move(node));
  }
  return part.program.outputs[0] + first_value;
}

}  // namespace

Model join_models(std::span<const WeightedModel> parts, const sdk::Shape& sample_shape,
                  int64_t answers, const ModelSettings& config) {
  Model whole{start_program(sample_shape, answers, config), {}, {}};
  std::vector<int32_t> ends;
  double total = 0;
  for (const WeightedModel& part : parts) {
    ends.push_back(append(part.model, fmt::format("members.{}.", ends.size()), whole));
    total += part.weight;
  }
  Tracer tracer(whole.program);
  tracer.name_nodes("members");
  const sdk::Shape shape = member_output_shape(sample_shape, answers, config);
  // A row for each member of each part.
  sdk::Shape rows = shape;
  rows.insert(rows.begin(), -1);
  std::vector<Traced> outputs;
  std::vector<double> shares;
  for (size_t i = 0; i < parts.size(); ++i) {
    const int64_t members =
        outputs.emplace_back(Tracer::reshape(tracer.value(ends[i]), rows)).shape[0];
    shares.insert(shares.end(), members, parts[i].weight / total / static_cast<double>(members));
  }
  const Traced all =
      outputs.size() == 1 ? outputs[0] : tracer.call("concat", outputs, {{"dim", sdk::Shape{0}}});
  sdk::Shape column(rows.size(), 1);
  column[0] = std::ssize(shares);
  const auto mean_of = [&](const Traced& each) {
    return tracer.call("sum", {tracer.call("multiply", {each, tracer.constant(shares, column)})},
                       {{"dims", sdk::Shape{0}}});
  };
  const auto log_mean_of = [&](const Traced& probabilities) {
    return tracer.call(
        "log",
        {tracer.call("plus", {mean_of(probabilities), tracer.constant({kLeastProbability}, {})})});
  };
  Traced output;
  if (config.task.is_multilabel()) {
    const Traced negated = tracer.call("multiply", {all, tracer.constant({-1}, {})});
    output = tracer.call("minus", {log_mean_of(tracer.call("sigmoid", {all})),
                                   log_mean_of(tracer.call("sigmoid", {negated}))});
  } else {
    output = config.task.predicts_labels()
                 ? log_mean_of(tracer.call("softmax", {all}, {{"dim", sdk::Shape{1}}}))
                 : mean_of(all);
  }
  sdk::Program& program = whole.program;
  program.outputs = {tracer.store(Tracer::reshape(output, shape))};
  program.loss.inputs = {program.outputs[0], program.targets[0]};
  prune(program);
  whole.groups = assign_groups(config, program);
  return whole;
}

}  // namespace trainhost
