#include "config/dialect.hpp"

namespace trainhost {

Dialect resolve_dialect(bool is_modelzoo, const std::string& task_type) {
  const bool is_radar = task_type == "radar_classification";
  // ModelZoo searches for narrow weights whatever the target, but not for images.
  const char* searches = task_type == "image_classification" ? "false" : "true";
  return {.skips_annotations = is_modelzoo,
          .first_array_column_is_time = is_modelzoo && !is_radar,
          .skips_time_columns = is_modelzoo,
          .skips_radar_columns = is_radar,
          .answer_is_last_column = is_modelzoo,
          .forecasts_every_column = is_modelzoo,
          .makes_audio_features = task_type == "audio_classification",
          .augments_clips = !is_modelzoo,
          .weighs_rare_classes = !is_modelzoo,
          .monitor_asks_for_stopping = !is_modelzoo,
          .bit_search = is_modelzoo ? searches : "to_fit"};
}

}  // namespace trainhost
