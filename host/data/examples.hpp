// Picks a data set's Examples while it is loaded.
#pragma once

#include <span>
#include <vector>

#include "data/dataset.hpp"
#include "data/framing.hpp"

namespace trainhost {

class ExamplePicker {
 public:
  // One of these, while the corpus still has the values that were read.
  void pick_samples(const DataSettings& config, const Corpus& corpus);
  void pick_frames(const DataSettings& config, const Corpus& corpus, const Framing& framing,
                   std::span<const FrameRun> frame_runs);

  // Once the data set is whole, and the frame runs have their places in it.
  Examples finish(const DataSettings& config, const Dataset& dataset,
                  std::span<const FrameRun> frame_runs);

 private:
  void add_rows(const DataSettings& config, const Corpus& corpus, const Recording& recording,
                int64_t first, int64_t rows);

  std::vector<float> raw_;
  std::vector<Window> windows_;
  std::vector<size_t> picked_runs_;
  int64_t frame_ = 0;  // the first of a frame run's first sample
};

}  // namespace trainhost
