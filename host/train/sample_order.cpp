#include "train/sample_order.hpp"

namespace trainhost {

SampleOrder::Draw SampleOrder::next() {
  // L-BFGS needs every pass to be the same function of the weights.
  if (rows_.empty() || (batch_ == 0 && !config_.is_lbfgs()))
    rows_ = epoch_rows(dataset_.training, config_, config_.is_lbfgs() ? 0 : epoch_);
  const PlannedBatch& planned = batches_[batch_];
  const int64_t first = planned.first + planned.own.first;
  const Draw draw{std::span(rows_).subspan(first, planned.own.samples),
                  planned.first_place + planned.own.first, (epoch_ * std::ssize(rows_)) + first};
  batch_ = (batch_ + 1) % batches_.size();
  if (batch_ == 0) ++epoch_;
  return draw;
}

}  // namespace trainhost
