#include "store/weights_file.hpp"

#include <algorithm>
#include <cmath>

#include "base/failure.hpp"
#include "base/format_version.hpp"
#include "base/installation.hpp"
#include "base/json.hpp"
#include "base/log.hpp"
#include "config/config.hpp"
#include "data/corpus.hpp"
#include "data/stored_columns.hpp"
#include "store/run_folder.hpp"
#include "store/stored_graph.hpp"

namespace trainhost {
namespace {

// A key that a later version has added does not count against an earlier file.
bool agrees(const Json& stored, const Json& now) {
  for (const auto& [key, value] : stored.items()) {
    if (!now.contains(key) || now.at(key) != value) return false;
  }
  return stored.is_object();
}

bool has_same_features(const Json& preprocessing, const Settings& config) {
  const auto values = [&](std::string_view section) {
    return config_values(std::string(section), config.file.string());
  };
  return changed_keys(values(text_in(field(preprocessing, "/features"))),
                      values(config.resolved_section(kFeatureSection)))
      .empty();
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
Json outputs_json(const InferenceSettings& config) {
  const std::string loss = config.loss_op();
  return {{"loss", loss},
          {"members", config.ensemble_size},
          {"quantiles", loss == "quantile" ? Json(config.quantiles) : Json()}};
}

// The keys that a calibration depends on.
Json calibration_settings(const InferenceSettings& config) {
  if (!config.task.reconstructs())
    return {{"conformal", config.conformal}, {"interval_level", config.interval_level}};
  return {{"anomaly_score", config.anomaly_score},
          {"threshold_sigmas", config.threshold_sigmas},
          {"threshold_quantile", config.threshold_quantile},
          {"threshold_factor", config.threshold_factor}};
}

Json preprocessing_json(const Dataset& dataset, const InferenceSettings& config) {
  Json json{{"channel_names", dataset.channel_names},
            {"target_names", dataset.target_names},
            {"channels", dataset.channels},
            {"input_kind", dataset.input_kind},
            {"answer_columns", dataset.answer_columns},
            {"window", nullptr},
            {"frame_size", dataset.frame_size},
            {"unequal_lengths", config.unequal_lengths},
            {"features", config.resolved_section(kFeatureSection)},
            {"normalize", dataset.normalize},
            {"input_scaling", scaling_json(dataset.input_scaling)},
            {"target_scaling", scaling_json(dataset.target_scaling)},
            {"usual_answers", dataset.usual_answers},
            {"columns", columns_json(dataset.roles, dataset.encoding)}};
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

// Null if it is absent or damaged.
Json stored_json(const TensorFile& file, const std::string& key) {
  const Json json =
      Json::parse(file.metadata.contains(key) ? file.metadata.at(key) : "", nullptr, false);
  return json.is_discarded() ? Json() : json;
}

std::string describe_output_change(const TensorFile& file, const InferenceSettings& config) {
  const Json stored = stored_json(file, "trainhost.outputs");
  if (agrees(stored, outputs_json(config))) return "";
  return fmt::format("its outputs were for {}, and are now for {}", json_text(stored),
                     json_text(outputs_json(config)));
}

}  // namespace

Metadata describe_weights(const sdk::Program& program, int64_t epoch,
                          const Calibration& calibration, const Dataset& dataset,
                          const InferenceSettings& config) {
  return {{"format", "pt"},
          {"trainhost.format_version", std::to_string(kFormatVersion)},
          {"trainhost.version", std::string(host_version())},
          {"trainhost.task", std::string(config.task.name)},
          {"trainhost.epoch", std::to_string(epoch)},
          {"trainhost.labels", json_text(Json(dataset.labels))},
          {"trainhost.graph", graph_json(program)},
          {"trainhost.outputs", json_text(outputs_json(config))},
          {"trainhost.calibration",
           json_text(Json{{"settings", calibration_settings(config)}, {"values", calibration}})},
          {"trainhost.preprocessing", json_text(preprocessing_json(dataset, config))}};
}

int check_format(const TensorFile& file, const std::filesystem::path& path) {
  const auto version = file.metadata.find("trainhost.format_version");
  if (version == file.metadata.end())
    reject("{}: was not written by trainhost; give a run's best.safetensors", path.string());
  for (int known = 1; known <= kFormatVersion; ++known) {
    if (version->second == std::to_string(known)) return known;
  }
  reject("{}: has format {}, and this trainhost reads up to {}; use a later one", path.string(),
         version->second, kFormatVersion);
}

std::string describe_model_change(const TensorFile& file, const sdk::Program& program,
                                  const InferenceSettings& config) {
  if (std::string change = describe_output_change(file, config); !change.empty()) return change;
  const auto graph = file.metadata.find("trainhost.graph");
  return describe_graph_change(graph == file.metadata.end() ? "" : graph->second, program);
}

void warn_of_other_inputs(const TensorFile& file, const std::filesystem::path& path,
                          const Dataset& dataset, const Settings& config) {
  const Json theirs = stored_json(file, "trainhost.preprocessing");
  if (theirs.is_null()) return;
  for (const auto& [is_same, name] :
       {std::pair<bool, std::string_view>{has_same_features(theirs, config), kFeatureSection},
        {field(theirs, "/normalize") == dataset.normalize, "dataset.normalize"},
        {field(theirs, "/channel_names") == Json(dataset.channel_names), "list of channels"}}) {
    if (is_same) continue;
    logger().warn("{}: was trained with another {}, so its layers now get other inputs",
                  path.string(), name);
  }
}

std::string first_nonfinite(const sdk::Program& program, const Weights& weights) {
  for (size_t i = 0; i < weights.size(); ++i) {
    if (!std::ranges::all_of(weights[i], [](float value) { return std::isfinite(value); }))
      return program.variables[i].name;
  }
  return "";
}

void save_weights(const std::filesystem::path& path, const sdk::Program& program,
                  const Weights& weights, int64_t epoch, const Calibration& calibration,
                  const Dataset& dataset, const InferenceSettings& config) {
  if (const std::string name = first_nonfinite(program, weights); !name.empty()) {
    fail(ExitCode::diverged,
         "{} is not saved, since {} is NaN or infinite; try a lower training.learning_rate",
         path.string(), name);
  }
  std::vector<TensorSource> tensors(weights.size());
  for (size_t i = 0; i < weights.size(); ++i)
    tensors[i] = float_source(program.variables[i].name, program.variables[i].shape, weights[i]);
  write_tensor_file(path, describe_weights(program, epoch, calibration, dataset, config), tensors);
}

WeightsFile::WeightsFile(const InferenceSettings& config)
    : path(weights_path(config.model_path)), config_(config) {
  if (path.extension() != ".safetensors" || !std::filesystem::exists(path)) {
    config.reject("testing.model_path",
                  fmt::format("{} is no file of trainhost's weights; give a run "
                              "folder, or its best.safetensors",
                              path.string()));
  }
  file_ = read_tensor_file(path);
  check_format(file_, path);
  if (const std::string& task = file_.metadata["trainhost.task"]; task != config.task.name) {
    config.reject("testing.model_path",
                  fmt::format("this run's task is {}; set common.task_type to that", task));
  }
  try {
    read_metadata();
  } catch (const std::exception& error) {
    reject("{}: its metadata is damaged ({}); copy it again", path.string(), error.what());
  }
}

void WeightsFile::read_metadata() {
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
            scaling_from(preprocessing.at("target_scaling")),
            preprocessing.at("channels"),
            preprocessing.at("input_kind"),
            preprocessing.at("answer_columns"),
            preprocessing.value("usual_answers", std::vector<double>())};
  read_columns_json(field(preprocessing, "/columns"), fitted.channels, fitted.roles,
                    fitted.encoding);
  if (fitted.frame_size < 1) throw std::invalid_argument("frame_size is not positive");
  if (const Json stored = json("calibration");
      agrees(stored.at("settings"), calibration_settings(config_))) {
    calibration = stored.at("values").get<Calibration>();
  }
  if (!has_same_features(preprocessing, config_)) {
    logger().warn("{}: was trained with another {} section; its config.yaml has that",
                  path.string(), kFeatureSection);
  }
  if (fitted.normalize != config_.normalize) {
    logger().warn("{}: was trained with dataset.normalize: {}, so that is used", path.string(),
                  fitted.normalize);
  }
}

Network WeightsFile::network(const ModelSettings& model) const {
  Network network = read_network(model);
  const sdk::Program& program = network.program;
  if (const std::string name = first_nonfinite(program, network.weights); !name.empty()) {
    reject(
        "{}: {} is NaN or infinite, so this is no model; check the data for huge values, and train "
        "again",
        path.string(), name);
  }
  std::string change = describe_output_change(file_, config_);
  const int64_t stored = sdk::element_count(program.values[program.outputs[0]].shape);
  const sdk::Shape& input = program.values[program.inputs[0]].shape;
  const int64_t now =
      config_.ensemble_size * sdk::element_count(member_output_shape(
                                  input, count_answers(config_, fitted, input), config_));
  if (change.empty() && stored != now)
    change = fmt::format("it gives {} numbers, and the config asks for {}", stored, now);
  if (!change.empty())
    reject("{}: {}; leave those keys as they were in training", path.string(), change);
  return network;
}

Network WeightsFile::read_network(const ModelSettings& model) const try {
  Network network =
      read_graph(file_.metadata.at("trainhost.graph"), file_, [&](const sdk::Shape& input) {
        return start_program(input, count_answers(config_, fitted, input), model);
      });
  sdk::Program& program = network.program;
  program.loss.inputs = {program.outputs[0], program.targets[0]};
  return network;
} catch (const std::exception& error) {
  reject("{}: its layers are damaged ({}); copy it again", path.string(), error.what());
}

Weights WeightsFile::weights_for(const sdk::Program& program) const {
  if (const std::string change = describe_model_change(file_, program, config_); !change.empty()) {
    config_.reject(
        "testing.model_path",
        fmt::format("this run has another model, loss or shape of sample: {}; start from the "
                    "config.yaml in its folder",
                    change));
  }
  const int64_t answers = sdk::element_count(program.values[program.targets[0]].shape);
  if (!calibration.empty() && std::ssize(calibration) != (config_.conformal ? answers : 1)) {
    reject("{}: its calibration is damaged; copy it again", path.string());
  }
  Weights weights;
  for (const sdk::Variable& variable : program.variables) {
    const auto found = file_.tensors.find(variable.name);
    const bool fits = found != file_.tensors.end() && found->second.shape == variable.shape;
    std::optional<std::vector<float>> values = fits ? found->second.floats() : std::nullopt;
    if (!values) {
      reject("{}: has no tensor {} of shape {}; copy it again", path.string(), variable.name,
             sdk::describe(variable.shape));
    }
    weights.push_back(std::move(*values));
  }
  return weights;
}

}  // namespace trainhost
