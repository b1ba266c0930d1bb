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

// LibTorch's TF32 switches are the process's, and executables differ, so each call sets them.
inline void allow_tf32(c10::Device device, bool allowed) {
  if (!device.is_cuda()) return;
  at::globalContext().setAllowTF32CuBLAS(allowed);
  at::globalContext().setAllowTF32CuDNN(allowed);
}

}  // namespace trainhost::kit
