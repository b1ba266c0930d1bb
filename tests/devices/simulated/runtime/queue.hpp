// The streams' queues, on the slowest GPU that CUDA allows: work ends only when the host waits for
// it. So a missing wait shows in every run, and not only when the timing is unlucky.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>

namespace simulated {

// A vector clock: for each stream's number, the last of its work that comes before this point.
using Clock = std::map<int, int64_t>;

struct Stream {
  int number = 0;      // 0 is the default stream
  bool blocks = true;  // whether it takes turns with the default stream
  Clock clock{};
};

Stream& stream_of(cudaStream_t handle);
cudaStream_t new_stream(unsigned flags);

struct Work {
  enum class Kind : uint8_t { kernel, replay, sum, fill, upload, download, copy };
  Kind kind = Kind::kernel;
  std::string name{};  // of a kernel
  // Only fills and copies say what they touch. A kernel's arguments are opaque.
  void* to = nullptr;
  const void* from = nullptr;
  size_t bytes = 0;
};

// Traces the work, and adds it to the stream's queue or to the graph that the stream captures.
void submit(cudaStream_t handle, const Work& work);
// Adds one node of a replayed graph to the queue, without a line in the trace.
void enqueue(Stream& stream, const Work& work);

void merge(Clock& into, const Clock& other);
bool has_ended(const Clock& point);
Clock end_of_all_streams();
// The host waits for all work up to `point`. The trace names the newest work that it waited for.
void wait_for(const Clock& point);

}  // namespace simulated
