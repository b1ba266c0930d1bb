#include "train/evaluation.hpp"

#include <algorithm>
#include <cmath>

namespace trainhost {

void Scorer::add(std::span<const float> logits, int64_t label) {
  const auto highest = std::ranges::max_element(logits);
  const int64_t predicted = highest - logits.begin();
  double total = 0;
  for (const double logit : logits) total += std::exp(logit - *highest);
  loss_sum_ += std::log(total) + (double{*highest} - logits[label]);
  ++classes_[label].actual;
  ++classes_[predicted].predicted;
  if (predicted == label) ++classes_[label].correct;
}

Scores Scorer::scores() const {
  Scores scores;
  double seen_classes = 0;
  for (const Counts& counts : classes_) {
    if (counts.actual + counts.predicted == 0) continue;
    ++seen_classes;
    scores.samples += counts.actual;
    scores.accuracy += static_cast<double>(counts.correct);
    scores.f1 += static_cast<double>(2 * counts.correct) /
                 static_cast<double>(counts.actual + counts.predicted);
  }
  scores.loss = loss_sum_ / static_cast<double>(scores.samples);
  scores.accuracy /= static_cast<double>(scores.samples);
  scores.f1 /= seen_classes;
  return scores;
}

Scores evaluate(Executable& executable, BatchBuffer& buffer, std::span<const Window> windows,
                size_t classes) {
  Scorer scorer(classes);
  std::vector<float> logits(buffer.max_samples() * classes);
  while (!windows.empty()) {
    const BatchView batch =
        buffer.gather(windows.first(std::min(std::ssize(windows), buffer.max_samples())));
    executable.infer(batch, logits.data());
    for (int64_t row = 0; row < batch.samples; ++row) {
      scorer.add(std::span(logits).subspan(row * classes, classes), batch.targets[row]);
    }
    windows = windows.subspan(batch.samples);
  }
  return scorer.scores();
}

}  // namespace trainhost
