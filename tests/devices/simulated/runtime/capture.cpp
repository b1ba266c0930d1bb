#include "capture.hpp"

#include <optional>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "call.hpp"
#include "memory.hpp"

using namespace simulated;

namespace {

using Graph = std::vector<Work>;

struct Capture {
  unsigned long long id;
  cudaStreamCaptureMode mode;
  std::thread::id thread;
  int origin;
  std::set<int> streams;
  Graph graph{};
  bool is_spoiled = false;
};

std::optional<Capture>& current_capture() {
  return lasting<std::optional<Capture>>();
}

thread_local cudaStreamCaptureMode thread_mode = cudaStreamCaptureModeGlobal;

cudaStreamCaptureStatus status_of(cudaStream_t stream) {
  const std::optional<Capture>& capture = current_capture();
  if (!capture || !is_capturing(stream_of(stream))) return cudaStreamCaptureStatusNone;
  return capture->is_spoiled ? cudaStreamCaptureStatusInvalidated : cudaStreamCaptureStatusActive;
}

}  // namespace

bool simulated::is_capturing(const Stream& stream) {
  const std::optional<Capture>& capture = current_capture();
  return capture && capture->streams.contains(stream.number);
}

void simulated::join_capture(const Stream& stream) {
  if (stream.number == 0) spoil_capture(cudaErrorStreamCaptureImplicit);
  if (std::optional<Capture>& capture = current_capture()) capture->streams.insert(stream.number);
}

bool simulated::add_to_capture(const Stream& stream, const Work& work) {
  std::optional<Capture>& capture = current_capture();
  if (!capture) return false;
  if (!is_capturing(stream)) {
    report("work on another stream during a capture is left out of the graph");
    return false;
  }
  if (capture->is_spoiled) throw Refusal{cudaErrorStreamCaptureInvalidated};
  if ((work.kind == Work::Kind::upload && !is_pinned(work.from)) ||
      (work.kind == Work::Kind::download && !is_pinned(work.to))) {
    spoil_capture();
  }
  capture->graph.push_back(work);
  return true;
}

void simulated::spoil_capture(cudaError_t status) {
  if (std::optional<Capture>& capture = current_capture()) capture->is_spoiled = true;
  report("a capture forbids this call");
  throw Refusal{status};
}

void simulated::forbid_in_capture() {
  const std::optional<Capture>& capture = current_capture();
  if (!capture || capture->mode == cudaStreamCaptureModeRelaxed) return;
  if (thread_mode == cudaStreamCaptureModeRelaxed) return;
  const bool binds_all_threads =
      capture->mode == cudaStreamCaptureModeGlobal && thread_mode == cudaStreamCaptureModeGlobal;
  if (binds_all_threads || capture->thread == std::this_thread::get_id()) spoil_capture();
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  std::swap(*mode, thread_mode);
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return call(__func__, [&] {
    static unsigned long long captures = 0;
    const int number = stream_of(stream).number;
    if (number == 0 || current_capture()) spoil_capture();
    current_capture() = {++captures, mode, std::this_thread::get_id(), number, {number}};
    trace(field("stream", number) + field("allocated", allocated_bytes()));
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return call(__func__, [&] {
    *graph = nullptr;
    std::optional<Capture>& capture = current_capture();
    if (!capture) throw Refusal{cudaErrorIllegalState};
    if (capture->origin != stream_of(stream).number) spoil_capture(cudaErrorStreamCaptureUnmatched);
    const Capture ended = std::move(*capture);
    capture.reset();
    if (ended.is_spoiled) throw Refusal{cudaErrorStreamCaptureInvalidated};
    *graph = reinterpret_cast<cudaGraph_t>(new Graph(ended.graph));
    trace(field("nodes", std::ssize(ended.graph)));
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return call(__func__, [&] { *status = status_of(stream); });
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t** dependencies, size_t* count) {
  return call(__func__, [&] {
    *status = status_of(stream);
    std::optional<Capture>& capture = current_capture();
    if (!capture || *status != cudaStreamCaptureStatusActive) return;
    if (id != nullptr) *id = capture->id;
    if (graph != nullptr) *graph = reinterpret_cast<cudaGraph_t>(&capture->graph);
    if (dependencies != nullptr) *dependencies = nullptr;
    if (count != nullptr) *count = 0;
  });
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  return call(__func__, [&] {
    if (nodes != nullptr) throw Refusal{cudaErrorNotSupported};
    *count = reinterpret_cast<Graph*>(graph)->size();
  });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  return call(__func__, [&] {
    *executable = reinterpret_cast<cudaGraphExec_t>(new Graph(*reinterpret_cast<Graph*>(graph)));
  });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long flags) {
  return cudaGraphInstantiate(executable, graph, flags);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return call(__func__, [&] {
    if (is_capturing(stream_of(stream))) spoil_capture();
    submit(stream, {.kind = Work::Kind::replay});
    for (const Work& node : *reinterpret_cast<Graph*>(executable)) {
      if (node.bytes > 0) enqueue(stream_of(stream), node);
    }
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return call(__func__, [&] { delete reinterpret_cast<Graph*>(graph); });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return call(__func__, [&] { delete reinterpret_cast<Graph*>(executable); });
}
