#include "machine.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <sstream>
#include <string_view>
#include <thread>

#ifdef __APPLE__
#include <mach/mach.h>
#include <sys/sysctl.h>

#include <array>
#else
#include <sched.h>
#endif

namespace trainhost::cpu {
namespace {

namespace fs = std::filesystem;

// The rest of the first line that starts with `key`.
std::string line_after(const fs::path& file, std::string_view key = "") {
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line);) {
    if (line.starts_with(key)) return line.substr(key.size());
  }
  return "";
}

// Empty for a missing file, and for "max" and -1, which mean no limit.
std::optional<uint64_t> number_in(const std::string& text) {
  std::istringstream stream(text);
  int64_t number = 0;
  return stream >> number && number >= 0 ? std::optional<uint64_t>(number) : std::nullopt;
}

std::optional<uint64_t> number_after(const fs::path& file, std::string_view key = "") {
  return number_in(line_after(file, key));
}

template <class Number>
void tighten(std::optional<Number>& limit, Number value) {
  limit = std::min(limit.value_or(value), value);
}

void read_group(const fs::path& group, GroupLimits& limits) {
  const auto memory = [&](const char* limit_file, const char* usage_file, const char* cache_key) {
    const std::optional<uint64_t> limit = number_after(group / limit_file);
    if (!limit) return;
    uint64_t used = number_after(group / usage_file).value_or(0);
    used -= std::min(used, number_after(group / "memory.stat", cache_key).value_or(0));
    tighten(limits.free_bytes, *limit - std::min(*limit, used));
  };
  memory("memory.max", "memory.current", "inactive_file ");
  memory("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file ");

  const auto cores = [&](std::optional<uint64_t> quota, std::optional<uint64_t> period) {
    if (quota && period && *period > 0) {
      tighten(limits.cores, static_cast<double>(*quota) / static_cast<double>(*period));
    }
  };
  const std::string both = line_after(group / "cpu.max");  // "QUOTA PERIOD"
  cores(number_in(both), number_in(both.substr(both.find(' ') + 1)));
  cores(number_after(group / "cpu.cfs_quota_us"), number_after(group / "cpu.cfs_period_us"));
}

}  // namespace

GroupLimits read_group_limits(const fs::path& root) {
  GroupLimits limits;
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {  // "ID:CONTROLLERS:/PATH"
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    fs::path group = root / "sys/fs/cgroup" / line.substr(first + 1, second - first - 1);
    read_group(group, limits);
    for (const fs::path& part : fs::path(line.substr(second + 1)).relative_path()) {
      read_group(group /= part, limits);
    }
  }
  return limits;
}

bool has_bf16() {
  std::istringstream features(processor_features());
  for (std::string feature; features >> feature;) {
    if (feature == "avx512_bf16" || feature == "amx_bf16" || feature == "bf16") return true;
  }
  return false;
}

bool has_amx() {
  return processor_features().find("amx_bf16") != std::string::npos;
}

uint64_t total_memory() {
  return static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
}

#ifdef __APPLE__

std::string processor_name() {
  std::array<char, 256> name{};
  size_t size = name.size() - 1;
  return sysctlbyname("machdep.cpu.brand_string", name.data(), &size, nullptr, 0) == 0 ? name.data()
                                                                                       : "CPU";
}

// LibTorch has no fast bf16 on a Mac's CPU, and the name says all else.
std::string processor_features() {
  return "";
}

int usable_cores() {
  // The performance cores alone: equal shares would wait for an efficiency core at every barrier.
  for (const char* name : {"hw.perflevel0.physicalcpu", "hw.physicalcpu"}) {
    int cores = 0;
    size_t size = sizeof cores;
    if (sysctlbyname(name, &cores, &size, nullptr, 0) == 0 && cores > 0) return cores;
  }
  return 1;
}

uint64_t available_memory() {
  vm_statistics64_data_t pages{};
  mach_msg_type_number_t count = HOST_VM_INFO64_COUNT;
  if (host_statistics64(mach_host_self(), HOST_VM_INFO64, reinterpret_cast<host_info64_t>(&pages),
                        &count) != KERN_SUCCESS) {
    return total_memory();
  }
  return (uint64_t{pages.free_count} + pages.inactive_count) * sysconf(_SC_PAGESIZE);
}

uint64_t resident_memory() {
  mach_task_basic_info_data_t info{};
  mach_msg_type_number_t count = MACH_TASK_BASIC_INFO_COUNT;
  task_info(mach_task_self(), MACH_TASK_BASIC_INFO, reinterpret_cast<task_info_t>(&info), &count);
  return info.resident_size;
}

uint64_t peak_resident_memory() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

#else

std::string processor_name() {
  const std::string line = line_after("/proc/cpuinfo", "model name");
  const size_t start = line.find_first_not_of(" \t:");
  return start == std::string::npos ? "CPU" : line.substr(start);
}

std::string processor_features() {
  return line_after("/proc/cpuinfo", "flags") + line_after("/proc/cpuinfo", "Features");
}

int usable_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) {
    return static_cast<int>(std::max(std::thread::hardware_concurrency(), 1U));
  }
  // The hyperthreads of a core share its vector units, so they count once.
  std::set<std::string> cores;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed)) continue;
    const std::string name = "cpu" + std::to_string(cpu);
    const std::string siblings =
        line_after(fs::path("/sys/devices/system/cpu") / name / "topology/thread_siblings_list");
    cores.insert(siblings.empty() ? name : siblings);
  }
  return static_cast<int>(cores.size());
}

uint64_t available_memory() {
  const std::optional<uint64_t> kibibytes = number_after("/proc/meminfo", "MemAvailable:");
  return kibibytes ? *kibibytes * 1024 : total_memory();
}

uint64_t resident_memory() {
  return number_after("/proc/self/status", "VmRSS:").value_or(0) * 1024;
}

// Not getrusage, whose figure survives exec and so may be the parent's.
uint64_t peak_resident_memory() {
  return number_after("/proc/self/status", "VmHWM:").value_or(0) * 1024;
}

#endif

}  // namespace trainhost::cpu
