#include "data/lineage.hpp"

#include <algorithm>
#include <cmath>

namespace trainhost {

LineageFinder::LineageFinder(const DataSettings& config, const Corpus& corpus,
                             const Division& division)
    : config_(config), units_(division.units) {
  if (!config.wants_folds || config.scores_only) return;
  units_.resize(corpus.recordings.size());
  block_ends_.resize(corpus.recordings.size());
  for (const Piece& piece : division.pieces[0]) trained_.push_back(piece.recording);
  for (size_t block = 0; block < kBlockEnds.size(); ++block) {
    if (division.way == "time") {
      for (const Piece& piece : earliest_training(config, corpus, kBlockEnds[block]))
        block_ends_[piece.recording][block] = piece.end;
      continue;
    }
    // Other data falls back on each recording's own time, where it has too few units for folds.
    for (const Piece& piece : division.pieces[0])
      block_ends_[piece.recording][block] =
          std::llround(kBlockEnds[block] * static_cast<double>(piece.end));
  }
}

Lineage LineageFinder::of_rows(size_t recording, int64_t first, int64_t last) const {
  const auto block_of = [&](int64_t row) {
    return static_cast<uint8_t>(
        std::ranges::count_if(block_ends_[recording], [&](int64_t end) { return end <= row; }));
  };
  return {units_[recording], block_of(first), block_of(last)};
}

std::vector<Lineage> LineageFinder::of_samples(size_t count) const {
  std::vector<Lineage> all;
  for (size_t i = 0; !trained_.empty() && i < count; ++i)
    all.push_back(of_rows(trained_[i % trained_.size()], 0, 0));
  return all;
}

std::vector<Lineage> LineageFinder::of_frames(const Framing& framing,
                                              std::span<const FrameRun> frame_runs) const {
  std::vector<Lineage> all;
  for (const FrameRun& run : frame_runs) {
    if (run.split != 0 || trained_.empty()) continue;
    for (int64_t last = framing.first_end(); last < run.frames; last += framing.skip) {
      const int64_t first = run.first + ((last + 1 - framing.joined) * framing.hop);
      const int64_t end = first + framing.rows();
      all.push_back(config_.task.forecasts()
                        ? of_rows(run.recording, end, end + config_.forecast_horizon - 1)
                        : of_rows(run.recording, first, end - 1));
    }
  }
  return all;
}

}  // namespace trainhost
