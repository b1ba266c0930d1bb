#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace trainhost::kit {

// Runs a script with TRAINHOST_PYTHON, or else the Python that LibTorch was installed with, or else
// the one on the PATH. Its output goes to `log`. Throws if there is no Python, if the script fails,
// or after TRAINHOST_COMPILE_TIMEOUT seconds.
void run_python(const std::string& script, const std::vector<std::string>& arguments,
                const std::filesystem::path& log);

}  // namespace trainhost::kit
