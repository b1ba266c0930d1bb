// The named models: one YAML file each, with a description and layers.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "config/setting.hpp"
#include "config/settings.hpp"

namespace trainhost {

struct ZooModel {
  std::string name;
  std::string description;
  Setting layers;
  bool is_by_channel = false;  // each channel is forecast from itself alone
};

std::vector<ZooModel> zoo_models(const std::filesystem::path& folder);

// The config's own layers, or the zoo's model of its model_name, with its model.front and
// model.width. That of a model.path or of model.members has only a name.
ZooModel choose_model(const ModelSettings& config, const std::filesystem::path& folder);

}  // namespace trainhost
