// The GPU's side of phases/block.hpp.
#include <cuda/atomic>

#include "fused/kernel.hpp"
#include "fused/phases/step.hpp"

namespace trainhost::cuda::fused {
namespace {

struct GpuThreads {
  template <class Body>
  TH_KERNEL void each(int count, const Body& body) const {
    TH_UNROLL(1)
    for (int item = static_cast<int>(threadIdx.x); item < count; item += kThreads) body(item);
    __syncthreads();
  }

  // An item's parts are lanes of one warp. Neighbouring lanes have neighbouring items.
  template <class Join, class Part, class Finish>
  TH_KERNEL void reduce(int count, int log_parts, const Part& part, const Finish& finish) const {
    const int log_items = kLogWarp - log_parts;
    const int lane = static_cast<int>(threadIdx.x) & ((1 << kLogWarp) - 1);
    const int warp = static_cast<int>(threadIdx.x) >> kLogWarp;
    TH_UNROLL(1)
    for (int first = warp << log_items; first < count; first += kWarps << log_items) {
      const int item = first + (lane & ((1 << log_items) - 1));
      decltype(part(0, 0)) total{};
      if (item < count) total = part(item, lane >> log_items);
      TH_UNROLL(1)
      for (int gap = 1 << (kLogWarp - 1); gap >= 1 << log_items; gap /= 2) {
        TH_UNROLL(4)
        for (Quad& quad : total) {
          quad =
              by_lane([&](int j) { return Join::of(quad[j], __shfl_xor_sync(~0U, quad[j], gap)); });
        }
      }
      if (item < count && lane >> log_items == 0) finish(item, total);
    }
    __syncthreads();
  }

  // The blocks' additions come to 2^31, so the counter's top bit flips when the last has arrived.
  TH_KERNEL void meet_blocks(uint32_t* counter, int index, int blocks) const {
    constexpr uint32_t kTopBit = 1U << 31U;
    if (threadIdx.x == 0) {
      const ::cuda::atomic_ref<uint32_t, ::cuda::thread_scope_device> arrivals(*counter);
      const uint32_t before =
          arrivals.fetch_add(index == 0 ? kTopBit - (blocks - 1) : 1, ::cuda::memory_order_release);
      while (((arrivals.load(::cuda::memory_order_acquire) ^ before) & kTopBit) == 0) {
      }
    }
    __syncthreads();
  }

  TH_KERNEL void note_time(uint64_t& place) const {
    if (threadIdx.x != 0) return;
    uint64_t now = 0;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    place = now;
  }
};

__global__ void __launch_bounds__(kThreads, 1) run_steps(const __grid_constant__ Launch launch) {
  extern __shared__ Quad shared[];
  run_block(GpuThreads(), launch, static_cast<int>(blockIdx.x), shared);
}

}  // namespace

cudaError_t allow_shared_bytes(int bytes) {
  return cudaFuncSetAttribute(run_steps, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
}

cudaError_t launch_kernel(const Launch& launch, cudaStream_t stream) {
  void* argument = const_cast<Launch*>(&launch);
  return cudaLaunchCooperativeKernel(run_steps, launch.blocks, kThreads, &argument,
                                     launch.shared_bytes, stream);
}

}  // namespace trainhost::cuda::fused
