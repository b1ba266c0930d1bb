// What the operating system says of this machine and this process.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace trainhost::cpu {

// The tightest limits among the process's control group and its ancestors (cgroup v1 or v2).
struct GroupLimits {
  std::optional<uint64_t> free_bytes;  // the limit, less what is in use and cannot be reclaimed
  std::optional<double> cores;
};

// `root` stands for "/", so that tests can supply their own /proc and /sys.
GroupLimits read_group_limits(const std::filesystem::path& root = "/");

std::string processor_name();
// Its instruction-set extensions, as words.
std::string processor_features();
bool has_bf16();
bool has_amx();
// Physical cores that this process may run on.
int usable_cores();

uint64_t total_memory();
// What could be allocated without swapping.
uint64_t available_memory();
uint64_t resident_memory();
uint64_t peak_resident_memory();

}  // namespace trainhost::cpu
