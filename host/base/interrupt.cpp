#include "base/interrupt.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>

namespace trainhost {
namespace {

std::atomic<int> noted{0};

extern "C" void on_interrupt(int signal) {
  // timeout, systemd and Slurm may deliver one request to stop as several SIGTERMs.
  int earlier = 0;
  if (!noted.compare_exchange_strong(earlier, signal) && signal == SIGINT) _exit(128 + signal);
}

}  // namespace

void catch_interrupts() {
  struct sigaction action{};
  action.sa_handler = on_interrupt;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  sigaction(SIGUSR1, &action, nullptr);  // the one that mpirun and srun pass on without a deadline
  // A closed pipe, as with `trainhost ... | head`, must not cost the run.
  action.sa_handler = SIG_IGN;
  sigaction(SIGPIPE, &action, nullptr);
  // A limit on file sizes is then an error of the write, as a full disk is.
  sigaction(SIGXFSZ, &action, nullptr);
}

void note_interrupt(int signal) {
  noted = signal;
}

int pending_interrupt() {
  return noted.load(std::memory_order_relaxed);
}

}  // namespace trainhost
