// The CPU's LibTorch backends are a library of their own, so that the native backend needs no
// LibTorch. The plugin loads it from the folder cpu beside itself, when a run asks for one.
#pragma once

#include <trainhost/sdk/device.hpp>

#include "flat_update.hpp"

namespace trainhost::cpu {

// The two libraries share C++ types, so both must be of one version.
struct TorchBackends {
  const char* version;
  // `processor` tells apart the machines whose compiled code may not be shared.
  std::unique_ptr<sdk::Executable> (*compile)(const std::string& backend,
                                              const sdk::Program& program,
                                              const sdk::CompileOptions& options,
                                              const std::string& processor, int threads,
                                              decltype(&update_flat) update, const sdk::Host& host);
};

extern "C" TH_EXPORT const TorchBackends* trainhost_cpu_torch_backends();

// Whether the library's file is there. It loads nothing.
bool has_torch_backends();
// These two throw TH_UNSUPPORTED, with the remedy, where the library is absent or cannot be loaded.
// `need` is what asks for it: "the eager backend".
const TorchBackends& load_torch_backends(const std::string& need);
// The memory that loading it would take: none, once it is loaded. It loads nothing.
uint64_t bytes_to_load_torch(const std::string& need);

}  // namespace trainhost::cpu
