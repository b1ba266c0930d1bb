// This program's version, and the folders that are found relative to it.
#pragma once

#include <filesystem>
#include <string_view>

namespace trainhost {

std::string_view host_version();
std::filesystem::path program_path();
std::filesystem::path bundled_plugin_folder();
std::filesystem::path model_folder();
std::filesystem::path preset_folder();
std::filesystem::path bench_folder();
std::filesystem::path device_table();
std::filesystem::path target_table();
std::filesystem::path c_library_folder();
std::filesystem::path onnx_module();
std::filesystem::path mpi_module();

}  // namespace trainhost
