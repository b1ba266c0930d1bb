#include "train/batches.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "random.hpp"

namespace trainhost {

std::vector<PlannedBatch> plan_batches(int64_t samples, int64_t batch_size, int64_t accumulation,
                                       bool needs_two) {
  std::vector<PlannedBatch> batches;
  for (int64_t first = 0; first < samples; first += batch_size) {
    batches.push_back({.first = first, .samples = std::min(batch_size, samples - first)});
  }
  if (needs_two && batches.size() > 1 && batches.back().samples == 1) {
    batches.pop_back();
    ++batches.back().samples;
  }
  for (int64_t start = 0; start < std::ssize(batches); start += accumulation) {
    const auto update =
        std::span(batches).subspan(start, std::min(accumulation, std::ssize(batches) - start));
    for (PlannedBatch& batch : update) {
      batch.first_place = batch.first - update.front().first;
      batch.update_samples = update.back().first + update.back().samples - update.front().first;
    }
  }
  return batches;
}

std::vector<Window> epoch_order(const std::vector<Window>& windows, const Config& config,
                                int64_t epoch) {
  std::vector<Window> order = windows;
  if (config.sampler == "shuffle") {
    Random(config.seed, Random::Purpose::order, epoch).shuffle(std::span(order));
  }
  return order;
}

double scheduled_rate(const Config& config, int64_t epoch) {
  if (config.lr_scheduler == "none") return config.learning_rate;
  const double progress = static_cast<double>(epoch) / static_cast<double>(config.training_epochs);
  return config.learning_rate * (1 + std::cos(std::numbers::pi * progress)) / 2;
}

BatchBuffer::BatchBuffer(const Dataset& dataset, int64_t max_samples)
    : dataset_(dataset),
      inputs_(max_samples * sdk::element_count(dataset.sample_shape)),
      targets_(max_samples) {}

BatchView BatchBuffer::gather(std::span<const Window> windows, int64_t first_place) {
  dataset_.gather(windows, inputs_.data(), targets_.data());
  return {std::ssize(windows), first_place, inputs_.data(), targets_.data()};
}

}  // namespace trainhost
