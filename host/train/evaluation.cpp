#include "train/evaluation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "random.hpp"

namespace trainhost {

HeldOut::HeldOut(const Config& config, const Dataset& dataset) {
  for (size_t i = 0; i < dataset.validation.size(); ++i) {
    (config.conformal && i % 2 == 0 ? calibration : validation).push_back(dataset.validation[i]);
  }
  if (config.task == Task::anomaly_detection) {
    const std::span<const Window> normal =
        validation.empty() ? original_training(config, dataset) : validation;
    calibration.assign(normal.begin(), normal.end());
  }
  if (config.validation_samples > 0 && config.validation_samples < std::ssize(validation)) {
    std::vector<uint8_t> is_drawn(validation.size());
    std::fill_n(is_drawn.begin(), config.validation_samples, 1);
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
              Scorer& scorer) {
  const int64_t inputs = executable.input_size();
  const int64_t outputs = executable.output_size();
  std::vector<float> results(buffer.max_samples() * outputs);
  while (!windows.empty()) {
    const BatchView batch =
        buffer.gather(windows.first(std::min(std::ssize(windows), buffer.max_samples())));
    executable.infer(batch, results.data());
    for (int64_t row = 0; row < batch.samples; ++row) {
      scorer.add({windows[row], std::span(batch.inputs + (row * inputs), inputs),
                  std::span(results).subspan(row * outputs, outputs)});
    }
    windows = windows.subspan(batch.samples);
  }
}

}  // namespace trainhost
