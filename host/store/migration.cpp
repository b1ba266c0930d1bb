#include "store/migration.hpp"

#include "base/failure.hpp"
#include "base/json.hpp"
#include "store/run_folder.hpp"
#include "store/weights_file.hpp"

namespace trainhost {

ConfigValues migrated(ConfigValues stored, int format_version) {
  // A config had this key only where it was given, until clips got a recipe by default.
  stored.try_emplace("training.augment_config", "none");
  if (format_version != 1) return stored;
  stored.insert({{"dataset.duplicates", "keep"},
                 {"dataset.reading", "plain"},
                 {"dataset.channels_last", "false"},
                 {"dataset.missing", "error"},
                 {feature_key("target_at"), "mean"},
                 {feature_key("season"), "1"},
                 {"training.class_weights", "none"},
                 {feature_key("resampling"), "plain"},
                 {"training.perturbation", "0.0"},
                 {"training.batch_statistics", "running"},
                 {"training.keep_weights", "best"}});
  const auto search = stored.find("training.auto_quantization");
  if (search != stored.end() && search->second == "auto")
    search->second = stored["common.task_type"] == "image_classification" ? "false" : "true";
  return stored;
}

void adopt_preprocessing(Config& config, const std::filesystem::path& source) try {
  const std::filesystem::path path = weights_path(source);
  TensorFile file = read_tensor_file(path);
  if (!file.metadata.contains("trainhost.preprocessing")) {
    config.choose("dataset.normalize", "none");
    return;
  }
  const int version = check_format(file, path);
  const Json stored = Json::parse(file.metadata.at("trainhost.preprocessing"));
  ConfigValues values = migrated(config_values(stored.at("features"), path.string()), version);
  std::erase_if(values,
                [](const auto& entry) { return !entry.first.starts_with(kFeatureSection); });
  // The number of copies suits the data that is trained on, and is nothing to the weights.
  if (!config.init_from.empty()) values.erase(feature_key("augment_copies"));
  values["dataset.normalize"] = stored.at("normalize");
  if (stored.at("unequal_lengths") != "error")
    values["dataset.unequal_lengths"] = stored.at("unequal_lengths");
  if (version == 1 && config.init_from.empty()) values["dataset.reading"] = "plain";
  // New data for these weights may have another task.
  if (config.skip_train) values["common.task_type"] = file.metadata["trainhost.task"];
  config.adopt(values);
} catch (const std::exception&) {
  return;
}

}  // namespace trainhost
