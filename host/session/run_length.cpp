#include "session/run_length.hpp"

#include <algorithm>
#include <cmath>

namespace trainhost {
namespace {

double batches_of(size_t samples, int64_t batch_size) {
  return std::ceil(static_cast<double>(samples) / static_cast<double>(batch_size));
}

double scoring_steps(const Config& config, const Dataset& dataset, int64_t batch_size,
                     double validations) {
  size_t samples = dataset.validation.size();
  if (config.validation_samples > 0) samples = std::min<size_t>(samples, config.validation_samples);
  const double validation = validations * batches_of(samples, batch_size);
  return (validation + batches_of(dataset.test.size(), batch_size)) / 3;
}

}  // namespace

int64_t expected_batch(const Config& config, const Dataset& dataset) {
  const int64_t samples = std::max<int64_t>(std::ssize(dataset.training), 1);
  return std::min(config.batch_size.value_or(1024), samples);
}

int64_t quantization_epochs(const Config& config) {
  const int64_t usual =
      std::max<int64_t>(config.task.least_quantization_epochs, config.training_epochs / 5);
  return config.quantization_epochs.value_or(config.quantization_method == "QAT" ? usual : 3);
}

double float_stage_steps(const Config& config, const Dataset& dataset, int64_t batch_size) {
  if (config.skip_train) return scoring_steps(config, dataset, batch_size, 1);
  const double batches = std::max(batches_of(dataset.training.size(), batch_size), 1.0);
  const double in_epoch =
      config.is_lbfgs()
          ? 1
          : std::ceil(batches / static_cast<double>(config.gradient_accumulation_steps));
  const auto updates = static_cast<double>(config.total_updates(std::llround(in_epoch)));
  const double period = config.validate_every_steps > 0
                            ? static_cast<double>(config.validate_every_steps)
                            : in_epoch * static_cast<double>(config.validate_every_epochs);
  const double validations = 1 + (period > 0 ? std::floor(updates / period) : 0);
  return (updates / in_epoch * batches) + scoring_steps(config, dataset, batch_size, validations);
}

double quantization_stage_steps(const Config& config, const Dataset& dataset, int64_t batch_size) {
  const auto epochs = static_cast<double>(quantization_epochs(config));
  return (epochs * batches_of(dataset.training.size(), batch_size)) +
         scoring_steps(config, dataset, batch_size, epochs);
}

}  // namespace trainhost
