#include "train/timeline.hpp"

#include <algorithm>

namespace trainhost {
namespace {

constexpr size_t kMostPhaseNames = 32;
constexpr size_t kMostPhases = 10'000;
constexpr size_t kMostDetails = 10'000;

}  // namespace

Timeline::Timeline(bool is_profiling) : is_profiling_(is_profiling) {
  // Room is reserved so that a Phase's destructor allocates nothing.
  totals_.reserve(kMostPhaseNames);
  if (is_profiling) events_.reserve(kMostPhases + kMostDetails);
}

void Timeline::add_phase(const Event& event) noexcept {
  auto total = std::ranges::find(totals_, event.name, &Total::name);
  if (total == totals_.end()) total = totals_.insert(total, {event.name});
  total->seconds += seconds_between(event.start, event.end);
  ++total->count;
  if (is_profiling_ && events_.size() - details_ < kMostPhases) events_.push_back(event);
}

void Timeline::add_step(Clock::time_point start, Clock::time_point end) {
  add_detail({"step", start, end});
}

void Timeline::add_wait(Clock::time_point start, Clock::time_point end) {
  waits_.seconds += seconds_between(start, end);
  ++waits_.count;
  add_detail({waits_.name, start, end});
}

void Timeline::add_detail(const Event& event) {
  if (!is_profiling_ || details_ == kMostDetails) return;
  events_.push_back(event);
  ++details_;
}

}  // namespace trainhost
