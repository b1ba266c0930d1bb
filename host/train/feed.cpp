#include "train/feed.hpp"

#include <algorithm>

#include "base/log.hpp"

namespace trainhost {
namespace {

bool suits_keeping(const TrainingSettings& config, const Ranks& ranks,
                   std::span<const PlannedBatch> batches) {
  // A run that ends within its first epoch would copy samples that it never uses.
  const int64_t updates = std::ranges::count_if(batches, &PlannedBatch::ends_update);
  return config.perturbation == 0 && !ranks.are_several() &&
         config.total_updates(updates) >= updates;
}

void copy_samples(const Dataset& dataset, int64_t at_a_time, Executable& executable) {
  const std::span<const Window> windows = dataset.training;
  BatchBuffer buffer(dataset, at_a_time);
  for (int64_t first = 0; first < std::ssize(windows); first += at_a_time) {
    const int64_t count = std::min<int64_t>(at_a_time, std::ssize(windows) - first);
    executable.write_samples(first, buffer.gather(windows.subspan(first, count)));
  }
  logger().debug("the device keeps the {} training samples", windows.size());
}

}  // namespace

uint64_t bytes_kept_on_host(const TrainingSettings& config, const Dataset& dataset) {
  constexpr uint64_t kMostBytes = uint64_t{32} << 20U;
  const int64_t inputs = sdk::element_count(dataset.sample_shape);
  const int64_t targets =
      dataset.task.reconstructs() ? inputs : std::max<int64_t>(dataset.target_size(), 2);
  const uint64_t bytes = dataset.training.size() * (inputs + targets) * sizeof(float);
  return config.perturbation == 0 && !config.num_workers && bytes <= kMostBytes ? bytes : 0;
}

Feed::Feed(const TrainingSettings& config, const Dataset& dataset, const Replica& replica,
           std::span<const PlannedBatch> batches, int64_t epoch, size_t batch)
    : executable_(replica.executable) {
  if (suits_keeping(config, replica.ranks, batches) &&
      (replica.device.info().is_host_cpu == 0 || bytes_kept_on_host(config, dataset) > 0) &&
      executable_.keep_samples(std::ssize(dataset.training))) {
    copy_samples(dataset, batches.front().samples, executable_);
    kept_.emplace(config, dataset, batches, epoch, batch);
  } else {
    workers_ = loader_workers(config.num_workers, replica.device);
    loader_.emplace(config, dataset, batches, workers_, epoch, batch);
  }
}

int64_t Feed::advance() {
  if (kept_) draw_ = kept_->next();
  if (loader_) batch_ = loader_->next();
  return kept_ ? std::ssize(draw_.rows) : batch_.samples;
}

void Feed::train(const ThStep& step, bool updates) {
  if (kept_) {
    executable_.train_on_rows(draw_.rows, draw_.first_place, step, updates);
  } else if (updates) {
    executable_.train_step(batch_, step);
  } else {
    executable_.forward_backward(batch_, step);
  }
}

}  // namespace trainhost
