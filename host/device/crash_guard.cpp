#include "device/crash_guard.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <utility>

#include "base/failure.hpp"

namespace trainhost {
namespace {

constexpr std::array kCrashSignals{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};

std::atomic<int> guards{0};
std::array<char, 4096> last_words{};
size_t last_words_size = 0;
bool installs_handlers = true;
std::array<struct sigaction, NSIG> earlier_actions{};

extern "C" void on_crash(int signal) {
  if (guards > 0) {
    [[maybe_unused]] const ssize_t written =
        write(STDERR_FILENO, last_words.data(), last_words_size);
    _exit(static_cast<int>(ExitCode::backend_unavailable));
  }
  sigaction(signal, &earlier_actions[signal], nullptr);
  raise(signal);
}

}  // namespace

void report_plugin_crashes(const std::string& message) {
  last_words_size = ("error: " + message + "\n").copy(last_words.data(), last_words.size());
  if (!std::exchange(installs_handlers, false)) return;
  struct sigaction action{};
  action.sa_handler = on_crash;
  for (const int signal : kCrashSignals) sigaction(signal, &action, &earlier_actions[signal]);
}

void leave_plugin_crashes_alone() {
  installs_handlers = false;
}

CrashGuard::CrashGuard() {
  ++guards;
}

CrashGuard::~CrashGuard() {
  --guards;
}

}  // namespace trainhost
