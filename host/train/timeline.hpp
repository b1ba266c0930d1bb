// Where a run's time goes.
#pragma once

#include <string_view>
#include <vector>

#include "base/clock.hpp"

namespace trainhost {

class Timeline {
 public:
  // Names are literals.
  struct Event {
    std::string_view name;
    Clock::time_point start;
    Clock::time_point end;
  };

  struct Total {
    std::string_view name;
    double seconds = 0;
    int64_t count = 0;
  };

  // Phases do not nest, so that their totals add up.
  class Phase {
   public:
    Phase(Timeline& timeline, std::string_view name) : timeline_(timeline), name_(name) {}
    Phase(const Phase&) = delete;
    Phase& operator=(const Phase&) = delete;
    ~Phase() { timeline_.add_phase({name_, start_, Clock::now()}); }

    double seconds() const { return seconds_since(start_); }

   private:
    Timeline& timeline_;
    std::string_view name_;
    Clock::time_point start_ = Clock::now();
  };

  // Only if `is_profiling` are events kept, and only the first ones.
  explicit Timeline(bool is_profiling);

  bool is_profiling() const { return is_profiling_; }
  void add_phase(const Event& event) noexcept;
  // These two record details within the phase "train".
  void add_step(Clock::time_point start, Clock::time_point end);
  void add_wait(Clock::time_point start, Clock::time_point end);

  Clock::time_point start() const { return start_; }
  const std::vector<Total>& totals() const { return totals_; }
  const Total& waits() const { return waits_; }
  const std::vector<Event>& events() const { return events_; }

 private:
  void add_detail(const Event& event);

  bool is_profiling_;
  Clock::time_point start_ = Clock::now();
  std::vector<Total> totals_;
  Total waits_{"wait for data"};
  std::vector<Event> events_;
  size_t details_ = 0;
};

}  // namespace trainhost
