#include "commands/conformance/suite.hpp"

#include <cstdio>
#include <cstring>

#include "base/child_process.hpp"
#include "base/failure.hpp"
#include "base/installation.hpp"
#include "base/json.hpp"
#include "base/log.hpp"
#include "commands/conformance/checks.hpp"
#include "commands/conformance/places.hpp"
#include "device/crash_guard.hpp"

namespace trainhost::conformance {
namespace {

// Each hang costs the whole time limit.
constexpr int kMostHangs = 3;

std::vector<Check> all_checks(const std::vector<Case>& cases) {
  std::vector<Check> checks;
  for (const std::vector<Check>& part : {interface_checks(), training_checks(), extension_checks(),
                                         value_checks(cases), zoo_checks(), memory_checks()})
    checks.insert(checks.end(), part.begin(), part.end());
  return checks;
}

std::string with_case(const Check& check, const std::string& finding) {
  return check.model == nullptr ? finding : placed(finding, *check.model);
}

Verdict judge(const Check& check, Subject& subject) {
  try {
    return {check.name, "passed", check.run(subject)};
  } catch (const Skip& skip) {
    return {check.name, "skipped", skip.what()};
  } catch (const Refusal& refusal) {
    const bool is_absent = check.kind == Check::Kind::gate && refusal.status == TH_DEVICE_ERROR;
    return {check.name, is_absent ? "unavailable" : "failed",
            with_case(check, fmt::format("{} failed ({}): {}", refusal.function,
                                         status_name(refusal.status), refusal.what()))};
  } catch (const Violation& violation) {
    return {check.name, "failed", violation.what()};
  } catch (const Failure& failure) {
    return {check.name, "failed", with_case(check, failure.what())};
  } catch (const std::exception& error) {
    return {check.name, "failed", fmt::format("an exception left the plugin: {}", error.what())};
  }
}

bool ends_suite(const Check& check, const Verdict& verdict) {
  return check.kind == Check::Kind::gate && verdict.result != "passed";
}

// Whether a process that has run `index` - 1 must not run it.
bool needs_new_process(const std::vector<Check>& checks, size_t index) {
  return index == checks.size() || checks[index].kind == Check::Kind::alone ||
         checks[index - 1].kind == Check::Kind::alone;
}

std::string how_it_ended(const ChildResult& child, const std::string& call, double timeout) {
  if (child.timed_out) return fmt::format("it hung in {}: no answer for {:g} s", call, timeout);
  if (child.exit_code > 128)
    return fmt::format("it crashed in or after {}: {}", call, strsignal(child.exit_code - 128));
  return fmt::format("it ended the process in or after {}, with code {}", call, child.exit_code);
}

}  // namespace

void run_checks_here(const SuiteOptions& options, size_t first) {
  const int events = set_output_aside();
  const auto send = [&](const Json& event) { dprintf(events, "%s\n", json_text(event).c_str()); };
  leave_plugin_crashes_alone();
  Subject subject(
      options.plugin, options.compile_backend,
      [&](const char* function) { send({{"call", function}}); },
      [&](const ZooVerdict& verdict) {
        send({{"zoo", Json::array({verdict.model, verdict.sample_shape, verdict.runs,
                                   verdict.backend, verdict.reason})}});
      });
  const std::vector<Check> checks = all_checks(subject.cases());
  for (size_t index = first; index < checks.size(); ++index) {
    const Verdict verdict = judge(checks[index], subject);
    const bool is_last = ends_suite(checks[index], verdict) || needs_new_process(checks, index + 1);
    send({{"result", verdict.result}, {"detail", verdict.detail}, {"is_last", is_last}});
    if (is_last) break;
  }
  send({{"call", "the process's exit"}});
}

std::vector<ZooVerdict> run_suite(const SuiteOptions& options,
                                  const std::function<void(const Verdict&)>& report) {
  const std::vector<Case> cases = value_cases();
  const std::vector<Check> checks = all_checks(cases);
  std::vector<ZooVerdict> zoo;
  size_t next = 0;
  int hangs = 0;
  const auto conclude = [&](const std::string& result, const std::string& detail) {
    const Check& check = checks.at(next++);
    const Verdict verdict{check.name, result, detail};
    report(verdict);
    if (ends_suite(check, verdict) || hangs == kMostHangs) {
      for (; next < checks.size(); ++next)
        report({checks[next].name, "skipped", "not run, after " + check.name});
    }
  };
  while (next < checks.size()) {
    std::string call = "the process's start";
    bool is_done = false;
    const auto on_line = [&](std::string_view line) {
      const Json event = Json::parse(line, nullptr, false);
      if (event.contains("call")) call = event["call"];
      if (event.contains("zoo")) {
        const Json& row = event["zoo"];
        zoo.push_back({row[0], row[1], row[2], row[3], row[4]});
      }
      if (!event.contains("result")) return;
      is_done = event["is_last"];
      conclude(event["result"], event["detail"]);
    };
    const ChildResult child =
        run_child({.program = program_path(),
                   .arguments = {kChildCommand, options.plugin.string(), std::to_string(next),
                                 "--compile-backend", options.compile_backend},
                   .timeout = options.call_timeout,
                   .on_line = on_line});
    if (is_done && !child.timed_out && child.exit_code == 0) continue;
    hangs += child.timed_out ? 1 : 0;
    const std::string detail = how_it_ended(child, call, options.call_timeout);
    is_done ? report({"exit", "failed", detail})
            : conclude("failed", with_case(checks[next], detail));
    if (!child.errors.empty()) logger().warn("the plugin's process printed:\n{}", child.errors);
  }
  return zoo;
}

}  // namespace trainhost::conformance
