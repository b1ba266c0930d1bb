#include "device/probe.hpp"

#include <unistd.h>

#include <cstdio>
#include <nlohmann/json.hpp>

#include "base/child_process.hpp"
#include "base/failure.hpp"
#include "base/installation.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "device/device.hpp"

namespace trainhost {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Probe, problem, version, runtime, abi, priority, device,
                                   device_count, memory_bytes, precisions, compile_backends)

namespace {

// The first load of a GPU's libraries from a network disk is slow.
constexpr std::chrono::seconds kTimeLimit(60);

Probe probe_here(const std::filesystem::path& path) {
  Probe probe;
  try {
    const Plugin plugin = load_plugin(path);
    probe.version = sdk::text_of(plugin.table.version);
    probe.runtime = sdk::text_of(plugin.table.runtime);
    probe.abi = fmt::format("{}.{}", plugin.table.abi_major, plugin.table.abi_minor);
    probe.priority = plugin.table.priority;
    const Device device(plugin);
    probe.device = sdk::field_text(device.info().description);
    probe.device_count = device.info().device_count;
    probe.memory_bytes = device.info().memory_bytes;
    probe.precisions = words_of(sdk::field_text(device.info().precisions));
    probe.compile_backends = words_of(sdk::field_text(device.info().compile_backends));
  } catch (const Failure& failure) {
    probe.problem = failure.what();
  }
  return probe;
}

}  // namespace

nlohmann::json probe_json(const Probe& probe) {
  return probe;
}

void print_answer(const std::function<nlohmann::json()>& answer) {
  const int output = set_output_aside();
  const std::string json = json_text(answer());
  dprintf(output, "%s\n", json.c_str());
  close(output);
}

nlohmann::json ask_child(const char* command, const std::filesystem::path& plugin,
                         const std::string& input, std::string& problem) {
  const ChildResult child = run_child({.program = program_path(),
                                       .arguments = {command, plugin.string()},
                                       .input = input,
                                       .timeout = kTimeLimit.count()});
  auto answer = nlohmann::json::parse(child.output, nullptr, false);
  if (answer.is_object()) return answer;
  problem = fmt::format(
      "{} {} while loading or opening its device", plugin.string(),
      !child.timed_out ? "crashed" : fmt::format("gave no answer for {} s", kTimeLimit.count()));
  return {};
}

void print_probe(const std::filesystem::path& plugin) {
  print_answer([&] { return probe_json(probe_here(plugin)); });
}

Probe probe_plugin(const std::filesystem::path& plugin) {
  Probe failed;
  const nlohmann::json answer = ask_child(kProbeCommand, plugin, "", failed.problem);
  return failed.problem.empty() ? answer.get<Probe>() : failed;
}

}  // namespace trainhost
