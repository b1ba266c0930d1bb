#include "model/rewriting.hpp"

#include <trainhost/sdk/primitives.hpp>

#include <algorithm>
#include <numeric>
#include <ranges>

#include "base/failure.hpp"

namespace trainhost {
namespace {

bool has_steps(const sdk::Node& node) {
  const Composite* composite = find_composite(node.op);
  return composite != nullptr && std::ranges::all_of(node.attributes, [&](const auto& attribute) {
           return attribute.first == "stream" ||
                  std::ranges::count(composite->arguments, attribute.first, &Argument::name) > 0;
         });
}

}  // namespace

Rewritten unchanged(const sdk::Program& program) {
  Rewritten same{program, std::vector<size_t>(program.nodes.size())};
  std::iota(same.origins.begin(), same.origins.end(), 0);
  return same;
}

Rewritten rewrite(const sdk::Program& program, const Rewrite& replace) {
  Rewritten result{program, {}};
  sdk::Program& copy = result.program;
  copy.nodes.clear();
  // The old values stay in their places, and pruning drops them.
  Tracer tracer(copy);
  std::vector<Traced> values;
  values.reserve(program.values.size());
  for (int32_t i = 0; i < std::ssize(program.values); ++i) values.push_back(tracer.value(i));
  std::vector<size_t> origins;
  for (size_t i = 0; i < program.nodes.size(); ++i) {
    sdk::Node node = program.nodes[i];
    const sdk::Shape& shape = program.output_of(node).shape;
    const int32_t output = node.outputs[0];
    std::vector<Traced> inputs;
    inputs.reserve(node.inputs.size());
    for (const int32_t input : node.inputs) inputs.push_back(values[input]);
    tracer.name_nodes(node.name);
    std::optional<Traced> made = replace(tracer, i, inputs);
    if (!made) {
      for (size_t k = 0; k < inputs.size(); ++k) node.inputs[k] = tracer.store(inputs[k]);
      made = tracer.add(std::move(node), shape);
    }
    values[output] = Tracer::reshape(*made, shape);
    origins.resize(copy.nodes.size(), i);
  }
  for (std::vector<int32_t>* ends : {&copy.outputs, &copy.loss.inputs}) {
    for (int32_t& value : *ends) {
      // A label has no dimension, and storing it would give it one.
      if (std::ranges::count(program.targets, value) == 0) value = tracer.store(values[value]);
    }
  }
  origins.resize(copy.nodes.size(), program.nodes.size() - 1);
  for (const size_t kept : prune(copy)) result.origins.push_back(origins[kept]);
  return result;
}

std::vector<size_t> prune(sdk::Program& program) {
  std::vector<bool> is_needed(program.values.size());
  const std::vector ports{&program.inputs, &program.targets, &program.outputs,
                          &program.loss.inputs};
  for (const std::vector<int32_t>* values : ports) {
    for (const int32_t value : *values) is_needed[value] = true;
  }
  for (const sdk::Node& node : std::views::reverse(program.nodes)) {
    if (!is_needed[node.outputs[0]]) continue;
    for (const int32_t value : node.inputs) is_needed[value] = true;
  }
  std::vector<int32_t> places(is_needed.size());
  std::vector<sdk::Value> values;
  for (size_t i = 0; i < is_needed.size(); ++i) {
    places[i] = static_cast<int32_t>(values.size());
    if (is_needed[i]) values.push_back(std::move(program.values[i]));
  }
  const auto renumber = [&](std::vector<int32_t>& list) {
    for (int32_t& value : list) value = places[value];
  };
  std::vector<size_t> kept;
  std::vector<sdk::Node> nodes;
  for (size_t i = 0; i < program.nodes.size(); ++i) {
    if (!is_needed[program.nodes[i].outputs[0]]) continue;
    kept.push_back(i);
    nodes.push_back(std::move(program.nodes[i]));
    renumber(nodes.back().inputs);
    renumber(nodes.back().outputs);
  }
  for (std::vector<int32_t>* list : ports) renumber(*list);
  program.values = std::move(values);
  program.nodes = std::move(nodes);
  return kept;
}

std::optional<Rewritten> lowered(const sdk::Program& program, const Support& supports) {
  std::optional<Rewritten> result;
  while (true) {
    const sdk::Program& current = result ? result->program : program;
    std::vector<bool> stays = supports(current);
    for (size_t i = 0; i < stays.size(); ++i) stays[i] = stays[i] || !has_steps(current.nodes[i]);
    if (std::ranges::count(stays, false) == 0) break;
    sdk::Program keyed = current;
    for (size_t i = 0; i < stays.size(); ++i) {
      if (sdk::draws(keyed.nodes[i]))
        keyed.nodes[i].attributes["stream"] = sdk::Shape{sdk::dropout_stream(current, i)};
    }
    Rewritten next =
        rewrite(keyed, [&](Tracer& tracer, size_t i, const std::vector<Traced>& inputs) {
          const sdk::Node& node = keyed.nodes[i];
          try {
            return stays[i] ? std::nullopt : std::optional(tracer.decompose(node, inputs));
          } catch (const TraceError& error) {
            reject("layer {} ({}) cannot be decomposed: {}", node.name, node.op, error.what());
          }
        });
    for (size_t& origin : next.origins) origin = result ? result->origins[origin] : origin;
    result = std::move(next);
  }
  // The host's batches name the output.
  for (size_t i = 0; result && i < program.outputs.size(); ++i)
    result->program.values[result->program.outputs[i]].name =
        program.values[program.outputs[i]].name;
  return result;
}

Rewritten lowered_unless(const sdk::Program& program,
                         const std::function<bool(const sdk::Node& node)>& stays) {
  std::optional<Rewritten> result = lowered(program, [&](const sdk::Program& current) {
    std::vector<bool> each;
    each.reserve(current.nodes.size());
    for (const sdk::Node& node : current.nodes) each.push_back(stays(node));
    return each;
  });
  return result ? std::move(*result) : unchanged(program);
}

}  // namespace trainhost
