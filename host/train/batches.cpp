#include "train/batches.hpp"

#include <trainhost/dropout.h>

#include <algorithm>
#include <numeric>

#include "base/random.hpp"
#include "train/class_weights.hpp"
#include "train/perturbation.hpp"

namespace trainhost {

Share share_of(int64_t samples, Rank own_rank, bool needs_two) {
  const int64_t takers = std::clamp<int64_t>(needs_two ? samples / 2 : samples, 1, own_rank.count);
  if (own_rank.index >= takers) return {samples, 0};
  const int64_t least = samples / takers;
  const int64_t longer = samples % takers;
  return {(own_rank.index * least) + std::min(own_rank.index, longer),
          least + (own_rank.index < longer ? 1 : 0)};
}

std::vector<PlannedBatch> plan_batches(int64_t samples, int64_t batch_size, int64_t accumulation,
                                       bool needs_two, Rank own_rank) {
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
      batch.own = share_of(batch.samples, own_rank, needs_two);
    }
  }
  return batches;
}

std::vector<int64_t> epoch_rows(const std::vector<Window>& windows, const TrainingSettings& config,
                                int64_t epoch) {
  std::vector<int64_t> rows(windows.size());
  std::iota(rows.begin(), rows.end(), 0);
  Random random(config.seed, Random::Purpose::order, epoch);
  if (config.sampler == "shuffle") random.shuffle(std::span(rows));
  if (!config.weight_of_class.empty()) {
    rows = weighted_draw(rows, windows, config.weight_of_class, random);
    random.shuffle(std::span(rows));
  }
  if (config.sampler != "balanced") return rows;
  std::vector<std::vector<int64_t>> classes(std::ranges::max(windows, {}, &Window::label).label +
                                            1);
  for (int64_t row = 0; row < std::ssize(windows); ++row)
    classes[windows[row].label].push_back(row);
  std::erase_if(classes, [](const auto& members) { return members.empty(); });
  for (int64_t& row : rows) {
    const std::vector<int64_t>& members = classes[random.below(classes.size())];
    row = members[random.below(members.size())];
  }
  return rows;
}

std::vector<Window> epoch_order(const std::vector<Window>& windows, const TrainingSettings& config,
                                int64_t epoch) {
  std::vector<Window> order;
  order.reserve(windows.size());
  for (const int64_t row : epoch_rows(windows, config, epoch)) order.push_back(windows[row]);
  return order;
}

BatchBuffer::BatchBuffer(const Dataset& dataset, int64_t max_samples)
    : dataset_(dataset),
      inputs_(max_samples * sdk::element_count(dataset.sample_shape)),
      classes_(max_samples),
      targets_(max_samples * dataset.target_size()) {}

BatchView BatchBuffer::gather(std::span<const Window> windows, int64_t first_place) {
  dataset_.gather(windows, inputs_.data(), classes_.data());
  BatchView batch{std::ssize(windows), first_place, inputs_.data(), classes_.data()};
  if (dataset_.task.reconstructs()) batch.targets = inputs_.data();
  if (targets_.empty()) return batch;
  float* next = targets_.data();
  for (const Window& window : windows)
    next = std::ranges::copy(dataset_.targets_of(window), next).out;
  batch.targets = targets_.data();
  return batch;
}

void BatchBuffer::perturb(const TrainingSettings& config, int64_t samples, int64_t first) {
  if (config.perturbation == 0) return;
  const int64_t size = sdk::element_count(dataset_.sample_shape);
  const auto key = static_cast<uint32_t>(
      Random(config.seed, Random::Purpose::perturbation, 0).below(UINT32_MAX));
  Perturber perturber;
  for (int64_t i = 0; i < samples; ++i) {
    perturber.perturb(std::span(inputs_).subspan(i * size, size), dataset_.channels,
                      config.perturbation, th_mix(key ^ th_mix(static_cast<uint32_t>(first + i))));
  }
}

}  // namespace trainhost
