#include "device/discovery.hpp"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <sstream>

#include "base/failure.hpp"
#include "base/installation.hpp"
#include "base/log.hpp"
#include "base/suggestion.hpp"
#include "device/probe.hpp"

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

fs::path best_plugin(std::span<const fs::path> folders) {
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
  if (plugins.size() == 1) return plugins[0].path;  // loading it says as much as a probe
  std::optional<std::pair<int, fs::path>> best;
  std::string problems;
  for (const PluginFile& plugin : plugins) {
    // A probe costs as much as a load, and this one has priority 0 and a device by definition.
    const Probe probe = plugin.name == kCpuBackend ? Probe() : probe_plugin(plugin.path);
    if (!probe.problem.empty()) {
      logger().info("not using {}: {}", plugin.name, probe.problem);
      problems += fmt::format("\n  {}: {}", plugin.name, probe.problem);
    } else if (!best || probe.priority > best->first) {
      best = {probe.priority, plugin.path};
    }
  }
  if (!best) fail(ExitCode::backend_unavailable, "no backend is available:{}", problems);
  return best->second;
}

}  // namespace trainhost
