#include "run/checkpoint.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <bit>

#include "data/corpus.hpp"
#include "failure.hpp"
#include "installation.hpp"
#include "run/files.hpp"
#include "run/json.hpp"
#include "run/run_folder.hpp"
#include "text/text_file.hpp"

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

Json scaling_json(const Scaling& scaling) {
  return scaling.offset.empty() ? Json()
                                : Json{{"offset", scaling.offset}, {"scale", scaling.scale}};
}

Scaling scaling_from(const Json& json) {
  if (json.is_null()) return {};
  Scaling scaling{json.at("offset"), json.at("scale")};
  if (scaling.offset.size() != scaling.scale.size())
    throw std::invalid_argument("a scaling is cut short");
  return scaling;
}

// What an output means.
Json outputs_json(const Config& config) {
  const std::string loss = config.loss_op();
  return {{"loss", loss},
          {"members", config.ensemble_size},
          {"quantiles", loss == "quantile" ? Json(config.quantiles) : Json()}};
}

// The keys that a calibration depends on.
Json calibration_settings(const Config& config) {
  if (config.task != Task::anomaly_detection)
    return {{"conformal", config.conformal}, {"interval_level", config.interval_level}};
  return {{"anomaly_score", config.anomaly_score},
          {"threshold_sigmas", config.threshold_sigmas},
          {"threshold_quantile", config.threshold_quantile},
          {"threshold_factor", config.threshold_factor}};
}

Json preprocessing_json(const Dataset& dataset, const Config& config) {
  Json json{{"channel_names", dataset.channel_names},
            {"target_names", dataset.target_names},
            {"window", nullptr},
            {"frame_size", dataset.frame_size},
            {"unequal_lengths", config.unequal_lengths},
            {"features", config.resolved_section(kFeatureSection)},
            {"normalize", dataset.normalize},
            {"input_scaling", scaling_json(dataset.input_scaling)},
            {"target_scaling", scaling_json(dataset.target_scaling)}};
  json["variables"] = std::visit(
      []<class Choice>(const Choice& choice) {
        if constexpr (std::is_same_v<Choice, std::monostate>) {
          return Json("all");
        } else {
          return Json(choice);
        }
      },
      config.variables);
  if (is_framed(config))
    json["window"] = {{"frame_size", dataset.frame_size}, {"hop", dataset.hop}};
  return json;
}

}  // namespace

void save_weights(const std::filesystem::path& path, const sdk::Program& program,
                  const Weights& weights, int64_t epoch, const Calibration& calibration,
                  const Dataset& dataset, const Config& config) {
  Json header;
  header["__metadata__"] = {
      {"format", "pt"},
      {"trainhost.format_version", kFormatVersion},
      {"trainhost.version", host_version()},
      {"trainhost.task", task_name(config.task)},
      {"trainhost.epoch", std::to_string(epoch)},
      {"trainhost.labels", json_text(Json(dataset.labels))},
      {"trainhost.graph", json_text(graph_json(program))},
      {"trainhost.outputs", json_text(outputs_json(config))},
      {"trainhost.calibration",
       json_text(Json{{"settings", calibration_settings(config)}, {"values", calibration}})},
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

TrainedModel::TrainedModel(const Config& config)
    : path(std::filesystem::is_directory(config.model_path)
               ? RunFolder{config.model_path}.best_weights()
               : config.model_path),
      config_(config) {
  if (path.extension() != ".safetensors" || !std::filesystem::exists(path)) {
    config.reject("testing.model_path",
                  fmt::format("{} is no file of trainhost's weights; give a run "
                              "folder, or its best.safetensors",
                              path.string()));
  }
  file_ = parse_safetensors(read_bytes(path), path.string());
  const std::string& version = file_.metadata["trainhost.format_version"];
  if (version.empty())
    reject("{}: was not written by trainhost; give a run's best.safetensors", path.string());
  if (version != kFormatVersion) {
    reject("{}: has format {}, and this trainhost reads {}; use a later one", path.string(),
           version, kFormatVersion);
  }
  if (const std::string& task = file_.metadata["trainhost.task"]; task != task_name(config.task)) {
    config.reject("testing.model_path",
                  fmt::format("this run's task is {}; set common.task_type to that", task));
  }
  try {
    read_metadata();
  } catch (const std::exception& error) {
    reject("{}: its metadata is damaged ({}); copy it again", path.string(), error.what());
  }
}

void TrainedModel::read_metadata() {
  const auto json = [&](const std::string& key) {
    return Json::parse(file_.metadata["trainhost." + key]);
  };
  const Json preprocessing = json("preprocessing");
  epoch = json("epoch");
  fitted = {json("labels"),
            preprocessing.at("channel_names"),
            preprocessing.at("target_names"),
            preprocessing.at("frame_size"),
            preprocessing.at("normalize"),
            scaling_from(preprocessing.at("input_scaling")),
            scaling_from(preprocessing.at("target_scaling"))};
  if (fitted.frame_size < 1) throw std::invalid_argument("frame_size is not positive");
  if (const Json stored = json("calibration");
      stored.at("settings") == calibration_settings(config_)) {
    calibration = stored.at("values").get<Calibration>();
  }
  if (preprocessing.at("features").get<std::string>() !=
      config_.resolved_section(kFeatureSection)) {
    spdlog::warn("{}: was trained with another {} section; its config.yaml has that", path.string(),
                 kFeatureSection);
  }
  if (fitted.normalize != config_.normalize) {
    spdlog::warn("{}: was trained with dataset.normalize: {}, so that is used", path.string(),
                 fitted.normalize);
  }
}

Weights TrainedModel::weights_for(const sdk::Program& program) const {
  const auto holds = [&](const std::string& key, const Json& json) {
    return file_.metadata.contains(key) && file_.metadata.at(key) == json_text(json);
  };
  if (!holds("trainhost.graph", graph_json(program)) ||
      !holds("trainhost.outputs", outputs_json(config_))) {
    config_.reject("testing.model_path",
                   "this run has another model, loss or shape of sample; start from the "
                   "config.yaml in its folder");
  }
  const int64_t answers = sdk::element_count(program.values[program.targets[0]].shape);
  if (!calibration.empty() && std::ssize(calibration) != (config_.conformal ? answers : 1)) {
    reject("{}: its calibration is damaged; copy it again", path.string());
  }
  Weights weights;
  for (const sdk::Variable& variable : program.variables) {
    const auto found = file_.tensors.find(variable.name);
    if (found == file_.tensors.end() || found->second.shape != variable.shape) {
      reject("{}: has no tensor {} of shape {}; copy it again", path.string(), variable.name,
             sdk::describe(variable.shape));
    }
    weights.push_back(found->second.values);
  }
  return weights;
}

}  // namespace trainhost
