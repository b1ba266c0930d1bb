#include "store/stored_graph.hpp"

#include <fmt/format.h>

#include <map>
#include <set>

#include "base/json.hpp"
#include "model/checking.hpp"

namespace trainhost {
namespace {

// Json searches an object's keys one by one, and a graph may have many thousands.
using SortedJson = nlohmann::json;

Json names_of(const std::vector<int32_t>& indices, const auto& entries) {
  Json names = Json::array();
  for (const int32_t index : indices) names.push_back(entries[index].name);
  return names;
}

sdk::Attribute attribute_from(const SortedJson& json) {
  if (json.is_string()) return json.get<std::string>();
  if (!json.empty() && json.at(0).is_number_float()) return json.get<std::vector<double>>();
  return json.get<std::vector<int64_t>>();
}

std::string describe_node(const SortedJson& graph, size_t index) {
  if (index >= graph.at("nodes").size()) return "absent";
  const SortedJson& node = graph.at("nodes").at(index);
  const SortedJson& shape = graph.at("shapes").at(node.at("outputs").at(0).get<std::string>());
  return fmt::format("{} {} ({} from {}, with {})", node.at("op").get<std::string>(),
                     node.at("name").get<std::string>(), json_text(shape),
                     json_text(node.at("inputs")), json_text(node.at("attributes")));
}

}  // namespace

std::string graph_json(const sdk::Program& program) {
  Json::object_t shapes;
  for (const int32_t input : program.inputs)
    shapes.emplace_back(program.values[input].name, program.values[input].shape);
  Json buffers = Json::array();
  for (const sdk::Variable& variable : program.variables) {
    if (!variable.is_parameter) buffers.push_back(variable.name);
  }
  Json nodes = Json::array();
  for (const sdk::Node& node : program.nodes) {
    Json attributes = Json::object();
    for (const auto& [name, value] : node.attributes)
      attributes[name] = std::visit([](const auto& held) { return Json(held); }, value);
    shapes.emplace_back(program.output_of(node).name, program.output_of(node).shape);
    nodes.push_back({{"name", node.name},
                     {"op", node.op},
                     {"inputs", names_of(node.inputs, program.values)},
                     {"outputs", names_of(node.outputs, program.values)},
                     {"variables", names_of(node.variables, program.variables)},
                     {"attributes", attributes}});
  }
  return json_text(Json{{"inputs", names_of(program.inputs, program.values)},
                        {"outputs", names_of(program.outputs, program.values)},
                        {"shapes", std::move(shapes)},
                        {"buffers", std::move(buffers)},
                        {"nodes", std::move(nodes)}});
}

Network read_graph(const std::string& text, const TensorFile& file, const ProgramStart& start) {
  const SortedJson graph = SortedJson::parse(text);
  const auto buffers = graph.at("buffers").get<std::set<std::string>>();
  const auto shape_of = [&](const std::string& name) {
    return graph.at("shapes").at(name).get<sdk::Shape>();
  };
  Network network;
  sdk::Program& program = network.program;
  std::map<std::string, int32_t> values;
  const auto add_value = [&](const std::string& name) {
    program.values.push_back({name, shape_of(name)});
    return values[name] = static_cast<int32_t>(program.values.size() - 1);
  };
  if (start) {
    program = start(shape_of("input"));
    values["input"] = program.inputs[0];
  } else {
    for (const SortedJson& name : graph.at("inputs")) program.inputs.push_back(add_value(name));
  }
  std::map<std::string, int32_t> variables;
  const auto variable_of = [&](const std::string& name) {
    const auto [place, is_new] =
        variables.try_emplace(name, static_cast<int32_t>(variables.size()));
    if (!is_new) return place->second;
    const TensorFile::Tensor& tensor = file.tensors.at(name);
    program.variables.push_back({name, tensor.shape, !buffers.contains(name)});
    std::optional<std::vector<float>> floats = tensor.floats();
    if (!floats) throw std::invalid_argument(name + " holds no real numbers");
    network.weights.push_back(std::move(*floats));
    return place->second;
  };
  for (const SortedJson& stored : graph.at("nodes")) {
    sdk::Node node{stored.at("name"), stored.at("op"), {}, {}, {}, {}};
    for (const SortedJson& name : stored.at("inputs")) node.inputs.push_back(values.at(name));
    for (const auto& [name, value] : stored.at("attributes").items())
      node.attributes[name] = attribute_from(value);
    for (const SortedJson& name : stored.at("variables"))
      node.variables.push_back(variable_of(name));
    node.outputs = {add_value(stored.at("outputs").at(0))};
    program.nodes.push_back(std::move(node));
  }
  program.outputs = {values.at(graph.at("outputs").at(0))};
  check_nodes(program);
  return network;
}

std::string describe_graph_change(const std::string& text, const sdk::Program& program) try {
  constexpr size_t kLongest = 400;  // a constant's values may be many
  const SortedJson before = SortedJson::parse(text);
  const SortedJson after = SortedJson::parse(graph_json(program));
  for (size_t i = 0; i < std::max(before.at("nodes").size(), program.nodes.size()); ++i) {
    const std::string was = describe_node(before, i);
    if (const std::string now = describe_node(after, i); was != now)
      return fmt::format("a layer was {:.{}}, and is now {:.{}}", was, kLongest, now, kLongest);
  }
  for (const SortedJson& input : after.at("inputs")) {
    const SortedJson& was = before.at("shapes").at(input.get<std::string>());
    if (const SortedJson& now = after.at("shapes").at(input.get<std::string>()); was != now)
      return fmt::format("its input was {}, and is now {}", json_text(was), json_text(now));
  }
  return "";
} catch (const SortedJson::exception&) {
  return "its list of layers is damaged";
}

}  // namespace trainhost
