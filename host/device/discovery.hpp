// Finding plugin files. The backend NAME is the file libtrainhost_NAME.so.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace trainhost {

// What `num_gpus: 0` means.
inline constexpr const char* kCpuBackend = "cpu";

struct PluginFile {
  std::string name;
  std::filesystem::path path;
};

// `requested` (--plugin-dir), TRAINHOST_PLUGIN_PATH, then the installation's own. An empty entry
// does not mean the working directory, as it would in PATH.
std::vector<std::filesystem::path> plugin_folders(std::span<const std::string> requested);

// The first file of each name.
std::vector<PluginFile> list_plugins(std::span<const std::filesystem::path> folders);

// `backend` is a name or a path. Fails with every path that it tried.
std::filesystem::path find_plugin(const std::string& backend,
                                  std::span<const std::filesystem::path> folders);

// The plugins that `--backend auto` chooses from. Fails if there is none.
std::vector<PluginFile> candidate_plugins(std::span<const std::filesystem::path> folders);

}  // namespace trainhost
