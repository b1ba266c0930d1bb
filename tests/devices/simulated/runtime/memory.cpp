#include "memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <format>
#include <fstream>
#include <map>

#include "call.hpp"
#include "capture.hpp"
#include "queue.hpp"

using namespace simulated;

namespace {

struct Block {
  size_t bytes;
  bool is_pinned;  // the host's page-locked memory, and not the device's
  int device;
};

using Blocks = std::map<const char*, Block>;
using Uploads = std::map<const char*, std::string>;

int64_t allocated = 0;

const Blocks::value_type* block_at(const void* address) {
  const auto* place = static_cast<const char*>(address);
  auto after = lasting<Blocks>().upper_bound(place);
  if (after == lasting<Blocks>().begin()) return nullptr;
  const Blocks::value_type& block = *--after;
  return place < block.first + block.second.bytes ? &block : nullptr;
}

bool is_on_device(const void* address) {
  return block_at(address) != nullptr && !is_pinned(address);
}

// Pages that nothing writes take no memory, so the GPU may be larger than the machine.
char* map_pages(size_t bytes, int protection) {
  void* pages =
      mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) throw Refusal{cudaErrorMemoryAllocation};
  return static_cast<char*>(pages);
}

size_t free_bytes() {
  return work_count() >= settings().full_at ? 0 : settings().memory - allocated;
}

// The line is always as long, and is written in place, so a reader never finds half of one.
void publish_usage() {
  if (settings().usage == nullptr) return;
  const std::string file = std::format("{}/{}", settings().usage, getpid());
  static std::ofstream& out = *new std::ofstream(file);
  out.seekp(0) << std::format("{}, {:9}\n", getpid(), allocated >> 20) << std::flush;
}

void release(void* address) {
  if (address == nullptr) return;
  forbid_in_capture();
  const auto found = lasting<Blocks>().find(static_cast<char*>(address));
  if (found == lasting<Blocks>().end()) throw Refusal{cudaErrorInvalidValue};
  wait_for(end_of_all_streams());
  const Block block = found->second;
  lasting<Blocks>().erase(found);
  munmap(address, block.bytes);
  if (block.is_pinned) return;
  forget_device(address, block.bytes);
  allocated -= static_cast<int64_t>(block.bytes);
  trace(field("allocated", allocated));
  publish_usage();
}

void check_range(const void* address, size_t bytes) {
  const Blocks::value_type* block = block_at(address);
  if (block == nullptr || block == block_at(static_cast<const char*>(address) + bytes - 1)) return;
  report("a copy or a fill runs past the end of its allocation");
  throw Refusal{cudaErrorInvalidValue};
}

// The host waits for a copy to pageable memory even where it has not asked to.
void copy(void* to, const void* from, size_t bytes, cudaStream_t stream, bool waits) {
  if (bytes == 0) return;
  if (!is_on_device(to) && !is_on_device(from)) throw Refusal{cudaErrorInvalidValue};
  check_range(to, bytes);
  check_range(from, bytes);
  Work work{.kind = Work::Kind::copy, .to = to, .from = from, .bytes = bytes};
  if (!is_on_device(from)) work.kind = Work::Kind::upload;
  if (!is_on_device(to)) work.kind = Work::Kind::download;
  submit(stream, work);
  if (waits || block_at(to) == nullptr) wait_for(stream_of(stream).clock);
}

}  // namespace

void simulated::write_device(const void* address, std::string bytes) {
  forget_device(address, bytes.size());
  lasting<Uploads>()[static_cast<const char*>(address)] = std::move(bytes);
}

void simulated::forget_device(const void* address, size_t bytes) {
  auto& uploads = lasting<Uploads>();
  const auto* start = static_cast<const char*>(address);
  uploads.erase(uploads.lower_bound(start), uploads.lower_bound(start + bytes));
}

std::string simulated::read_device(const void* address, size_t bytes) {
  const auto found = lasting<Uploads>().find(static_cast<const char*>(address));
  const bool is_known = found != lasting<Uploads>().end() && found->second.size() == bytes;
  return is_known ? found->second : std::string(bytes, '\0');
}

bool simulated::is_pinned(const void* address) {
  const Blocks::value_type* block = block_at(address);
  return block != nullptr && block->second.is_pinned;
}

int64_t simulated::allocated_bytes() {
  return allocated;
}

cudaError_t cudaMalloc(void** address, size_t bytes) {
  int device = 0;
  cudaGetDevice(&device);
  return call(__func__, [&] {
    *address = nullptr;
    forbid_in_capture();
    if (bytes == 0) return;
    if (bytes > free_bytes()) throw Refusal{cudaErrorMemoryAllocation};
    char* start = map_pages(bytes, PROT_NONE);
    lasting<Blocks>()[start] = {bytes, false, device};
    *address = start;
    allocated += static_cast<int64_t>(bytes);
    trace(field("allocated", allocated));
    publish_usage();
  });
}

cudaError_t cudaHostAlloc(void** address, size_t bytes, unsigned /*flags*/) {
  return call(__func__, [&] {
    forbid_in_capture();
    bytes = std::max<size_t>(bytes, 1);
    char* start = map_pages(bytes, PROT_READ | PROT_WRITE);
    lasting<Blocks>()[start] = {bytes, true, 0};
    *address = start;
    trace();
  });
}

cudaError_t cudaMallocHost(void** address, size_t bytes) {
  return cudaHostAlloc(address, bytes, cudaHostAllocDefault);
}

cudaError_t cudaHostGetDevicePointer(void** on_device, void* on_host, unsigned /*flags*/) {
  return call(__func__, [&] {
    if (!is_pinned(on_host)) throw Refusal{cudaErrorInvalidValue};
    *on_device = on_host;
  });
}

cudaError_t cudaFree(void* address) {
  return call(__func__, [&] { release(address); });
}

cudaError_t cudaFreeHost(void* address) {
  return call(__func__, [&] { release(address); });
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return call(__func__, [&] {
    *free = free_bytes();
    *total = settings().memory;
    publish_usage();
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  return call(__func__, [&] {
    *attributes = {};
    const Blocks::value_type* block = block_at(address);
    if (block == nullptr) return;
    attributes->type = is_pinned(address) ? cudaMemoryTypeHost : cudaMemoryTypeDevice;
    attributes->device = block->second.device;
    attributes->devicePointer = const_cast<void*>(address);
    if (is_pinned(address)) attributes->hostPointer = const_cast<void*>(address);
  });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind /*kind*/,
                            cudaStream_t stream) {
  return call(__func__, [&] { copy(to, from, bytes, stream, false); });
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind /*kind*/) {
  return call(__func__, [&] {
    forbid_in_capture();
    copy(to, from, bytes, nullptr, true);
  });
}

cudaError_t cudaMemsetAsync(void* to, int /*value*/, size_t bytes, cudaStream_t stream) {
  return call(__func__, [&] {
    if (bytes == 0) return;
    if (!is_on_device(to)) throw Refusal{cudaErrorInvalidValue};
    check_range(to, bytes);
    submit(stream, {.kind = Work::Kind::fill, .to = to, .bytes = bytes});
  });
}

cudaError_t cudaMemset(void* to, int value, size_t bytes) {
  return cudaMemsetAsync(to, value, bytes, nullptr);
}
