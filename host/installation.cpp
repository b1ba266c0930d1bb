#include "installation.hpp"

#include <dlfcn.h>

#include <boost/dll/runtime_symbol_info.hpp>

#include "failure.hpp"

namespace trainhost {

namespace fs = std::filesystem;

std::string_view host_version() {
  return TRAINHOST_VERSION;
}

fs::path program_path() {
  return fs::weakly_canonical(boost::dll::program_location());
}

fs::path installed_library(std::string_view name) {
  return program_path().parent_path().parent_path() / "lib/trainhost" / name;
}

fs::path installed_data(std::string_view name) {
  return program_path().parent_path().parent_path() / "share/trainhost" / name;
}

void* module_symbol(std::string_view module, const char* symbol, std::string_view remedy) {
  void* library = dlopen(installed_library(module).c_str(), RTLD_NOW | RTLD_LOCAL);
  void* found = library == nullptr ? nullptr : dlsym(library, symbol);
  if (found == nullptr) fail(ExitCode::unexpected, "{}; {}", dlerror(), remedy);
  return found;
}

}  // namespace trainhost
