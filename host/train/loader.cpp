#include "train/loader.hpp"

#include <algorithm>

namespace trainhost {

Loader::Loader(const TrainingSettings& config, const Dataset& dataset,
               std::span<const PlannedBatch> batches, int64_t workers, int64_t epoch, size_t batch)
    : config_(config), dataset_(dataset), batches_(batches), epoch_(epoch), batch_(batch) {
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
  // L-BFGS needs every pass to be the same function of the weights.
  if (order_.empty() || (batch_ == 0 && !config_.is_lbfgs()))
    order_ = epoch_order(dataset_.training, config_, config_.is_lbfgs() ? 0 : epoch_);
  const PlannedBatch& planned = batches_[batch_];
  const auto first = order_.begin() + planned.first + planned.own.first;
  slot.windows.assign(first, first + planned.own.samples);
  slot.first_place = planned.first_place + planned.own.first;
  slot.first_in_run = (epoch_ * std::ssize(order_)) + planned.first + planned.own.first;
  slot.is_ready = false;
  batch_ = (batch_ + 1) % batches_.size();
  if (batch_ == 0) ++epoch_;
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
