#include <torch/csrc/inductor/aoti_torch/c/shim.h>
#include <torch/version.h>
#include <trainhost/sdk/error.hpp>
#include <trainhost/torch/device.hpp>

namespace trainhost::kit {

sdk::Error error_of(const c10::Error& error) {
  const std::string text = error.what_without_backtrace();
  const std::string cause = text.substr(0, text.find('\n'));
  if (dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr ||
      cause == "CUDA error: out of memory")
    return {TH_OUT_OF_MEMORY, cause.substr(0, cause.find(". GPU "))};
  if (cause.starts_with("CUDA error"))
    return {TH_DEVICE_ERROR, cause + "; check the GPU with nvidia-smi"};
  return {TH_INTERNAL, text};
}

// Its C++ interface changes with each minor release, and not always in a way that the loader sees.
void require_own_libtorch() {
  const uint64_t loaded = aoti_torch_abi_version();  // a byte for each part, from the highest
  const uint64_t major = loaded >> 56U;
  const uint64_t minor = (loaded >> 48U) & 0xFFU;
  if (major == TORCH_VERSION_MAJOR && minor == TORCH_VERSION_MINOR) return;
  throw sdk::Error(TH_DEVICE_ERROR, "it is built on LibTorch " TORCH_VERSION
                                    ", but has been given " +
                                        std::to_string(major) + "." + std::to_string(minor) +
                                        "; give it that release, or build it on this one");
}

}  // namespace trainhost::kit
