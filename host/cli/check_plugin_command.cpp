#include <trainhost/plugin.h>

#include <cstdio>
#include <map>
#include <ranges>
#include <utility>

#include "base/failure.hpp"
#include "base/format_version.hpp"
#include "base/installation.hpp"
#include "base/json.hpp"
#include "cli/commands.hpp"
#include "commands/conformance/suite.hpp"
#include "config/setting.hpp"
#include "device/discovery.hpp"

namespace trainhost {
namespace {

Json zoo_json(const std::vector<conformance::ZooVerdict>& zoo) {
  Json models = Json::array();
  for (const conformance::ZooVerdict& verdict : zoo) {
    models.push_back({{"name", verdict.model},
                      {"sample_shape", verdict.sample_shape},
                      {"runs", verdict.runs},
                      {"backend", verdict.backend},
                      {"reason", verdict.reason}});
  }
  return models;
}

void print_zoo(const std::vector<conformance::ZooVerdict>& zoo) {
  std::map<std::string, std::vector<std::string>> by_heading;
  for (const conformance::ZooVerdict& verdict : zoo) {
    by_heading[verdict.runs ? "Runs in " + verdict.backend : "Does not run: " + verdict.reason]
        .push_back(verdict.model);
  }
  // Backwards, so that the models that run come first.
  for (const auto& [heading, models] : std::views::reverse(by_heading)) {
    fmt::print("\n{}\n", heading);
    std::string line = " ";
    for (const std::string& model : models) {
      if (line.size() + model.size() >= 100) fmt::print("{}\n", std::exchange(line, " "));
      line += " " + model;
    }
    fmt::print("{}\n", line);
  }
}

}  // namespace

int check_plugin_command(const Arguments& arguments) {
  if (!Bounds{0, 1e9, true}.contains(arguments.timeout))
    reject("--timeout is {:g}; give it more than 0 seconds", arguments.timeout);
  const conformance::SuiteOptions options{
      find_plugin(arguments.file, plugin_folders(arguments.plugin_folders)),
      arguments.compile_backend, arguments.timeout};
  std::map<std::string, int> counts;
  Json checks = Json::array();
  const auto zoo = conformance::run_suite(options, [&](const conformance::Verdict& verdict) {
    ++counts[verdict.result];
    checks.push_back(
        {{"name", verdict.check}, {"result", verdict.result}, {"detail", verdict.detail}});
    if (arguments.json) return;
    const std::string result = verdict.result == "failed" ? "FAILED" : verdict.result;
    if (verdict.detail.empty()) {
      fmt::print("{:<12} {}\n", result, verdict.check);
    } else {
      fmt::print("{:<12} {:<44} {}\n", result, verdict.check, verdict.detail);
    }
    std::fflush(stdout);
  });
  const bool has_failed = counts["failed"] > 0;
  const bool is_absent = counts["unavailable"] > 0;
  if (arguments.json) {
    const Json json{{"format_version", kFormatVersion},
                    {"trainhost_version", host_version()},
                    {"plugin", options.plugin.string()},
                    {"conforms", !has_failed && !is_absent},
                    {"checks", checks},
                    {"models", zoo_json(zoo)}};
    fmt::print("{}\n", json_text(json, 2));
  } else {
    print_zoo(zoo);
    fmt::print("\n{} passed, {} failed, {} skipped{}\n", counts["passed"], counts["failed"],
               counts["skipped"], is_absent ? "; its device is not here" : "");
  }
  if (has_failed) return static_cast<int>(ExitCode::unexpected);
  return static_cast<int>(is_absent ? ExitCode::backend_unavailable : ExitCode::done);
}

}  // namespace trainhost
