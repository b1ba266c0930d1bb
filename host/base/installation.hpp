// The library's version, and the files that are found relative to it.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace trainhost {

std::string_view host_version();
std::filesystem::path program_path();
// A file or folder of lib/trainhost, and of share/trainhost.
std::filesystem::path installed_library(std::string_view name);
std::filesystem::path installed_data(std::string_view name);
// The names of the YAML files in such a folder, without their ending, in order.
std::vector<std::string> installed_yaml_names(const std::filesystem::path& folder);

// Loads one of the installed libraries, with its symbols kept local. Where it is missing, fails
// with `remedy`.
void* module_symbol(std::string_view module, const char* symbol, std::string_view remedy);

template <class Function>
Function* module_function(std::string_view module, const char* symbol,
                          std::string_view remedy = "build or install trainhost again") {
  return reinterpret_cast<Function*>(module_symbol(module, symbol, remedy));
}

}  // namespace trainhost
