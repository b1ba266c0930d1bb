#include "session/backend_choice.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "device/workload_probe.hpp"

namespace trainhost {
namespace {

// About the least that a GPU's plugin takes to load and to open its device.
constexpr double kGpuStartSeconds = 3;

bool is_usable(const PluginCandidate& candidate) {
  return candidate.appraisal.problem.empty();
}

void announce(const PluginFile& chosen, const std::string& reason) {
  logger().info("auto     {}: {}", chosen.name, reason);
}

std::string reason_for(const PluginCandidate& chosen, std::span<const PluginCandidate> all,
                       bool wants_gpu) {
  std::vector<std::string> slower;
  bool has_rival = false;
  for (const PluginCandidate& other : all) {
    if (&other == &chosen || !is_usable(other)) continue;
    has_rival = true;
    if (wants_gpu && other.appraisal.is_host_cpu && !chosen.appraisal.is_host_cpu)
      return "several ranks mean GPUs, where there are any";
    if (other.appraisal.seconds > 0)
      slower.push_back(format_duration(other.appraisal.seconds) + " on " + other.file.name);
  }
  if (!has_rival) return "no other plugin can take this run";
  if (chosen.appraisal.seconds == 0 || slower.empty()) return "it has the highest priority";
  return fmt::format("the run should take {}, against {}",
                     format_duration(chosen.appraisal.seconds), fmt::join(slower, " and "));
}

// A plugin that lacks only memory comes first, since its refusal names a batch that fits.
const PluginCandidate& least_bad(std::span<const PluginCandidate> candidates) {
  const PluginCandidate& chosen =
      *std::ranges::max_element(candidates, {}, [](const PluginCandidate& each) {
        return std::tuple(each.appraisal.opens, !each.appraisal.memory.empty(),
                          each.appraisal.priority);
      });
  if (chosen.appraisal.opens) return chosen;
  std::string problems;
  for (const PluginCandidate& each : candidates)
    problems += fmt::format("\n  {}: {}", each.file.name, each.appraisal.problem);
  fail(ExitCode::backend_unavailable, "no backend is available:{}", problems);
}

}  // namespace

const PluginCandidate* best_candidate(std::span<const PluginCandidate> candidates, bool wants_gpu) {
  const bool takes_gpu =
      wants_gpu && std::ranges::any_of(candidates, [](const PluginCandidate& each) {
        return is_usable(each) && !each.appraisal.is_host_cpu;
      });
  const PluginCandidate* fastest = nullptr;
  const PluginCandidate* highest = nullptr;  // of those without an estimate
  for (const PluginCandidate& candidate : candidates) {
    const Appraisal& own = candidate.appraisal;
    if (!is_usable(candidate) || (takes_gpu && own.is_host_cpu)) continue;
    if (own.seconds > 0) {
      if (fastest == nullptr || own.seconds < fastest->appraisal.seconds) fastest = &candidate;
    } else if (highest == nullptr || own.priority > highest->appraisal.priority) {
      highest = &candidate;
    }
  }
  if (fastest == nullptr || highest == nullptr) return fastest == nullptr ? highest : fastest;
  if (highest->appraisal.priority == fastest->appraisal.priority) return std::min(highest, fastest);
  return highest->appraisal.priority > fastest->appraisal.priority ? highest : fastest;
}

PluginCandidate BackendChooser::ask(const PluginFile& plugin, const Question& question) {
  if (absent_.contains(plugin.name)) return {plugin, absent_.at(plugin.name)};
  // The CPU's plugin loads no LibTorch to answer, and the settled one is in this process already.
  const bool is_safe_here = plugin.name == kCpuBackend || plugin.name == settled_;
  Appraisal appraisal = is_safe_here ? appraise(plugin.path, question.workload)
                                     : appraise_in_child(plugin.path, question.workload);
  if (appraisal.is_bad_input) reject("{}", appraisal.problem);
  if (!appraisal.opens) absent_[plugin.name] = appraisal;
  if (appraisal.problem.empty()) appraisal.problem = question.misfit(appraisal);
  if (goes_by_priority) appraisal.seconds = 0;
  return {plugin, appraisal};
}

PluginFile BackendChooser::choose(std::span<const PluginFile> plugins, const Question& question) {
  if (!resumed_on.empty()) {
    const auto earlier = std::ranges::find(plugins, resumed_on, &PluginFile::name);
    if (earlier != plugins.end() && ask(*earlier, question).appraisal.opens) {
      announce(*earlier, "the run began on it");
      if (resumed_on != kCpuBackend && settled_.empty()) settled_ = resumed_on;
      return *earlier;
    }
    logger().warn(
        "the run began on the {} backend, which is not available, so it goes on with "
        "another",
        resumed_on);
  }

  std::map<std::string, PluginCandidate> answers;
  // Null unless that plugin is installed and takes the run. It asks each at most once.
  const auto usable = [&](const std::string& name) -> const PluginCandidate* {
    const auto found = std::ranges::find(plugins, name, &PluginFile::name);
    if (found == plugins.end()) return nullptr;
    if (!answers.contains(name)) {
      const PluginCandidate& answer = answers[name] = ask(*found, question);
      if (!is_usable(answer)) logger().info("not using {}: {}", name, answer.appraisal.problem);
    }
    return is_usable(answers.at(name)) ? &answers.at(name) : nullptr;
  };
  if (const PluginCandidate* earlier = usable(settled_)) {
    announce(earlier->file, "an earlier run of this process chose it");
    return earlier->file;
  }
  const PluginCandidate* cpu = usable(kCpuBackend);
  if (cpu != nullptr && !settled_.empty()) {
    announce(cpu->file, "it stands in for " + settled_);
    return cpu->file;
  }
  if (cpu != nullptr && !question.wants_gpu && cpu->appraisal.seconds > 0 &&
      cpu->appraisal.seconds < kGpuStartSeconds) {
    announce(cpu->file, fmt::format("the run should take {}, less than a GPU takes to start",
                                    format_duration(cpu->appraisal.seconds)));
    return cpu->file;
  }

  std::vector<PluginCandidate> all;
  for (const PluginFile& plugin : plugins) {
    usable(plugin.name);
    all.push_back(answers.at(plugin.name));
  }
  const PluginCandidate* best = best_candidate(all, question.wants_gpu);
  if (best == nullptr) return least_bad(all).file;
  announce(best->file, reason_for(*best, all, question.wants_gpu));
  settled_ = best->file.name;
  return best->file;
}

}  // namespace trainhost
