// The processes that train one model together. With one, every call here does nothing.
//
// All ranks make the same calls in the same order, and each call starts with an exchange of
// statuses. A rank that has failed answers the next exchange of statuses with its failure,
// whichever call the others are in, and they throw it too. So all end together, with one message
// and one exit code.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/failure.hpp"
#include "device/ranks/mpi_calls.hpp"
#include "device/ranks/rank.hpp"
#include "device/ranks/watchdog.hpp"

namespace trainhost {

class Ranks {
 public:
  // What the ranks add up once an update.
  struct StepStatus {
    double loss_sum = 0;
    bool pauses = false;
  };

  static Ranks& alone();
  // Meets the other processes, if a launcher has started several.
  void join();
  // The last call, with this rank's failure if it has one. Returns what is for this process to
  // report: on rank 0, the failure of them all.
  std::optional<Failure> leave(const std::optional<Failure>& own);
  void set_timeout(double seconds);

  Rank rank() const { return rank_; }
  bool is_first() const { return rank_.index == 0; }
  bool are_several() const { return rank_.count > 1; }
  // The ranks on this machine, in order, and this one's place among them.
  const std::vector<int64_t>& neighbours() const { return neighbours_; }
  int64_t local_rank() const;
  // The number of those ranks that may run on some of this one's processors, with itself.
  int64_t core_sharers() const { return core_sharers_; }

  // The signal that any rank had noted by the last call, or 0.
  int interrupt() const;
  // Adds up the losses, and pauses if any does.
  StepStatus all_reduce(StepStatus own) { return are_several() ? exchange_status(own, 0) : own; }
  void barrier() { all_reduce(StepStatus()); }
  bool any(bool own) { return all_reduce(StepStatus{.pauses = own}).pauses; }
  void all_reduce(std::span<float> values);
  void all_reduce(std::span<double> values);
  double mean(double own);
  // Each rank has an equal part of `parts`, and gets the others'.
  void all_gather(std::span<float> parts);
  std::vector<std::string> all_gather(const std::string& own);
  // Rank 0's.
  std::string broadcast(std::string text);
  // Has rank 0 show the warnings that only others have had.
  void share_warnings();

  // Around a wait for a collective of the device's own.
  Watchdog::Watch watch() { return Watchdog::Watch(watchdog_); }
  // Broadcasts within such a wait, for a plugin that joins its devices. Returns null, or why it
  // failed.
  const char* broadcast_unannounced(std::span<char> bytes) const;

 private:
  // `size` is that of the collective that follows, on which all must agree.
  StepStatus exchange_status(StepStatus own, size_t size,
                             const std::optional<Failure>& failure = {});
  std::vector<std::string> gather_texts(const std::string& own);
  Failure gather_failure(const std::optional<Failure>& own);
  template <class Call, class... Arguments>
  void run(Call call, Arguments... arguments);
  void find_neighbours();

  const MpiCalls* mpi_ = nullptr;
  Watchdog watchdog_;
  Rank rank_;
  std::vector<int64_t> neighbours_{0};
  int64_t core_sharers_ = 1;
  int interrupt_ = 0;
  std::optional<Failure> failure_;  // that all know of
  bool is_cut_off_ = false;         // no further collective can work
};

}  // namespace trainhost
