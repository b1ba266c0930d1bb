#include "data/framing.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "base/log.hpp"

namespace trainhost {
namespace {

// How far a frame may reach into the rows before its piece, whose answers it does not give away.
int64_t look_back(const DataSettings& config, const Framing& framing, size_t split) {
  if (config.task.forecasts()) return framing.size;
  return config.task.reconstructs() && config.anomaly_unit == "row" && split == 2 ? framing.size - 1
                                                                                  : 0;
}

// Frames that hold each of the piece's rows: side by side, but for a last one that ends with it.
void add_covering_frames(const Piece& piece, const Recording& recording, size_t split,
                         const Framing& framing, std::vector<FrameRun>& frame_runs) {
  for (int64_t next = piece.first; next < piece.end; next += framing.size) {
    const int64_t first = std::min(next, piece.end - framing.size);
    frame_runs.push_back({piece.recording, first, 1, split, FrameRun::Kind::original,
                          recording.offset + first, recording.length, framing.hop});
  }
}

}  // namespace

Framing framing_of(const DataSettings& config) {
  const int64_t hop =
      config.windowed() && config.stride_rows() > 0 ? config.stride_rows() : config.frame_size;
  if (config.offset >= hop) {
    logger().warn("{} has no effect: it is not less than the {} rows between frames",
                  feature_key("offset"), hop);
  }
  if (config.num_frame_concat == 1) return {config.frame_size, hop};
  if (!config.has_transform("CONCAT")) {
    config.reject(feature_key("num_frame_concat"), "this needs CONCAT in feat_ext_transform");
  }
  return {config.frame_size, hop, config.num_frame_concat, config.frame_skip};
}

std::vector<FrameRun> cut_frame_runs(const DataSettings& config, const Corpus& corpus,
                                     const Pieces& pieces, const Framing& framing) {
  const int64_t horizon = config.task.forecasts() ? config.forecast_horizon : 0;
  const int64_t needed = (framing.first_end() * framing.hop) + framing.size + horizon;
  const int64_t shift = config.offset > 0 && is_framed(config) ? config.offset : framing.hop;
  const bool labels_steps = (config.predicts ? config.predicts->task : config.task).labels_steps();
  const char* or_steps = config.task.classifies() && corpus.has_runs ? kForStepLabels : "";
  std::vector<FrameRun> frame_runs;
  frame_runs.reserve(pieces[0].size() + pieces[1].size() + pieces[2].size());
  for (size_t split = 0; split < pieces.size(); ++split) {
    const size_t before = frame_runs.size();
    std::vector<Piece> too_short;
    for (const Piece& piece : pieces[split]) {
      const Recording& recording = corpus.recordings[piece.recording];
      const int64_t start = std::max<int64_t>(0, piece.first - look_back(config, framing, split));
      if (piece.end - start < needed) {
        too_short.push_back(piece);
      } else if (labels_steps && split > 0) {
        add_covering_frames(piece, recording, split, framing, frame_runs);
        continue;
      }
      for (int64_t first = start; first < start + framing.hop && piece.end - first >= needed;
           first += shift) {
        const int64_t frames = ((piece.end - horizon - first - framing.size) / framing.hop) + 1;
        frame_runs.push_back({piece.recording, first, frames, split, FrameRun::Kind::original,
                              recording.offset + first, recording.length, framing.hop});
      }
    }
    if (too_short.empty()) continue;
    const std::string problem =
        fmt::format("{} gives the {} split {} rows, fewer than {} {}",
                    corpus.name_of(corpus.recordings[too_short[0].recording]), kSplitNames[split],
                    too_short[0].end - too_short[0].first,
                    needed == framing.size ? "a frame of" : "a sample's", needed);
    const bool has_gaps = corpus.survey.gaps > 0;
    if (config.scores_only) {
      const std::string note =
          fmt::format("{} has {} rows, and a sample needs {}",
                      corpus.name_of(corpus.recordings[too_short[0].recording]),
                      too_short[0].end - too_short[0].first, needed);
      if (frame_runs.empty())
        reject("{}; give longer recordings{}", note, has_gaps ? ", or raise dataset.max_gap" : "");
      logger().warn("{}; {} this short are left out ({} in all)", note,
                    has_gaps ? "stretches" : "files", too_short.size());
      continue;
    }
    if (frame_runs.size() == before) {
      config.reject(feature_key("frame_size"), problem + ", and no other gives more; lower it" +
                                                   (has_gaps ? ", or raise dataset.max_gap" : "") +
                                                   or_steps);
    }
    logger().warn("{}; {} this short are left out ({} in all), unless frame_size is lower{}",
                  problem, has_gaps || corpus.has_runs ? "stretches" : "files", too_short.size(),
                  or_steps);
  }
  return frame_runs;
}

}  // namespace trainhost
