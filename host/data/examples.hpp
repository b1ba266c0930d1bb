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
  void pick_samples(const Config& config, const Corpus& corpus);
  void pick_frames(const Config& config, const Corpus& corpus, const Framing& framing,
                   std::span<const Strip> strips);

  // Once the data set is whole, and the strips have their places in it.
  Examples finish(const Config& config, const Dataset& dataset, std::span<const Strip> strips);

 private:
  void add_rows(const Config& config, const Corpus& corpus, const Recording& recording,
                int64_t first, int64_t rows);

  std::vector<float> raw_;
  std::vector<Window> windows_;
  std::vector<size_t> strips_;
  int64_t frame_ = 0;  // the first of a strip's first sample
};

}  // namespace trainhost
