#include <trainhost/plugin.h>

#include <cstdio>
#include <map>

#include "base/failure.hpp"
#include "base/format_version.hpp"
#include "base/installation.hpp"
#include "base/json.hpp"
#include "cli/commands.hpp"
#include "commands/conformance/suite.hpp"
#include "config/setting.hpp"
#include "device/discovery.hpp"

namespace trainhost {

int check_plugin_command(const Arguments& arguments) {
  if (!Bounds{0, 1e9, true}.contains(arguments.timeout))
    reject("--timeout is {:g}; give it more than 0 seconds", arguments.timeout);
  const conformance::SuiteOptions options{
      find_plugin(arguments.file, plugin_folders(arguments.plugin_folders)),
      arguments.compile_backend, arguments.timeout};
  std::map<std::string, int> counts;
  Json checks = Json::array();
  conformance::run_suite(options, [&](const conformance::Verdict& verdict) {
    ++counts[verdict.result];
    checks.push_back(
        {{"name", verdict.check}, {"result", verdict.result}, {"detail", verdict.detail}});
    if (arguments.json) return;
    const std::string result = verdict.result == "failed" ? "FAILED" : verdict.result;
    if (verdict.detail.empty()) {
      fmt::print("{:<12} {}\n", result, verdict.check);
    } else {
      fmt::print("{:<12} {:<40} {}\n", result, verdict.check, verdict.detail);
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
                    {"checks", checks}};
    fmt::print("{}\n", json_text(json, 2));
  } else {
    fmt::print("\n{} passed, {} failed, {} skipped{}\n", counts["passed"], counts["failed"],
               counts["skipped"], is_absent ? "; its device is not here" : "");
  }
  if (has_failed) return static_cast<int>(ExitCode::unexpected);
  return static_cast<int>(is_absent ? ExitCode::backend_unavailable : ExitCode::done);
}

}  // namespace trainhost
