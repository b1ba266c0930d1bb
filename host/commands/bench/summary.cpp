#include "commands/bench/summary.hpp"

#include <fmt/format.h>

#include <cmath>

namespace trainhost {
namespace {

std::string plain(const Json& value) {
  std::string text;
  for (const char c : text_in(value)) {
    if (std::string_view("\\`*[]<>|&#~").find(c) != std::string_view::npos) text += '\\';
    text += c == '\n' ? ' ' : c;
  }
  return text;
}

std::string milliseconds(const Json& each, const char* path) {
  const double value = number_in(field(each, path));
  return std::isnan(value) ? "" : fmt::format("{:.4g}", value);
}

}  // namespace

std::string bench_summary(const Json& report, bool by_name) {
  const bool has_limits = report.contains("failures");
  std::string text = fmt::format(
      "# trainhost bench: {} on {}\n\n{}. Milliseconds a call, over {} calls after {}.\n",
      plain(report.at("mode")), plain(report.at("device")), plain(report.at("hardware")),
      plain(report.at("iterations")), plain(report.at("warmup")));
  Json table;
  for (const Json& each : report.at("cases")) {
    if (table.is_null() || (by_name && table != each.at("name"))) {
      table = each.at("name");
      if (by_name) text += fmt::format("\n## {}\n", plain(table));
      text += fmt::format(
          "\n| Case | Batch | Backend | Mean | Median | Least | Samples a second |{}\n"
          "|---|---|---|---|---|---|---|{}\n",
          has_limits ? " Limit |" : "", has_limits ? "---|" : "");
    }
    const double rate = 1000 * number_in(each.at("batch")) / number_in(field(each, "/mean_ms"));
    text += fmt::format(
        "| {}{} | {} | {} {} | {} | {} | {} | {} |{}\n",
        by_name ? "" : plain(each.at("name")) + " ", plain(each.at("kind")),
        plain(each.at("batch")), plain(field(each, "/compile_backend")),
        plain(field(each, "/precision")), milliseconds(each, "/mean_ms"),
        milliseconds(each, "/median_ms"), milliseconds(each, "/min_ms"),
        each.contains("error") ? "error: " + plain(each.at("error")) : fmt::format("{:.0f}", rate),
        has_limits ? fmt::format(" {} |", milliseconds(each, "/limit_ms")) : "");
  }
  if (!has_limits) return text;
  const Json& failures = report.at("failures");
  text += fmt::format("\n{} the thresholds{}{}.\n{}", failures.empty() ? "It passes" : "It fails",
                      report.contains("thresholds_hardware") ? ", which were made on " : "",
                      plain(field(report, "/thresholds_hardware")), failures.empty() ? "" : "\n");
  for (const Json& failure : failures) text += fmt::format("- {}\n", plain(failure));
  return text;
}

}  // namespace trainhost
