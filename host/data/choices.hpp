// The open keys that say how the data is read and prepared. docs/training.md gives the rules.
#pragma once

#include <span>

#include "data/corpus.hpp"
#include "data/framing.hpp"

namespace trainhost {

// Fewer independent validation samples than this cannot tell two good epochs apart.
inline constexpr int64_t kEnoughToJudge = 100;

// Chooses the keys that reading depends on, and that need no data.
void choose_before_reading(DataSettings& config);

// The rate of the sound in `files`, if the config leaves it open.
void choose_sampling_rate(DataSettings& config, std::span<const DataFile> files);

// Divides the corpus by the scale, if that is chosen here.
void choose_from_corpus(DataSettings& config, Corpus& corpus);

// The copies of each of `originals` training clips. Other data has had its number chosen already.
void choose_copies(DataSettings& config, const Corpus& corpus, size_t originals);

void choose_log_threshold(DataSettings& config, const Corpus& corpus, const Framing& framing,
                          std::span<const FrameRun> frame_runs);

}  // namespace trainhost
