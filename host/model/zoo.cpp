#include "model/zoo.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/installation.hpp"
#include "base/suggestion.hpp"
#include "base/text.hpp"
#include "config/yaml.hpp"
#include "model/blocks.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;

ZooModel read_model(const fs::path& folder, const std::string& name) {
  const Setting file = read_yaml_file(folder / (name + ".yaml"));
  const std::vector<std::string> keys{"description", "layers", "same_as", "by_channel", "training"};
  file.as_map(keys);
  const Setting* description = file.find("description");
  const Setting* other = file.find("same_as");
  const Setting source =
      other == nullptr ? file : read_yaml_file(folder / (other->as_text() + ".yaml"));
  const Setting* layers = source.find("layers");
  if (layers == nullptr) source.reject("a model needs `layers:`");
  const Setting* by_channel = source.find("by_channel");
  return {name, description == nullptr ? "" : description->as_text(), *layers,
          by_channel != nullptr && by_channel->as_switch()};
}

ZooModel written_model(const ModelSettings& config, const fs::path& folder) {
  if (!config.model_file.empty()) return {config.model_file.stem().string(), "", {}};
  if (config.members) return {"ensemble", "", {}};
  if (config.layers) return {"custom", "", *config.layers};
  const std::vector<std::string> names = installed_yaml_names(folder);
  const auto found = std::ranges::find(names, lowercase(config.model_name), lowercase);
  if (found == names.end()) {
    config.reject("training.model_name",
                  fmt::format("unknown model {}; {}", quote(config.model_name),
                              suggest(config.model_name, names)));
  }
  return read_model(folder, *found);
}

}  // namespace

std::vector<ZooModel> zoo_models(const fs::path& folder) {
  std::vector<ZooModel> models;
  for (const std::string& name : installed_yaml_names(folder))
    models.push_back(read_model(folder, name));
  return models;
}

ZooModel choose_model(const ModelSettings& config, const fs::path& folder) {
  ZooModel model = written_model(config, folder);
  scale_widths(model.layers, config.width);
  if (std::vector<Setting>& layers = model.layers.items; config.front)
    layers.insert(layers.begin(), config.front->items.begin(), config.front->items.end());
  return model;
}

}  // namespace trainhost
