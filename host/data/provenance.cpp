#include "data/provenance.hpp"

#include <algorithm>
#include <cmath>

namespace trainhost {
namespace {

int64_t recorded_row(const FeatureSettings& config, const Corpus& corpus, int64_t row) {
  return corpus.fixed_shape.empty()
             ? std::llround(static_cast<double>(row) * config.downsample_ratio())
             : 0;
}

}  // namespace

const Origin* Provenance::find(size_t offset) const {
  const Origin* found = std::ranges::lower_bound(origins, offset, {}, &Origin::offset);
  return found != origins.end() && found->offset == offset ? found : nullptr;
}

Origin origin_of(const FeatureSettings& config, const Corpus& corpus, const Recording& recording,
                 size_t offset, int64_t first, int64_t rows) {
  Origin origin{offset,
                corpus.fact_of(recording, recorded_row(config, corpus, first)).row,
                -1,
                static_cast<uint32_t>(recording.source),
                recording.key,
                recording.series,
                static_cast<uint32_t>(std::min<int64_t>(first + rows, UINT32_MAX))};
  origin.is_last = first + rows == recording.length && (&recording == &corpus.recordings.back() ||
                                                        (&recording)[1].series != recording.series);
  origin.is_sample = recording.row >= 0 && !recording.is_stretch;
  if (recording.fact_count == 0) return origin;
  const int64_t last =
      std::min<int64_t>(recorded_row(config, corpus, first + rows - 1), recording.fact_count - 1);
  origin.fact = static_cast<int64_t>(recording.fact) + last;
  origin.facts_after = recording.fact_count - 1 - last;
  return origin;
}

Store<Placement> place_pieces(const FeatureSettings& config, const Corpus& corpus,
                              const Pieces& pieces) {
  Store<Placement> placements;
  placements.reserve(pieces[0].size() + pieces[1].size() + pieces[2].size());
  for (uint32_t split = 0; split < pieces.size(); ++split) {
    for (const Piece& piece : pieces[split]) {
      const Recording& recording = corpus.recordings[piece.recording];
      placements.push_back({corpus.fact_of(recording, recorded_row(config, corpus, piece.first)),
                            corpus.fact_of(recording, recorded_row(config, corpus, piece.end - 1)),
                            static_cast<uint32_t>(recording.source), recording.key, recording.group,
                            split});
    }
  }
  return placements;
}

std::vector<double> naive_errors(const Corpus& corpus, const Pieces& pieces,
                                 std::span<const float> targets, int64_t season) {
  const size_t count = corpus.target_names.size();
  const size_t series = std::ranges::max(corpus.recordings, {}, &Recording::series).series + 1;
  std::vector<double> errors(series * count);
  std::vector<double> rows(series);
  const auto add = [&](const Recording& recording, int64_t first, int64_t end) {
    const auto own = targets.subspan(recording.target_offset);
    for (int64_t row = first + season; row < end; ++row, ++rows[recording.series]) {
      for (size_t i = 0; i < count; ++i)
        errors[(recording.series * count) + i] +=
            std::abs(double{own[(row * count) + i]} - own[((row - season) * count) + i]);
    }
  };
  for (const Piece& piece : pieces[0])
    add(corpus.recordings[piece.recording], piece.first, piece.end);
  const std::vector<double> training_rows = rows;
  for (const Recording& recording : corpus.recordings) {
    if (training_rows[recording.series] == 0) add(recording, 0, recording.length);
  }
  for (size_t i = 0; i < errors.size(); ++i) errors[i] /= std::max(rows[i / count], 1.0);
  return errors;
}

}  // namespace trainhost
