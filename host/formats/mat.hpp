// MATLAB's .mat files.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "formats/modules.hpp"
#include "formats/table.hpp"

namespace trainhost {

// A struct's fields count as variables. `name` is for messages.
std::vector<modules::Matrix> read_mat(const std::filesystem::path& file, const std::string& name);

// The longest variables side by side: vectors by their names, or one matrix without any.
Table table_of(const std::vector<modules::Matrix>& matrices, const std::string& name);

}  // namespace trainhost
