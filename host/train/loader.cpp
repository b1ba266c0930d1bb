#include "train/loader.hpp"

#include <algorithm>

namespace trainhost {

Loader::Loader(const TrainingSettings& config, const Dataset& dataset,
               std::span<const PlannedBatch> batches, int64_t workers, int64_t epoch, size_t batch)
    : config_(config), dataset_(dataset), order_(config, dataset, batches, epoch, batch) {
  const int64_t largest = std::max(batches.front().own.samples, batches.back().own.samples);
  for (int64_t i = 0; i < buffers(workers); ++i) slots_.push_back({BatchBuffer(dataset, largest)});
  for (int64_t i = 0; i < workers; ++i) workers_.emplace_back(&Loader::work, this);
}

Loader::~Loader() {
  {
    const std::scoped_lock lock(mutex_);
    is_closing_ = true;
  }
  has_request_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void Loader::choose_samples(Slot& slot) {
  const SampleOrder::Draw draw = order_.next();
  slot.windows.clear();
  for (const int64_t row : draw.rows) slot.windows.push_back(dataset_.training[row]);
  slot.first_place = draw.first_place;
  slot.first_in_run = draw.first_in_run;
  slot.is_ready = false;
}

BatchView Loader::assemble(Slot& slot) const {
  const BatchView batch = slot.buffer.gather(slot.windows, slot.first_place);
  slot.buffer.perturb(config_, batch.samples, slot.first_in_run);
  return batch;
}

BatchView Loader::next() {
  if (workers_.empty()) {
    Slot& slot = slots_.front();
    choose_samples(slot);
    return assemble(slot);
  }
  std::unique_lock lock(mutex_);
  while (requested_ < taken_ + slots_.size()) {
    choose_samples(slots_[requested_++ % slots_.size()]);
    has_request_.notify_one();
  }
  const Slot& slot = slots_[taken_++ % slots_.size()];
  has_batch_.wait(lock, [&] { return slot.is_ready; });
  return slot.view;
}

void Loader::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    has_request_.wait(lock, [&] { return is_closing_ || claimed_ < requested_; });
    if (is_closing_) return;
    Slot& slot = slots_[claimed_++ % slots_.size()];
    lock.unlock();
    slot.view = assemble(slot);
    lock.lock();
    slot.is_ready = true;
    has_batch_.notify_one();
  }
}

}  // namespace trainhost
