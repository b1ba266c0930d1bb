// Where a config that was written for ModelZoo means something else than one of trainhost's own.
// It is resolved as the config is loaded, so no later layer knows of ModelZoo's names.
#pragma once

#include <string>

namespace trainhost {

struct Dialect {
  bool skips_annotations = false;  // a folder called annotations never holds data
  bool first_array_column_is_time = false;
  bool skips_time_columns = false;   // any column with "time" in its name is no feature
  bool skips_radar_columns = false;  // nor are a radar log's session, track and class columns
  bool answer_is_last_column = false;
  bool forecasts_every_column = false;
  bool makes_audio_features = false;
  bool augments_clips = true;  // by default
  bool weighs_rare_classes = true;
  bool monitor_asks_for_stopping = true;
  std::string bit_search = "to_fit";  // for `training.auto_quantization: auto`

  bool operator==(const Dialect&) const = default;
};

// A config that names a target device is ModelZoo's. `task_type` is common.task_type.
Dialect resolve_dialect(bool is_modelzoo, const std::string& task_type);

}  // namespace trainhost
