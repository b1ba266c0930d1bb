// What ties training samples to each other, so that folds can keep them together.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "data/framing.hpp"
#include "data/split.hpp"

namespace trainhost {

// Where the training split's time is cut into blocks.
inline constexpr std::array kBlockEnds{0.4, 0.6, 0.8};

struct Lineage {
  uint32_t unit = 0;  // its group, series or file, or else a number of its own
  // The blocks of its first and last row. A forecast's rows are its targets.
  uint8_t first_block = 0;
  uint8_t last_block = 0;
};

class LineageFinder {
 public:
  // It is made before any augmented copy is, and finds nothing unless the config wants folds.
  LineageFinder(const DataSettings& config, const Corpus& corpus, const Division& division);

  // Both give one for each training window. The clips' copies follow them, in their order.
  std::vector<Lineage> of_samples(size_t count) const;
  std::vector<Lineage> of_frames(const Framing& framing,
                                 std::span<const FrameRun> frame_runs) const;

 private:
  Lineage of_rows(size_t recording, int64_t first, int64_t last) const;

  const DataSettings& config_;
  std::vector<size_t> trained_;  // the recordings of the training split's pieces
  std::vector<uint32_t> units_;  // this and the next are by recording
  std::vector<std::array<int64_t, kBlockEnds.size()>> block_ends_;
};

}  // namespace trainhost
