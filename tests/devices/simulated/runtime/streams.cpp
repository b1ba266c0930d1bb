// The runtime's calls for streams and events.
#include <chrono>
#include <utility>

#include "call.hpp"
#include "capture.hpp"
#include "queue.hpp"

using namespace simulated;

namespace {

struct Event {
  Clock point{};
  bool is_captured = false;
  std::chrono::steady_clock::time_point time{};
};

Event& event_of(cudaEvent_t handle) {
  if (handle == nullptr) throw Refusal{cudaErrorInvalidResourceHandle};
  return *reinterpret_cast<Event*>(handle);
}

const Clock& point_for_host(cudaEvent_t event) {
  if (event_of(event).is_captured) spoil_capture(cudaErrorCapturedEvent);
  forbid_in_capture();
  return event_of(event).point;
}

const Clock& point_for_host(cudaStream_t stream) {
  if (is_capturing(stream_of(stream))) spoil_capture();
  forbid_in_capture();
  return stream_of(stream).clock;
}

// A host that keeps asking, and queues nothing more, is waiting.
void query(const Clock& point) {
  constexpr int kPatience = 1000;
  static int64_t asked_at = 0;
  static int times = 0;
  if (has_ended(point)) return;
  times = std::exchange(asked_at, work_count()) == work_count() ? times + 1 : 0;
  if (times < kPatience) throw Refusal{cudaErrorNotReady};
  wait_for(point);
}

}  // namespace

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int /*priority*/) {
  return call(__func__, [&] { *stream = new_stream(flags); });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return cudaStreamCreateWithPriority(stream, flags, 0);
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}

// The stream's queue outlives its handle.
cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return call(__func__, [&] { stream_of(stream); });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return call(__func__, [&] { query(point_for_host(stream)); });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return call(__func__, [&] { wait_for(point_for_host(stream)); });
}

cudaError_t cudaDeviceSynchronize() {
  return call(__func__, [&] {
    forbid_in_capture();
    wait_for(end_of_all_streams());
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return call(__func__, [&] {
    Stream& waiting = stream_of(stream);
    if (event_of(event).is_captured) {
      join_capture(waiting);
    } else if (is_capturing(waiting) && !event_of(event).point.empty()) {
      spoil_capture(cudaErrorStreamCaptureIsolation);
    }
    merge(waiting.clock, event_of(event).point);
    trace(field("stream", waiting.number));
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return call(__func__, [&] { *event = reinterpret_cast<cudaEvent_t>(new Event); });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  return cudaEventCreateWithFlags(event, cudaEventDefault);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return call(__func__, [&] { delete &event_of(event); });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return call(__func__, [&] {
    const Stream& queue = stream_of(stream);
    event_of(event) = {queue.clock, is_capturing(queue), std::chrono::steady_clock::now()};
    trace(field("stream", queue.number));
  });
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned /*flags*/) {
  return cudaEventRecord(event, stream);
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return call(__func__, [&] { query(point_for_host(event)); });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return call(__func__, [&] { wait_for(point_for_host(event)); });
}

// This is the host's time between the two records, which says nothing of a GPU's.
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return call(__func__, [&] {
    if (!has_ended(event_of(start).point) || !has_ended(event_of(end).point))
      throw Refusal{cudaErrorNotReady};
    const auto between = event_of(end).time - event_of(start).time;
    *milliseconds = std::chrono::duration<float, std::milli>(between).count();
  });
}
