#include "store/model_file.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/format_version.hpp"
#include "base/json.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "store/onnx_model.hpp"
#include "store/stored_graph.hpp"
#include "store/torch_model.hpp"
#include "store/weights_file.hpp"

namespace trainhost {
namespace {

constexpr const char* kModelKey = "model.path";
constexpr const char* kImportedKey = "trainhost.imported";

struct KeptModel {
  ImportedModel model;
  std::string source;
};

std::optional<KeptModel> read_kept_model(const RunFolder& folder) {
  const std::filesystem::path path = folder.imported_model();
  if (folder.path.empty() || !is_present(path)) return std::nullopt;
  const TensorFile file = read_tensor_file(path);
  check_format(file, path);
  try {
    const Json facts = Json::parse(file.metadata.at(kImportedKey));
    KeptModel kept{{read_graph(file.metadata.at("trainhost.graph"), file), {}}, facts.at("path")};
    sdk::Program& program = kept.model.network.program;
    for (size_t i = 0; i < program.inputs.size(); ++i) {
      const Json& input = facts.at("inputs").at(i);
      kept.model.inputs.push_back({input.at("name"), input.at("shape"), input.at("integer")});
    }
    std::map<std::string, TensorFile::Tensor> unused = file.tensors;
    for (const sdk::Variable& variable : program.variables) unused.erase(variable.name);
    for (const auto& [name, tensor] : unused) {
      program.variables.push_back({name, tensor.shape});
      kept.model.network.weights.push_back(
          tensor.floats().value_or(std::vector<float>(sdk::element_count(tensor.shape))));
    }
    const auto frozen = facts.at("frozen").get<std::set<std::string>>();
    for (sdk::Variable& variable : program.variables)
      variable.is_frozen = frozen.contains(variable.name);
    if (program.inputs.empty()) throw std::invalid_argument("it has no input");
    return kept;
  } catch (const std::exception& error) {
    reject("{}: is damaged ({}); copy it again", path.string(), error.what());
  }
}

// The variables come in the order of their first use, and the unused ones last, by name. The kept
// copy is read in that order too, so that a run goes on alike from either. It has the unused ones
// so that load_weights can tell them from those of another module.
ImportedModel in_order_of_use(ImportedModel model) {
  Network& network = model.network;
  std::vector<sdk::Variable> variables = std::exchange(network.program.variables, {});
  Weights weights = std::exchange(network.weights, {});
  std::vector<int32_t> places(variables.size(), -1);
  for (sdk::Node& node : network.program.nodes) {
    for (int32_t& index : node.variables) {
      if (places[index] < 0) {
        places[index] = static_cast<int32_t>(network.weights.size());
        network.program.variables.push_back(std::move(variables[index]));
        network.weights.push_back(std::move(weights[index]));
      }
      index = places[index];
    }
  }
  std::map<std::string, size_t> unused;
  for (size_t i = 0; i < places.size(); ++i) {
    if (places[i] < 0) unused[variables[i].name] = i;
  }
  for (const sdk::Variable& variable : network.program.variables) unused.erase(variable.name);
  for (const auto& [name, i] : unused) {
    network.program.variables.push_back(std::move(variables[i]));
    network.weights.push_back(std::move(weights[i]));
  }
  return model;
}

// The checkpoint holds all the weights, so other first ones change nothing.
void compare_with_kept(const Config& config, const RunFolder& run, const Network& kept,
                       const Network& now) {
  std::string change = describe_graph_change(graph_json(kept.program), now.program);
  if (change.empty() && !std::ranges::equal(kept.program.variables, now.program.variables, {},
                                            &sdk::Variable::is_frozen, &sdk::Variable::is_frozen))
    change = "other weights were frozen";
  if (!change.empty()) {
    config.reject(kModelKey,
                  fmt::format("the run in {} has another model: {}; restore the file, or "
                              "start a new run with training.init_from",
                              run.path.string(), change));
  }
  if (kept.weights != now.weights) {
    logger().warn(
        "{}: has other weights than those that the run began with; it goes on from its own",
        config.model_file.string());
  }
}

}  // namespace

std::optional<ImportedModel> read_model_file(const std::filesystem::path& path,
                                             const std::optional<sdk::Shape>& sample) {
  const std::string ending = lowercase(path.extension().string());
  if (std::ranges::count(std::array{".pt", ".pth", ".pt2", ".ckpt", ".pkl"}, ending) > 0) {
    reject(
        "{}: a pickle is not read, since it can run code; save the module with "
        "trainhost.save_model(module, example, \"net.safetensors\")",
        path.string());
  }
  if (std::ranges::count(std::array{".keras", ".h5", ".tflite", ".pb"}, ending) > 0)
    reject("{}: is no format that trainhost reads; export the model as ONNX", path.string());
  std::optional<ImportedModel> model =
      ending == ".onnx" ? read_onnx_model(path, sample) : read_torch_model(path);
  if (model) return in_order_of_use(std::move(*model));
  return std::nullopt;
}

std::optional<ImportedModel> open_model_file(const Config& config, const RunFolder& resumed,
                                             const std::optional<sdk::Shape>& sample) {
  if (config.model_file.empty()) return std::nullopt;
  std::error_code unreadable;
  if (std::filesystem::is_regular_file(config.model_file, unreadable)) {
    std::optional<ImportedModel> model = read_model_file(config.model_file, sample);
    std::optional<KeptModel> kept = read_kept_model(resumed);
    if (!model || !kept) return model;
    compare_with_kept(config, resumed, kept->model.network, model->network);
    return std::move(kept->model);
  }
  const RunFolder scored{config.skip_train ? weights_path(config.model_path).parent_path() : ""};
  const RunFolder configured{std::filesystem::absolute(config.file).parent_path()};
  for (const RunFolder& folder : {resumed, scored, configured}) {
    std::optional<KeptModel> kept = read_kept_model(folder);
    if (!kept || json_text(Json(kept->source)) != json_text(Json(config.model_file.string())))
      continue;
    logger().info("model    {} is gone, so its copy in {} is used", kept->source,
                  folder.path.string());
    return std::move(kept->model);
  }
  config.reject(
      kModelKey,
      fmt::format("there is no file {}; give one from trainhost.save_model, or an .onnx file",
                  config.model_file.string()));
}

void keep_model_file(const RunFolder& folder, const ImportedModel& model,
                     const std::filesystem::path& source) {
  const sdk::Program& program = model.network.program;
  Json facts{{"path", source.string()}, {"inputs", Json::array()}, {"frozen", Json::array()}};
  for (const ImportedModel::Input& input : model.inputs)
    facts["inputs"].push_back(
        {{"name", input.name}, {"shape", input.shape}, {"integer", input.is_integer}});
  std::vector<TensorSource> tensors;
  for (size_t i = 0; i < program.variables.size(); ++i) {
    const sdk::Variable& variable = program.variables[i];
    if (variable.is_frozen) facts["frozen"].push_back(variable.name);
    tensors.push_back(float_source(variable.name, variable.shape, model.network.weights[i]));
  }
  write_tensor_file(folder.imported_model(),
                    {{"trainhost.format_version", std::to_string(kFormatVersion)},
                     {"trainhost.graph", graph_json(program)},
                     {kImportedKey, json_text(facts)}},
                    tensors);
}

}  // namespace trainhost
