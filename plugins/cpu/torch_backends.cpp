#include "torch_backends.hpp"

#include <dlfcn.h>
#include <trainhost/sdk/error.hpp>

#include <filesystem>

namespace trainhost::cpu {
namespace {

constexpr const char* kHowToGet =
    "unpack trainhost's host and cpu archives into one folder and use its command or plugin, or "
    "run "
    "`./dev build` in a checkout (docs/install.md)";

std::filesystem::path torch_library() {
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&has_torch_backends), &own);
  std::error_code unreadable;
  return std::filesystem::weakly_canonical(own.dli_fname, unreadable).parent_path() /
         "cpu/libtrainhost_cpu_torch.so";
}

sdk::Error refusal(const std::string& need, const std::string& problem) {
  return {TH_UNSUPPORTED,
          need + " needs the CPU's LibTorch backends, " + problem + "; " + kHowToGet};
}

void require_installed(const std::string& need) {
  if (!has_torch_backends()) throw refusal(need, "which are not installed");
}

}  // namespace

bool has_torch_backends() {
  std::error_code unreadable;
  return std::filesystem::exists(torch_library(), unreadable);
}

uint64_t bytes_to_load_torch(const std::string& need) {
  constexpr uint64_t kLoadedBytes = uint64_t{112} << 20U;  // as measured for LibTorch 2.14 with MKL
  require_installed(need);
  return dlopen(torch_library().c_str(), RTLD_NOW | RTLD_NOLOAD) == nullptr ? kLoadedBytes : 0;
}

const TorchBackends& load_torch_backends(const std::string& need) {
  require_installed(need);
  // Never closed: LibTorch does not survive being unloaded.
  void* library = dlopen(torch_library().c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = library == nullptr ? nullptr : dlsym(library, "trainhost_cpu_torch_backends");
  if (entry == nullptr)
    throw refusal(need, std::string("which cannot be loaded (") + dlerror() + ")");
  const TorchBackends& backends =
      *reinterpret_cast<decltype(&trainhost_cpu_torch_backends)>(entry)();
  if (sdk::text_of(backends.version) != TRAINHOST_VERSION)
    throw refusal(need, std::string("and those are of version ") + backends.version);
  return backends;
}

}  // namespace trainhost::cpu
