#pragma once

#include <ATen/Context.h>
#include <ATen/autocast_mode.h>

#include <string>

namespace trainhost::kit {

// Autocast for one forward pass, on this thread. It keeps no cache of cast weights: each is used
// once, and a cache that outlived its pass would serve stale or gradient-free copies.
class AutocastGuard {
 public:
  AutocastGuard(c10::DeviceType device, const std::string& precision)
      : device_(device),
        was_enabled_(at::autocast::is_autocast_enabled(device)),
        was_cached_(at::autocast::is_autocast_cache_enabled()),
        earlier_type_(at::autocast::get_autocast_dtype(device)) {
    at::autocast::set_autocast_enabled(device, precision != "fp32" && precision != "tf32");
    at::autocast::set_autocast_dtype(device, precision == "fp16" ? at::kHalf : at::kBFloat16);
    at::autocast::set_autocast_cache_enabled(false);
  }
  AutocastGuard(const AutocastGuard&) = delete;
  AutocastGuard& operator=(const AutocastGuard&) = delete;
  ~AutocastGuard() {
    at::autocast::set_autocast_enabled(device_, was_enabled_);
    at::autocast::set_autocast_dtype(device_, earlier_type_);
    at::autocast::set_autocast_cache_enabled(was_cached_);
  }

 private:
  c10::DeviceType device_;
  bool was_enabled_;
  bool was_cached_;
  at::ScalarType earlier_type_;
};

// LibTorch's switches for CUDA are the process's, and executables differ, so each call sets them.
// cuDNN's autotuning picks by the clock, and among algorithms that sum in any order, so a run
// repeats only without it.
inline void set_cuda_switches(c10::Device device, bool tf32, bool autotunes) {
  if (!device.is_cuda()) return;
  at::Context& context = at::globalContext();
  context.setAllowTF32CuBLAS(tf32);
  context.setAllowTF32CuDNN(tf32);
  context.setBenchmarkCuDNN(autotunes);
  context.setDeterministicCuDNN(!autotunes);
}

}  // namespace trainhost::kit
