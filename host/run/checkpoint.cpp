#include "run/checkpoint.hpp"

#include <bit>

#include "installation.hpp"
#include "run/files.hpp"
#include "run/json.hpp"

namespace trainhost {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors are little-endian");

constexpr const char* kFormatVersion = "1";

Json names_of(const std::vector<int32_t>& indices, const auto& entries) {
  Json names = Json::array();
  for (const int32_t index : indices) names.push_back(entries[index].name);
  return names;
}

Json graph_json(const sdk::Program& program) {
  Json graph{{"inputs", names_of(program.inputs, program.values)},
             {"outputs", names_of(program.outputs, program.values)}};
  for (const int32_t input : program.inputs) {
    graph["shapes"][program.values[input].name] = program.values[input].shape;
  }
  for (const sdk::Node& node : program.nodes) {
    Json attributes = Json::object();
    for (const auto& [name, value] : node.attributes) {
      attributes[name] = std::visit([](const auto& held) { return Json(held); }, value);
    }
    graph["shapes"][program.output_of(node).name] = program.output_of(node).shape;
    graph["nodes"].push_back({{"name", node.name},
                              {"op", node.op},
                              {"inputs", names_of(node.inputs, program.values)},
                              {"outputs", names_of(node.outputs, program.values)},
                              {"variables", names_of(node.variables, program.variables)},
                              {"attributes", attributes}});
  }
  return graph;
}

Json preprocessing_json(const Dataset& dataset, const Config& config) {
  Json json{{"channel_names", dataset.channel_names}, {"window", nullptr}};
  json["variables"] = std::visit(
      []<class Choice>(const Choice& choice) {
        if constexpr (std::is_same_v<Choice, std::monostate>) {
          return Json("all");
        } else {
          return Json(choice);
        }
      },
      config.variables);
  if (config.windowed)
    json["window"] = {{"frame_size", config.frame_size}, {"hop", frame_hop(config)}};
  return json;
}

}  // namespace

void save_weights(const std::filesystem::path& path, const sdk::Program& program,
                  const Weights& weights, int64_t epoch, const Dataset& dataset,
                  const Config& config) {
  Json header;
  header["__metadata__"] = {
      {"format", "pt"},
      {"trainhost.format_version", kFormatVersion},
      {"trainhost.version", host_version()},
      {"trainhost.task", "classification"},
      {"trainhost.epoch", std::to_string(epoch)},
      {"trainhost.labels", json_text(Json(dataset.labels))},
      {"trainhost.graph", json_text(graph_json(program))},
      {"trainhost.preprocessing", json_text(preprocessing_json(dataset, config))}};
  std::vector<std::string_view> parts(2);  // the header's size and text, then the tensors
  size_t offset = 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    const size_t bytes = weights[i].size() * sizeof(float);
    header[program.variables[i].name] = {{"dtype", "F32"},
                                         {"shape", program.variables[i].shape},
                                         {"data_offsets", {offset, offset + bytes}}};
    parts.emplace_back(reinterpret_cast<const char*>(weights[i].data()), bytes);
    offset += bytes;
  }
  std::string text = json_text(header);
  text.resize((text.size() + 7) / 8 * 8, ' ');  // so that the tensors are aligned
  const uint64_t size = text.size();
  parts[0] = {reinterpret_cast<const char*>(&size), sizeof size};
  parts[1] = text;
  replace_file(path, parts);
}

}  // namespace trainhost
