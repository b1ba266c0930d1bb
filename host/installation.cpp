#include "installation.hpp"

#include <boost/dll/runtime_symbol_info.hpp>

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

}  // namespace trainhost
