#include <cmath>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text_file.hpp"
#include "commands/bench/bench.hpp"
#include "commands/bench/measure.hpp"
#include "commands/bench/summary.hpp"
#include "commands/bench/thresholds.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;

Json parse_file(const fs::path& path) {
  return Json::parse(read_text_file(path), nullptr, false);
}

// `kind` is "report" or "thresholds".
bool is_bench_file(const Json& json, const std::string& kind) {
  return field(json, "/format") == "trainhost bench " + kind;
}

Json read_file(const fs::path& path, const std::string& kind, const char* flag) {
  Json json = parse_file(path);
  if (!is_bench_file(json, kind))
    reject("{}: holds no {} of trainhost bench; make one with {}", path.string(), kind, flag);
  if (number_in(field(json, "/version")) > kBenchVersion)
    reject("{}: is from a later trainhost; use that one", path.string());
  return json;
}

void check_destination(const std::string& path, const std::string& kind) {
  if (!path.empty() && is_present(path) && !is_stream(path) &&
      !is_bench_file(parse_file(path), kind))
    reject("{}: holds no {} of trainhost bench, and would be replaced; choose another file", path,
           kind);
}

void write_file(const fs::path& path, const Json& json) {
  std::error_code error;  // the write reports that
  fs::create_directories(path.parent_path(), error);
  write_output(path, json_text(json, 2) + "\n");
}

void check_arguments(const Request& request, const BenchOptions& bench) {
  if (bench.mode != "smoke" && bench.mode != "sweep")
    reject("--mode is {}; write smoke or sweep", bench.mode);
  if (bench.iterations < 1 || bench.iterations > 100'000'000 || bench.warmup < 0)
    reject("--iterations must be from 1 to 100,000,000, and --warmup 0 or more");
  if (!std::isfinite(bench.threshold_multiplier + bench.threshold_floor_ms) ||
      bench.threshold_multiplier <= 0 || bench.threshold_floor_ms < 0)
    reject("--threshold-multiplier must be above 0, and --threshold-floor-ms 0 or more");
  if (bench.fail_on_thresholds && bench.thresholds.empty())
    reject("--fail-on-thresholds needs --thresholds FILE");
  if (!bench.summarize.empty() && !(bench.configs.empty() && request.overrides.empty()))
    reject("--summarize times nothing, so it takes no config and no --set");
  if (!bench.thresholds.empty() && !is_present(bench.thresholds))
    reject("{}: there is no such file; make one with --write-thresholds", bench.thresholds);
  if (fs::is_regular_file(bench.thresholds))
    read_file(bench.thresholds, "thresholds", "--write-thresholds");
  if (!request.output.empty() && request.output == bench.write_thresholds)
    reject("--output and --write-thresholds are the same file; choose two");
  check_destination(request.output, "report");
  if (!fs::is_directory(bench.write_thresholds))
    check_destination(bench.write_thresholds, "thresholds");
}

fs::path thresholds_path(const fs::path& given, const Json& report) {
  if (!fs::is_directory(given)) return given;
  return given / text_in(report.at("device")) / (text_in(report.at("mode")) + ".json");
}

int conclude(const Request& request, const BenchOptions& bench, Json report) {
  if (!bench.thresholds.empty()) {
    const fs::path path = thresholds_path(bench.thresholds, report);
    if (is_present(path)) {
      apply_thresholds(read_file(path, "thresholds", "--write-thresholds"), report);
    } else {
      report["failures"] = {path.string() + " is missing; make it with --write-thresholds"};
    }
  }
  if (!request.output.empty()) write_file(request.output, report);
  fmt::print("{}", bench_summary(report, bench.group_by_name));
  if (!bench.write_thresholds.empty()) {
    const fs::path path = thresholds_path(bench.write_thresholds, report);
    check_destination(path, "thresholds");
    write_file(path, make_thresholds(report, bench.threshold_multiplier, bench.threshold_floor_ms,
                                     fs::is_regular_file(path) ? parse_file(path) : Json()));
  }
  if (bench.fail_on_thresholds && !report.at("failures").empty())
    fail(ExitCode::unexpected, "the check failed: {}", text_in(report.at("failures").front()));
  for (const Json& each : report.at("cases")) {
    if (!each.contains("error") || !bench.summarize.empty()) continue;
    fail(ExitCode::unexpected, "{} failed: {}", text_in(each.at("id")), text_in(each.at("error")));
  }
  return 0;
}

}  // namespace

int run_bench(const Request& request, const BenchOptions& bench) {
  check_arguments(request, bench);
  set_verbosity("quiet");
  const std::string& saved = bench.summarize;
  if (saved.empty()) return conclude(request, bench, run_benchmarks(request, bench));
  try {
    return conclude(request, bench, read_file(saved, "report", "--output"));
  } catch (const Json::exception& error) {
    reject("{}: is damaged ({}); run the benchmark again", saved, error.what());
  }
}

}  // namespace trainhost
