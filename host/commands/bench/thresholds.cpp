#include "commands/bench/thresholds.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "commands/bench/measure.hpp"

namespace trainhost {

namespace {

std::string backend_of(const Json& each) {
  return text_in(field(each, "/compile_backend")) + " " + text_in(field(each, "/precision"));
}

}  // namespace

Json make_thresholds(const Json& report, double multiplier, double floor_ms, const Json& earlier) {
  Json limits = Json::object();
  Json backends = Json::object();
  if (field(earlier, "/device") == report.at("device")) {
    limits = earlier.value("limits_ms", limits);
    backends = earlier.value("backends", backends);
  }
  for (const Json& each : report.at("cases")) {
    if (each.contains("error")) continue;
    const double limit = std::max(floor_ms, multiplier * number_in(each.at("mean_ms")));
    limits[text_in(each.at("id"))] = std::ceil(1000 * limit) / 1000;
    backends[text_in(each.at("id"))] = backend_of(each);
  }
  return {{"format", "trainhost bench thresholds"},
          {"version", kBenchVersion},
          {"device", report.at("device")},
          {"hardware", report.at("hardware")},
          {"mode", report.at("mode")},
          {"multiplier", multiplier},
          {"floor_ms", floor_ms},
          {"limits_ms", limits},
          {"backends", backends}};
}

void apply_thresholds(const Json& thresholds, Json& report) {
  report["thresholds_hardware"] = field(thresholds, "/hardware");
  std::vector<std::string> failures;
  if (field(thresholds, "/device") != report.at("device")) {
    report["failures"] = {fmt::format("the thresholds are for the device {}, and this is {}",
                                      text_in(field(thresholds, "/device")),
                                      text_in(report.at("device")))};
    return;
  }
  const Json& limits = field(thresholds, "/limits_ms");
  const Json& backends = field(thresholds, "/backends");
  for (Json& each : report.at("cases")) {
    const std::string id = each.at("id");
    const double limit = limits.contains(id) ? number_in(limits.at(id)) : NAN;
    // One pause of the machine moves the mean of a short call many times over.
    const double median = number_in(field(each, "/median_ms"));
    each["limit_ms"] = limit;
    if (each.contains("error")) {
      failures.push_back(fmt::format("{} failed: {}", id, text_in(each.at("error"))));
    } else if (std::isnan(limit)) {
      failures.push_back(id + " has no limit; make one with --write-thresholds");
    } else if (backends.contains(id) && backends.at(id) != backend_of(each)) {
      failures.push_back(fmt::format("{} ran in {}, and its limit is for {}", id, backend_of(each),
                                     text_in(backends.at(id))));
    } else if (median > limit) {
      failures.push_back(
          fmt::format("{} takes {:.4g} ms, over its limit of {:.4g}", id, median, limit));
    }
  }
  report["failures"] = failures;
}

}  // namespace trainhost
