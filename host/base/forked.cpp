#include "base/forked.hpp"

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <vector>

#include "base/failure.hpp"
#include "base/interrupt.hpp"

#ifdef __linux__
#include <sys/prctl.h>
#endif

namespace trainhost {
namespace {

constexpr int kPollMilliseconds = 10;

// The terminal sends Ctrl-C to the copy too, which would then take the parent's for a second one.
void follow_parent([[maybe_unused]] pid_t parent) {
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGINT);
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
#ifdef __linux__
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) std::raise(SIGKILL);
#endif
}

int exit_code_of(pid_t pid) {
  int status = 0;
  while (waitpid(pid, &status, 0) < 0 && errno == EINTR) continue;
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace

Forks::~Forks() {
  for (const auto& [number, copy] : running_) {
    kill(copy.pid, SIGTERM);
    close(copy.pipe);
  }
  for (const auto& [number, copy] : running_) exit_code_of(copy.pid);
}

std::optional<int> Forks::fork() {
  const pid_t parent = getpid();
  std::array ends{-1, -1};
  const pid_t pid = pipe(ends.data()) == 0 ? ::fork() : -1;
  if (pid < 0) {
    const int error = errno;
    for (const int end : ends) close(end);
    fail(ExitCode::unexpected, "cannot start a process: {}; set training.num_threads: 1",
         std::strerror(error));
  }
  close(ends[pid == 0 ? 0 : 1]);
  if (pid > 0) return running_.emplace(count_++, Running{pid, ends[0]}).first->first;
  follow_parent(parent);
  for (const auto& [number, sibling] : std::exchange(running_, {})) close(sibling.pipe);
  report_pipe_ = ends[1];
  return std::nullopt;
}

void Forks::exit(const std::string& report) const {
  std::FILE* pipe = fdopen(report_pipe_, "w");
  const bool is_sent = pipe != nullptr &&
                       std::fwrite(report.data(), 1, report.size(), pipe) == report.size() &&
                       std::fflush(pipe) == 0;
  _exit(is_sent ? 0 : 1);
}

void Forks::poll() {
  std::vector<pollfd> pipes;
  for (const auto& [number, copy] : running_) {
    if (pending_interrupt() != 0) kill(copy.pid, SIGTERM);
    pipes.push_back({copy.pipe, POLLIN, 0});
  }
  if (::poll(pipes.data(), pipes.size(), kPollMilliseconds) <= 0) return;
  auto next = running_.begin();
  for (const pollfd& pipe : pipes) {
    const auto current = next++;
    if (pipe.revents == 0) continue;
    Running& copy = current->second;
    std::array<char, 65536> bytes;
    const ssize_t count = read(pipe.fd, bytes.data(), bytes.size());
    if (count > 0) copy.report.append(bytes.data(), count);
    if (count > 0 || (count < 0 && errno == EINTR)) continue;
    close(pipe.fd);
    ended_[current->first] = {exit_code_of(copy.pid), std::move(copy.report)};
    running_.erase(current);
  }
}

void Forks::kill_all() {
  for (const auto& [number, copy] : running_) {
    kill(copy.pid, SIGKILL);
    close(copy.pipe);
  }
  for (const auto& [number, copy] : std::exchange(running_, {})) exit_code_of(copy.pid);
}

void Forks::wait_until(size_t most) {
  while (running_.size() > most) poll();
}

std::optional<Forks::Ending> Forks::take(int number) {
  auto ended = ended_.extract(number);
  return ended ? std::optional(std::move(ended.mapped())) : std::nullopt;
}

}  // namespace trainhost
