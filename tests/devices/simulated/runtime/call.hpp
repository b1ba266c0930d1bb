// What every call of the stand-in shares: one lock, the trace, and the failures on demand.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace simulated {

// Each is read from the variable SIMULATED_GPU_ and its name in capitals.
struct Settings {
  int64_t count;      // of GPUs
  int64_t memory;     // bytes
  int64_t driver;     // 1000 * major + 10 * minor of the newest CUDA that it runs
  int64_t lost_at;    // from this piece of work on, the device is gone
  int64_t full_at;    // from this piece of work on, another process holds all the free memory
  const char* trace;  // a folder, in which each process writes its calls to PID.jsonl
  const char* usage;  // a folder, in which each process keeps the file PID for nvidia-smi
};
const Settings& settings();

// Ends a call with an error.
struct Refusal {
  cudaError_t status;
};

// Runs the body of the call `name`, unless the driver is too old or the device is lost.
cudaError_t call(const char* name, const std::function<void()>& body);
// For the calls that only ask the driver, and so still answer when the device is lost.
cudaError_t ask(const char* name, const std::function<void()>& body);
// The calling thread's last error, as cudaPeekAtLastError gives it.
cudaError_t& last_error();
bool is_lost();

// Counts a kernel, a copy or a replay, and returns its number, from 1.
int64_t count_work();
int64_t work_count();

// Adds the current call to the trace. `fields` are made by field().
void trace(const std::string& fields = "");
std::string field(std::string_view name, int64_t value);
std::string field(std::string_view name, std::string_view text);
// Traces that the current call breaks a rule. A real GPU would often go on, with wrong numbers.
void report(std::string_view violation);

// State is never destroyed, because LibTorch still calls from its own static destructors.
template <class State>
State& lasting() {
  static auto* const state = new State;
  return *state;
}

// A handle that points to nothing, and differs from all the others.
void* new_handle();

}  // namespace simulated
