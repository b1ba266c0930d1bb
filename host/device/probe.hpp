// Asking a plugin about itself in a child process, where it can neither crash the host nor clash
// with another plugin's LibTorch.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace trainhost {

struct Probe {
  std::string problem;  // empty if the device opened
  std::string version;
  std::string runtime;
  std::string abi;
  int priority = 0;
  std::string device;
  int device_count = 0;
  uint64_t memory_bytes = 0;
  std::vector<std::string> precisions;
  std::vector<std::string> compile_backends;
};

// The command that the child runs. It is not for users.
inline constexpr const char* kProbeCommand = "probe-plugin";

Probe probe_plugin(const std::filesystem::path& plugin);

// The child's side: loads the plugin here, and prints the Probe as JSON.
void print_probe(const std::filesystem::path& plugin);

nlohmann::json probe_json(const Probe& probe);

// Runs `trainhost COMMAND PLUGIN` on `input`, and returns its answer. Sets `problem` if the child
// crashes or hangs.
nlohmann::json ask_child(const char* command, const std::filesystem::path& plugin,
                         const std::string& input, std::string& problem);
// The child's side: prints what `answer` returns, and nothing that a plugin prints meanwhile.
void print_answer(const std::function<nlohmann::json()>& answer);

}  // namespace trainhost
