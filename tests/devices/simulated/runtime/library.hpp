// What the stand-ins for cuBLAS and cuDNN share. Their headers are not included: a C function may
// ignore the arguments after those that it names, so one line defines a call whose rest is unread.
#pragma once

#include <cuda_runtime_api.h>

#include "call.hpp"
#include "capture.hpp"
#include "launch.hpp"

namespace simulated {

// Stands for an argument that is passed as an integer or a pointer, and is not read.
using Unread = void*;

constexpr int kCudnnExecutionFailed = 5000;

struct Handle {
  cudaStream_t stream = nullptr;
};

// The real libraries allocate on the device here.
inline bool create_handle(const char* call_name, Handle** handle) {
  return call(call_name, [&] {
           forbid_in_capture();
           *handle = new Handle;
           trace();
         }) == cudaSuccess;
}

}  // namespace simulated

// A call that sets or frees something which only arithmetic would read.
#define IGNORED(name)     \
  extern "C" int name() { \
    return 0;             \
  }

#define CREATES_DESCRIPTOR(name)           \
  extern "C" int name(void** descriptor) { \
    *descriptor = simulated::new_handle(); \
    return 0;                              \
  }

// A call that queues arithmetic on its handle's stream, or returns the status `failed`.
#define LAUNCHES(name, failed)                                                         \
  extern "C" int name(const simulated::Handle* handle) {                               \
    return simulated::launch_for(#name, handle->stream) == cudaSuccess ? 0 : (failed); \
  }
