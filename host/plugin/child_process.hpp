#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace trainhost {

// Runs a program, without a shell, and returns its standard output. Empty if it took longer than
// `limit`; it is then killed.
std::optional<std::string> child_output(const std::filesystem::path& program,
                                        const std::vector<std::string>& arguments,
                                        std::chrono::milliseconds limit);

}  // namespace trainhost
