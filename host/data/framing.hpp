// Where the frames are in each piece of a recording.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "data/corpus.hpp"
#include "data/split.hpp"

namespace trainhost {

// Ends the advice for a classification whose labels change more often than its frames.
inline constexpr const char* kForStepLabels =
    ", or for a label on each row set common.task_type: sequence_labeling";

struct Framing {
  int64_t size = 0;    // of a frame, in rows
  int64_t hop = 0;     // between the starts of two frames
  int64_t joined = 1;  // frames in a sample
  int64_t skip = 1;    // a sample's last frame has an index that this divides

  // The last frame of a frame run's first sample.
  int64_t first_end() const { return (joined + skip - 2) / skip * skip; }
  // The rows that one sample spans.
  int64_t rows() const { return size + ((joined - 1) * hop); }
};

// How series are cut into frames.
Framing framing_of(const DataSettings& config);

// Frames that start a hop apart.
struct FrameRun {
  enum class Kind : uint8_t { original, augmented, gained };

  size_t recording = 0;
  int64_t first = 0;
  int64_t frames = 0;
  size_t split = 0;
  Kind kind = Kind::original;
  // Once they are in the dataset's store: the first frame's place, and the steps to others.
  size_t offset = 0;
  int64_t channel_stride = 0;
  int64_t frame_stride = 0;
};

// Warns of pieces that are too short for a sample, and rejects a split that has only those.
std::vector<FrameRun> cut_frame_runs(const DataSettings& config, const Corpus& corpus,
                                     const Pieces& pieces, const Framing& framing);

}  // namespace trainhost
