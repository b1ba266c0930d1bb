#include "queue.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <list>

#include "call.hpp"
#include "capture.hpp"
#include "memory.hpp"

namespace simulated {
namespace {

using Kind = Work::Kind;

constexpr std::array kKindNames{"kernel", "replay", "sum", "fill", "upload", "download", "copy"};

// A fill or a copy that the host has not waited for.
struct Pending {
  Work work;
  int stream;
  int64_t number;
  std::string bytes;  // that an upload must still find, or that a download will deliver
};

struct Queues {
  std::map<cudaStream_t, Stream> streams{{nullptr, {}}};
  std::list<Pending> pending;
  Clock ended;
};

bool covers(const Clock& clock, int stream, int64_t number) {
  const auto found = clock.find(stream);
  return found != clock.end() && found->second >= number;
}

bool overlap(const void* a, size_t a_bytes, const void* b, size_t b_bytes) {
  const auto first = reinterpret_cast<uintptr_t>(a);
  const auto second = reinterpret_cast<uintptr_t>(b);
  return a != nullptr && b != nullptr && first < second + b_bytes && second < first + a_bytes;
}

bool conflict(const Work& a, const Work& b) {
  return overlap(a.to, a.bytes, b.to, b.bytes) || overlap(a.to, a.bytes, b.from, b.bytes) ||
         overlap(a.from, a.bytes, b.to, b.bytes);
}

void take_turns_with_default(Stream& stream) {
  if (!stream.blocks) return;
  for (const auto& [handle, other] : lasting<Queues>().streams) {
    if (other.blocks && (stream.number == 0) != (other.number == 0))
      merge(stream.clock, other.clock);
  }
}

// Returns the bytes that stay pending.
std::string start(const Work& work) {
  if (work.kind == Kind::upload) {
    const std::string bytes(static_cast<const char*>(work.from), work.bytes);
    write_device(work.to, bytes);
    return is_pinned(work.from) ? bytes : "";  // CUDA copies pageable memory before it returns
  }
  if (work.kind == Kind::download) {
    // Whoever reads this too early finds floats that are not numbers.
    std::memset(work.to, 0xFF, work.bytes);
    return read_device(work.from, work.bytes);
  }
  forget_device(work.to, work.bytes);
  return "";
}

void end(const Pending& pending) {
  const auto& [work, stream, number, bytes] = pending;
  if (bytes.empty()) return;
  if (work.kind == Kind::download) {
    std::memcpy(work.to, bytes.data(), bytes.size());
  } else if (std::memcmp(work.from, bytes.data(), bytes.size()) != 0) {
    report("the host changed a staging buffer before its upload had ended");
  }
}

}  // namespace

Stream& stream_of(cudaStream_t handle) {
  auto& streams = lasting<Queues>().streams;
  const auto found = streams.find(handle == cudaStreamLegacy ? nullptr : handle);
  if (found == streams.end()) throw Refusal{cudaErrorInvalidResourceHandle};
  return found->second;
}

cudaStream_t new_stream(unsigned flags) {
  auto& streams = lasting<Queues>().streams;
  const Stream stream{static_cast<int>(streams.size()), (flags & cudaStreamNonBlocking) == 0};
  return streams.emplace(static_cast<cudaStream_t>(new_handle()), stream).first->first;
}

void submit(cudaStream_t handle, const Work& work) {
  Stream& stream = stream_of(handle);
  std::string fields =
      field("kind", kKindNames.at(static_cast<size_t>(work.kind))) + field("stream", stream.number);
  if (!work.name.empty()) fields += field("name", work.name);
  if (work.bytes > 0) fields += field("bytes", static_cast<int64_t>(work.bytes));
  if (work.kind == Kind::upload || work.kind == Kind::download)
    fields += field("pinned", is_pinned(work.from) || is_pinned(work.to) ? 1 : 0);
  if (add_to_capture(stream, work)) {
    trace(fields + field("captured", 1));
    return;
  }
  trace(fields + field("work", count_work()));
  enqueue(stream, work);
}

void enqueue(Stream& stream, const Work& work) {
  take_turns_with_default(stream);
  stream.clock[stream.number] = work_count();
  if (work.bytes == 0) return;
  auto& pending = lasting<Queues>().pending;
  const auto races = [&](const Pending& earlier) {
    return !covers(stream.clock, earlier.stream, earlier.number) && conflict(work, earlier.work);
  };
  if (std::ranges::any_of(pending, races))
    report("two streams use the same memory, and neither waits for the other");
  pending.push_back({work, stream.number, work_count(), start(work)});
}

void merge(Clock& into, const Clock& other) {
  for (const auto& [stream, number] : other) into[stream] = std::max(into[stream], number);
}

bool has_ended(const Clock& point) {
  return std::ranges::all_of(point, [](const auto& last) {
    return covers(lasting<Queues>().ended, last.first, last.second);
  });
}

Clock end_of_all_streams() {
  Clock all;
  for (const auto& [handle, stream] : lasting<Queues>().streams) merge(all, stream.clock);
  return all;
}

void wait_for(const Clock& point) {
  auto& queues = lasting<Queues>();
  int64_t newest = 0;
  for (const auto& [stream, number] : point) {
    if (!covers(queues.ended, stream, number)) newest = std::max(newest, number);
  }
  trace(field("waits_for", newest));
  merge(queues.ended, point);
  queues.pending.remove_if([&](const Pending& pending) {
    if (!covers(point, pending.stream, pending.number)) return false;
    end(pending);
    return true;
  });
}

}  // namespace simulated
