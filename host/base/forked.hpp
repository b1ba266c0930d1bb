// Copies of this process, which share its memory until either writes to it. Each ends by sending a
// report.
#pragma once

#include <map>
#include <optional>
#include <string>

namespace trainhost {

// macOS's own libraries may not be used after a fork.
#ifdef __linux__
inline constexpr bool kCanFork = true;
#else
inline constexpr bool kCanFork = false;
#endif

class Forks {
 public:
  struct Ending {
    int exit_code = 0;  // 128 plus the signal, if one ended it
    std::string report;
  };

  Forks() = default;
  Forks(const Forks&) = delete;
  Forks& operator=(const Forks&) = delete;
  // Interrupts those that still run, and waits for them.
  ~Forks();

  // Returns the copy's number in this process, and nothing in the copy, which has only the calling
  // thread. A copy gets this process's interrupt as SIGTERM, and dies with it.
  std::optional<int> fork();
  bool is_copy() const { return report_pipe_ >= 0; }
  // For a copy.
  [[noreturn]] void exit(const std::string& report) const;

  size_t running() const { return running_.size(); }
  // Returns once at most this many are running.
  void wait_until(size_t most);
  // Reads their reports for a few milliseconds at most.
  void poll();
  // Ends those that still run at once, without their reports.
  void kill_all();
  // Once for each copy; nothing if it was still running at the last wait.
  std::optional<Ending> take(int number);

 private:
  struct Running {
    int pid;
    int pipe;
    std::string report{};
  };

  std::map<int, Running> running_;
  std::map<int, Ending> ended_;
  int count_ = 0;
  int report_pipe_ = -1;
};

}  // namespace trainhost
