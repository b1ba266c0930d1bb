#include "device/discovery.hpp"

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "base/failure.hpp"
#include "base/installation.hpp"
#include "base/suggestion.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "libtrainhost_";
constexpr std::string_view kSuffix = ".so";  // also on macOS, where a plugin is a module
constexpr std::string_view kRemedy = "name its folder with --plugin-dir or TRAINHOST_PLUGIN_PATH";

std::string file_name(std::string_view backend) {
  return fmt::format("{}{}{}", kPrefix, backend, kSuffix);
}

std::string paths_tried(std::string_view backend, std::span<const fs::path> folders) {
  std::string lines;
  for (const fs::path& folder : folders) lines += "\n  " + (folder / file_name(backend)).string();
  return lines;
}

}  // namespace

std::vector<fs::path> plugin_folders(std::span<const std::string> requested) {
  std::vector<std::string> entries(requested.begin(), requested.end());
  const char* variable = std::getenv("TRAINHOST_PLUGIN_PATH");
  std::istringstream list(variable == nullptr ? "" : variable);
  for (std::string entry; std::getline(list, entry, ':');) entries.push_back(entry);
  std::vector<fs::path> folders;
  for (const std::string& entry : entries) {
    if (!entry.empty()) folders.push_back(fs::absolute(entry));
  }
  folders.push_back(installed_library("plugins"));
  return folders;
}

std::vector<PluginFile> list_plugins(std::span<const fs::path> folders) {
  std::vector<PluginFile> plugins;
  for (const fs::path& folder : folders) {
    const auto before = std::ssize(plugins);
    std::error_code absent;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
      const std::string stem = entry.path().stem().string();
      if (!stem.starts_with(kPrefix) || entry.path().extension() != kSuffix) continue;
      const std::string name = stem.substr(kPrefix.size());
      if (std::ranges::count(plugins, name, &PluginFile::name) == 0) {
        plugins.push_back({name, entry.path()});
      }
    }
    std::ranges::sort(plugins.begin() + before, plugins.end(), {}, &PluginFile::name);
  }
  return plugins;
}

fs::path find_plugin(const std::string& backend, std::span<const fs::path> folders) {
  std::error_code unreadable;
  if (backend.find('/') != std::string::npos || backend.ends_with(kSuffix)) {
    fs::path path = fs::absolute(backend);
    if (fs::exists(path, unreadable)) return path;
    fail(ExitCode::backend_unavailable, "no plugin file at {}; check the path", path.string());
  }
  for (const fs::path& folder : folders) {
    if (fs::exists(folder / file_name(backend), unreadable)) return folder / file_name(backend);
  }
  std::vector<std::string> names;
  for (const PluginFile& plugin : list_plugins(folders)) names.push_back(plugin.name);
  fail(ExitCode::backend_unavailable,
       "no plugin for the backend {}; tried:{}\nIf you have it, {}{}", backend,
       paths_tried(backend, folders), kRemedy,
       names.empty() ? "" : ". Otherwise, " + suggest(backend, names));
}

std::vector<PluginFile> candidate_plugins(std::span<const fs::path> folders) {
  std::vector<PluginFile> plugins = list_plugins(folders);
#ifndef __APPLE__
  // Only a Mac has this device, and a probe would load LibTorch to learn that.
  if (plugins.size() > 1)
    std::erase_if(plugins, [](const PluginFile& plugin) { return plugin.name == "mps"; });
#endif
  if (plugins.empty()) {
    fail(ExitCode::backend_unavailable, "no plugin is installed; tried:{}\nIf you have one, {}",
         paths_tried("*", folders), kRemedy);
  }
  return plugins;
}

}  // namespace trainhost
