// Ends the process when it has waited too long for the other ranks. Neither MPI nor NCCL can give
// up a wait, and the launcher ends the rest of a job once one of its processes has failed.
#pragma once

#include <atomic>
#include <cstdint>
#include <thread>

namespace trainhost {

class Watchdog {
 public:
  class Watch {
   public:
    explicit Watch(Watchdog& dog) : dog_(dog) { ++dog_.edges_; }
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch() { ++dog_.edges_; }

   private:
    Watchdog& dog_;
  };

  // The timeout is in seconds; 0 is no limit. Watches do not nest.
  void set_timeout(double seconds);

  std::atomic<int> rank = 0;  // for the message

 private:
  void guard(const std::stop_token& stop, double seconds) const;

  std::atomic<uint64_t> edges_ = 0;  // starts and ends of watches, so it is odd during one
  std::jthread thread_;
};

}  // namespace trainhost
