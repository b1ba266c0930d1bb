#include "data/corpus.hpp"

#include <fmt/format.h>

#include "features/frame_chain.hpp"

namespace trainhost {

std::string Corpus::name_of(const Recording& recording) const {
  const std::string& source = sources[recording.source];
  return recording.row < 0 ? source : fmt::format("{} [{}]", source, recording.row);
}

std::span<const float> Corpus::values_of(const Recording& recording) const {
  return std::span(values).subspan(recording.offset, channels * recording.length);
}

bool is_framed(const Config& config) {
  return config.windowed() || (config.frame_size > 1 && has_frame_transforms(config));
}

}  // namespace trainhost
