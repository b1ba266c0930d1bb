// training.stop_command: a program of the user's that may end the run after a validation.
#pragma once

#include "config/settings.hpp"
#include "device/ranks/ranks.hpp"
#include "train/observer.hpp"
#include "train/timeline.hpp"

namespace trainhost {

class StopCommandObserver final : public Observer {
 public:
  StopCommandObserver(StopCommand command, double timeout, Ranks& ranks, Timeline& timeline)
      : command_(std::move(command)), timeout_(timeout), ranks_(ranks), timeline_(timeline) {}

  // Rank 0 gives the command the record, as a line of JSON. A command that fails costs a warning,
  // and stops nothing.
  std::string reason_to_stop(const Record& record) override;

 private:
  bool asks_to_stop(const std::string& json) const;

  StopCommand command_;
  double timeout_;
  Ranks& ranks_;
  Timeline& timeline_;
};

}  // namespace trainhost
