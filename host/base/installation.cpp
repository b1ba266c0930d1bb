#include "base/installation.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <boost/dll/runtime_symbol_info.hpp>

#include "base/failure.hpp"

namespace trainhost {

namespace fs = std::filesystem;

std::string_view host_version() {
  return TRAINHOST_VERSION;
}

namespace {

// The folder above lib/libtrainhost.so, or above a test that has this code linked in.
const fs::path& installation_prefix() {
  static const fs::path prefix =
      fs::weakly_canonical(boost::dll::this_line_location()).parent_path().parent_path();
  return prefix;
}

}  // namespace

fs::path program_path() {
  return installation_prefix() / "bin/trainhost";
}

fs::path installed_library(std::string_view name) {
  return installation_prefix() / "lib/trainhost" / name;
}

fs::path installed_data(std::string_view name) {
  return installation_prefix() / "share/trainhost" / name;
}

std::vector<std::string> installed_yaml_names(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const std::string name = entry.path().stem().string();
    if (entry.path().extension() == ".yaml" && !name.starts_with('.')) names.push_back(name);
  }
  if (error) {
    fail(ExitCode::unexpected, "{}: cannot be read: {}; build or install again", folder.string(),
         error.message());
  }
  std::ranges::sort(names);
  return names;
}

void* module_symbol(std::string_view module, const char* symbol, std::string_view remedy) {
  void* library = dlopen(installed_library(module).c_str(), RTLD_NOW | RTLD_LOCAL);
  void* found = library == nullptr ? nullptr : dlsym(library, symbol);
  if (found == nullptr) fail(ExitCode::unexpected, "{}; {}", dlerror(), remedy);
  return found;
}

}  // namespace trainhost
