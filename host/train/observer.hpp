// What the training loop tells the layers above it. The loop itself writes no file.
#pragma once

#include "base/clock.hpp"
#include "train/state.hpp"

namespace trainhost {

class Trainer;

class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  // Called after every update, so it must be cheap. The device may still be at work.
  virtual void on_update(const TrainingState& /*state*/, Clock::time_point /*now*/) {}
  // Called after a validation, on every rank. Returns why training should stop, or nothing.
  virtual std::string reason_to_stop(const Record& /*record*/) { return ""; }
  virtual void on_record(const Record& /*record*/, bool /*is_last*/) {}
  // The loop pauses at this time, if no record is due before it.
  virtual Clock::time_point next_pause() const { return Clock::time_point::max(); }
  // Called while the device is idle and training will go on, so a checkpoint may be taken.
  virtual void on_pause(Trainer& /*trainer*/) {}
};

}  // namespace trainhost
