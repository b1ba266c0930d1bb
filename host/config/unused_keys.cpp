#include "config/unused_keys.hpp"

#include <algorithm>

#include "config/config.hpp"

namespace trainhost {

const std::vector<UnusedKeys>& unused_keys() {
  constexpr const char* kIgnored = "ModelZoo ignores them too";
  constexpr const char* kHousekeeping = "ModelZoo's own housekeeping";
  constexpr const char* kFit = "the goodness-of-fit test";
  static const std::vector<UnusedKeys> table{
      {"common", {"target_module", "verbose_mode", "download_path"}, kHousekeeping},
      {"compilation", {"*"}, "TI's compiler"},
      {"data_processing", {"*"}, kIgnored, true},
      {std::string(kFeatureSection), {"gof_test"}, kFit},
      {std::string(kFeatureSection), {"store_feat_ext_data", "feat_ext_store_dir"}, kHousekeeping},
      {"dataset", {"gof_test"}, kFit},
      {"dataset", {"max_num_files", "data_split_type", "data_split_ratio"}, kIgnored},
      {"dataset", {"enable", "dataset_download", "dataset_reload"}, kHousekeeping},
      {"testing", {"device_inference"}, "TI's compiler"},
      {"training", {"gof_test"}, kFit},
      {"training", {"nas_*"}, "architecture search"},
      {"training",
       {"ondevice_training", "trainable_layers_from_last", "export_samples_per_class"},
       "on-device training"},
      {"training", {"partial_quantization"}, "every convolution and linear layer is quantized"},
      {"training", {"model_config", "training_device", "lr_warmup_epochs"}, kIgnored},
      {"training", {"epochs"}, kIgnored, true},
      {"training", {"train_output_path", "distributed", "training_master_port"}, kHousekeeping}};
  return table;
}

std::optional<std::string> reason_unused(const std::string& key, bool is_modelzoo) {
  for (const UnusedKeys& row : unused_keys()) {
    const auto matches = [&](const std::string& leaf) {
      const std::string name = row.section + "." + leaf;
      return name.ends_with('*') ? key.starts_with(name.substr(0, name.size() - 1)) : key == name;
    };
    if ((is_modelzoo || !row.is_slip) && std::ranges::any_of(row.leaves, matches))
      return row.reason;
  }
  return std::nullopt;
}

}  // namespace trainhost
