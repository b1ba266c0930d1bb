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

fs::path bundled_plugin_folder() {
  return program_path().parent_path().parent_path() / TRAINHOST_PLUGIN_FOLDER;
}

fs::path model_folder() {
  return program_path().parent_path().parent_path() / TRAINHOST_MODEL_FOLDER;
}

fs::path preset_folder() {
  return model_folder().parent_path() / "presets";
}

fs::path bench_folder() {
  return model_folder().parent_path() / "bench";
}

fs::path device_table() {
  return model_folder().parent_path() / "devices.yaml";
}

fs::path target_table() {
  return model_folder().parent_path() / "targets.yaml";
}

fs::path c_library_folder() {
  return model_folder().parent_path() / "c";
}

fs::path mpi_module() {
  return bundled_plugin_folder().parent_path() / "libtrainhost_mpi.so";
}

fs::path onnx_module() {
  return bundled_plugin_folder().parent_path() / "libtrainhost_onnx.so";
}

}  // namespace trainhost
