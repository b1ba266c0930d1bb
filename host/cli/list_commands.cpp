#include <fmt/ranges.h>

#include "base/installation.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "device/discovery.hpp"
#include "device/probe.hpp"
#include "model/zoo.hpp"

namespace trainhost {
namespace {

void print_backend(const PluginFile& plugin, const Probe& probe) {
  const auto row = [](const char* name, const std::string& value) {
    if (!value.empty()) fmt::print("  {:<18}{}\n", name, value);
  };
  fmt::print("{}{}\n", plugin.name, probe.problem.empty() ? "" : " (unavailable)");
  row("problem", probe.problem);
  row("device",
      probe.device + (probe.memory_bytes == 0 ? "" : ", " + format_bytes(probe.memory_bytes)));
  if (probe.device_count > 0) row("devices", std::to_string(probe.device_count));
  row("precisions", fmt::format("{}", fmt::join(probe.precisions, ", ")));
  row("compile backends", fmt::format("{}", fmt::join(probe.compile_backends, ", ")));
  row("version", probe.version);
  row("ABI", probe.abi);
  row("built on", probe.runtime);
  row("file", plugin.path.string());
}

}  // namespace

int backends_command(const Arguments& arguments) {
  const std::vector<std::filesystem::path> folders = plugin_folders(arguments.plugin_folders);
  const std::vector<PluginFile> plugins = list_plugins(folders);
  Json listing = Json::array();
  for (const PluginFile& plugin : plugins) {
    const Probe probe = probe_plugin(plugin.path);
    if (!arguments.json) print_backend(plugin, probe);
    listing.push_back(
        {{"name", plugin.name}, {"available", probe.problem.empty()}, {"path", plugin.path}});
    listing.back().update(Json(probe_json(probe)));
  }
  if (arguments.json) {
    fmt::print("{}\n", json_text(listing, 2));
  } else if (plugins.empty()) {
    fmt::print("No plugins are in:\n");
    for (const std::filesystem::path& folder : folders) fmt::print("  {}\n", folder.string());
  }
  return 0;
}

int models_command(const Arguments& /*arguments*/) {
  const std::vector<ZooModel> models = zoo_models(installed_data("models"));
  size_t width = 0;
  for (const ZooModel& model : models) width = std::max(width, model.name.size());
  for (const ZooModel& model : models)
    fmt::print("{:<{}}  {}\n", model.name, width, model.description);
  fmt::print("\nTheir layers are in {}\n",
             std::filesystem::canonical(installed_data("models")).string());
  return 0;
}

}  // namespace trainhost
