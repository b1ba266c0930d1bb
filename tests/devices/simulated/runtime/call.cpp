#include "call.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <limits>
#include <mutex>

namespace simulated {
namespace {

// Any driver of a major release runs all of that release's runtimes.
constexpr int64_t kOldestDriver = int64_t{CUDART_VERSION / 1000} * 1000;

std::atomic<int64_t> work_so_far = 0;
thread_local const char* current_call = "";

int64_t setting(const char* variable, int64_t otherwise) {
  const char* text = std::getenv(variable);
  return text == nullptr ? otherwise : std::stoll(text);
}

int open_trace() {
  const char* folder = settings().trace;
  if (folder == nullptr) return -1;
  const std::string file = std::string(folder) + "/" + std::to_string(getpid()) + ".jsonl";
  return open(file.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
}

}  // namespace

const Settings& settings() {
  constexpr int64_t kNever = std::numeric_limits<int64_t>::max();
  static const Settings given{.count = setting("SIMULATED_GPU_COUNT", 1),
                              .memory = setting("SIMULATED_GPU_MEMORY", int64_t{80} << 30),
                              .driver = setting("SIMULATED_GPU_DRIVER", CUDART_VERSION),
                              .lost_at = setting("SIMULATED_GPU_LOST_AT", kNever),
                              .full_at = setting("SIMULATED_GPU_FULL_AT", kNever),
                              .trace = std::getenv("SIMULATED_GPU_TRACE"),
                              .usage = std::getenv("SIMULATED_GPU_USAGE")};
  return given;
}

cudaError_t ask(const char* name, const std::function<void()>& body) {
  const std::scoped_lock lock(lasting<std::mutex>());
  current_call = name;
  try {
    if (settings().driver < kOldestDriver) throw Refusal{cudaErrorInsufficientDriver};
    if (settings().count == 0) throw Refusal{cudaErrorNoDevice};
    body();
    return cudaSuccess;
  } catch (const Refusal& refusal) {
    if (refusal.status == cudaErrorNotReady) return refusal.status;
    trace(field("error", refusal.status));
    return last_error() = refusal.status;
  }
}

cudaError_t call(const char* name, const std::function<void()>& body) {
  return ask(name, [&] {
    if (is_lost()) throw Refusal{cudaErrorLaunchFailure};
    body();
  });
}

cudaError_t& last_error() {
  thread_local cudaError_t status = cudaSuccess;
  return status;
}

bool is_lost() {
  return work_so_far >= settings().lost_at;
}

int64_t count_work() {
  return ++work_so_far;
}

int64_t work_count() {
  return work_so_far;
}

// Unbuffered, so that the trace of a process that crashes is whole.
void trace(const std::string& fields) {
  static const int file = open_trace();
  if (file < 0) return;
  const std::string line = R"({"call":")" + std::string(current_call) + '"' + fields + "}\n";
  if (write(file, line.data(), line.size()) != std::ssize(line)) std::abort();
}

std::string field(std::string_view name, int64_t value) {
  return ",\"" + std::string(name) + "\":" + std::to_string(value);
}

std::string field(std::string_view name, std::string_view text) {
  return ",\"" + std::string(name) + "\":\"" + std::string(text) + '"';
}

void report(std::string_view violation) {
  trace(field("violation", violation));
}

void* new_handle() {
  return new char;
}

}  // namespace simulated
