#include "train/evaluation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/random.hpp"
#include "data/folds.hpp"

namespace trainhost {

HeldOut::HeldOut(const TrainingSettings& training, const InferenceSettings& config,
                 const Dataset& dataset) {
  for (size_t i = 0; i < dataset.validation.size(); ++i) {
    (config.conformal && is_for_calibration(i) ? calibration : validation)
        .push_back(dataset.validation[i]);
  }
  if (config.task.reconstructs()) {
    const std::span<const Window> normal =
        validation.empty() ? dataset.original_training() : validation;
    calibration.assign(normal.begin(), normal.end());
  }
  if (training.validation_samples > 0 && training.validation_samples < std::ssize(validation)) {
    std::vector<uint8_t> is_drawn(validation.size());
    std::fill_n(is_drawn.begin(), training.validation_samples, 1);
    Random(config.seed, Random::Purpose::validation, 0).shuffle(std::span(is_drawn));
    std::vector<Window> drawn;
    for (size_t i = 0; i < validation.size(); ++i) {
      if (is_drawn[i] != 0) drawn.push_back(validation[i]);
    }
    validation = std::move(drawn);
  }
  const int64_t count = std::ssize(calibration);
  if (config.conformal && conformal_rank(count, config.interval_level) > count) {
    config.reject(
        "testing.conformal",
        fmt::format(
            "an interval_level of {:g} needs {} validation samples, and there are "
            "{}; give validation more, or lower the level",
            config.interval_level,
            (2 * std::ceil((config.interval_level / (1 - config.interval_level)) - 1e-9)) - 1,
            dataset.validation.size()));
  }
}

void evaluate(Executable& executable, BatchBuffer& buffer, std::span<const Window> windows,
              Scorer& scorer, Ranks& ranks) {
  const int64_t inputs = executable.input_size();
  const int64_t outputs = executable.output_size();
  const int64_t most = buffer.max_samples();
  const Rank own_rank = ranks.rank();
  std::vector<float> results(own_rank.count * most * outputs);
  for (int64_t first = 0; first < std::ssize(windows); first += own_rank.count * most) {
    const auto batch_of = [&](int64_t rank) {
      const int64_t start = std::min<int64_t>(first + (rank * most), std::ssize(windows));
      return windows.subspan(start, std::min<int64_t>(most, std::ssize(windows) - start));
    };
    BatchView batch = buffer.gather(batch_of(own_rank.index));
    if (batch.samples > 0) executable.infer(batch, &results[own_rank.index * most * outputs]);
    ranks.all_gather(results);
    for (int64_t rank = 0; rank < own_rank.count; ++rank) {
      const std::span<const Window> own = batch_of(rank);
      if (own_rank.count > 1 && scorer.reads_inputs()) batch = buffer.gather(own);
      for (int64_t row = 0; row < std::ssize(own); ++row) {
        scorer.add({own[row],
                    std::span(batch.inputs + (row * inputs), scorer.reads_inputs() ? inputs : 0),
                    std::span(results).subspan(((rank * most) + row) * outputs, outputs)});
      }
    }
  }
}

}  // namespace trainhost
