#include "data/corpus.hpp"

#include <fmt/format.h>

#include "data/features/frame_chain.hpp"

namespace trainhost {

std::string Corpus::name_of(const Recording& recording) const {
  const std::string& source = sources[recording.source];
  return recording.row < 0 ? source : fmt::format("{} [{}]", source, recording.row);
}

std::span<const float> Corpus::values_of(const Recording& recording) const {
  return std::span(values).subspan(recording.offset, channels * recording.length);
}

RowFact Corpus::fact_of(const Recording& recording, int64_t row) const {
  if (recording.fact_count > 0)
    return facts[recording.fact + std::min<int64_t>(row, recording.fact_count - 1)];
  const bool is_sample = recording.row >= 0 && !recording.is_stretch;
  return {is_sample ? recording.row : std::max<int64_t>(recording.row, 0) + row, std::nan("")};
}

ColumnKind Corpus::kind_of(int64_t channel) const {
  return channel < std::ssize(roles.features) ? roles.columns[roles.features[channel]].kind
                                              : ColumnKind::number;
}

bool is_framed(const FeatureSettings& config) {
  return config.windowed() || (config.frame_size > 1 && has_frame_transforms(config));
}

}  // namespace trainhost
