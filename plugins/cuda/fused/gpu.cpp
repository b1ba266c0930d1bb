#include "fused/gpu.hpp"

#include <trainhost/sdk/error.hpp>

#include <algorithm>

#include "fused/kernel.hpp"

namespace trainhost::cuda::fused {
namespace {

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or LibTorch would take it for its own next call's
  const std::string cause = std::string("CUDA error: ") + cudaGetErrorString(status);
  if (status == cudaErrorMemoryAllocation) throw sdk::Error(TH_OUT_OF_MEMORY, cause);
  throw sdk::Error(TH_DEVICE_ERROR, cause + "; check the GPU with nvidia-smi");
}

}  // namespace

Gpu::Gpu(const cudaDeviceProp& properties)
    : limits_{properties.multiProcessorCount, static_cast<int>(properties.sharedMemPerBlockOptin)} {
}

Gpu::~Gpu() {
  for (cudaEvent_t event : marks_) cudaEventDestroy(event);
  for (cudaEvent_t event : spare_events_) cudaEventDestroy(event);
  if (stream_ != nullptr) cudaStreamDestroy(stream_);
}

uint64_t Gpu::free_bytes() const {
  size_t free = 0;
  size_t total = 0;
  check(cudaMemGetInfo(&free, &total));
  return free;
}

Memory Gpu::allocate(int64_t quads) {
  // Not before, so that a GPU for which the kernel was not built still has the other backends.
  if (stream_ == nullptr) {
    check(allow_shared_bytes(limits_.shared_bytes));
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
  }
  const size_t bytes = std::max<int64_t>(quads, 1) * sizeof(Quad);
  void* data = nullptr;
  check(cudaMalloc(&data, bytes));
  usage_.current_bytes += bytes;
  usage_.peak_bytes = std::max(usage_.peak_bytes, usage_.current_bytes);
  Memory memory(static_cast<Quad*>(data), [this, bytes](Quad* freed) {
    cudaFree(freed);
    usage_.current_bytes -= bytes;
  });
  check(cudaMemsetAsync(data, 0, bytes, stream_));
  return memory;
}

// Under unified addressing, which every 64-bit CUDA has, the kernel uses the host's own pointer.
Memory Gpu::allocate_mapped(int64_t quads) {
  void* data = nullptr;
  check(cudaHostAlloc(&data, std::max<int64_t>(quads, 1) * sizeof(Quad), cudaHostAllocMapped));
  return {static_cast<Quad*>(data), cudaFreeHost};
}

void Gpu::copy(const void* from, void* to, size_t bytes) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_));
}

void Gpu::launch(const Launch& launch) {
  check(launch_kernel(launch, stream_));
}

int64_t Gpu::mark() {
  if (spare_events_.empty()) {
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    spare_events_.push_back(event);
  }
  check(cudaEventRecord(spare_events_.back(), stream_));
  marks_.push_back(spare_events_.back());
  spare_events_.pop_back();
  return passed_ + std::ssize(marks_);
}

bool Gpu::has_passed(int64_t mark, bool waits) {
  if (mark <= passed_) return true;
  cudaEvent_t event = marks_.at(mark - passed_ - 1);
  const cudaError_t status = waits ? cudaEventSynchronize(event) : cudaEventQuery(event);
  if (status == cudaErrorNotReady) {
    cudaGetLastError();
    return false;
  }
  check(status);
  for (; passed_ < mark; ++passed_) {
    spare_events_.push_back(marks_.front());
    marks_.pop_front();
  }
  return true;
}

}  // namespace trainhost::cuda::fused
