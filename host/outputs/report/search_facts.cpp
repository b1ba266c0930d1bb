#include "outputs/report/search_facts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "data/tasks/scores.hpp"
#include "outputs/report/chart.hpp"

namespace trainhost {
namespace {

uint64_t bytes_in(const Json& json) {
  return json.is_number_unsigned() ? json.get<uint64_t>() : 0;
}

bool is_chosen(const Json& candidate) {
  return number_in(field(candidate, "/weight")) > 0;
}

}  // namespace

TextTable leaderboard(const Json& search, size_t most) {
  const std::string metric = text_in(field(search, "/metric"));
  const bool is_for_chip = !field(search, "/limits").is_null();
  const auto row_of = [&](const std::string& name, const Json& own) {
    return std::vector{name, format_metric(metric, number_in(field(own, "/score"))),
                       fmt::format("{:.4g}", number_in(field(own, "/loss")))};
  };
  TextTable table{{"  #  Model", metric, "loss"}};
  for (const char* heading :
       is_for_chip ? std::vector{"flash", "RAM", "latency"} : std::vector{"parameters", "weight"})
    table[0].emplace_back(heading);
  if (const size_t members = field(search, "/winner/candidates").size(); members > 1) {
    table.push_back(
        row_of(fmt::format("     an ensemble of {}", members), field(search, "/winner")));
    table.back().resize(table[0].size());
  }
  size_t shown = 0;
  for (const Json& number : field(search, "/ranking")) {
    const Json& own =
        field(search, fmt::format("/candidates/{}", std::max<uint64_t>(bytes_in(number), 1) - 1));
    if (shown++ >= most) break;
    std::vector<std::string>& row = table.emplace_back(
        row_of(fmt::format("{:>3}. {}", text_in(number), text_in(field(own, "/model"))), own));
    if (is_for_chip) {
      row.insert(row.end(), {format_bytes(bytes_in(field(own, "/flash_bytes"))),
                             format_bytes(bytes_in(field(own, "/ram_bytes"))),
                             format_duration(number_in(field(own, "/estimated_seconds")))});
    } else {
      row.push_back(format_count(std::llround(number_in(field(own, "/parameters")))));
      row.push_back(is_chosen(own) ? fmt::format("{:.2f}", number_in(field(own, "/weight"))) : "");
    }
  }
  return table;
}

std::string describe_search(const Json& search) {
  const Json& all = field(search, "/candidates");
  const auto count = [&](const char* status) {
    return std::ranges::count_if(all,
                                 [&](const Json& own) { return field(own, "/status") == status; });
  };
  const std::string metric = text_in(field(search, "/metric"));
  return fmt::format(
      "{} scored and {} dropped early in {}; the winner has {} {} over {}, against {} for a guess",
      counted(count("finished"), "candidate"), count("dropped"),
      format_duration(number_in(field(search, "/seconds"))), metric,
      format_metric(metric, number_in(field(search, "/winner/score"))),
      text_in(field(search, "/folds")),
      format_metric(metric, number_in(field(search, "/winner/baseline"))));
}

Html search_charts(const Json& search) {
  const std::string metric = text_in(field(search, "/metric"));
  const bool is_for_chip = !field(search, "/limits").is_null();
  const auto chart_of = [&](const char* what, const char* path, const char* label, double unit) {
    Chart chart{fmt::format("Held-out {} against {}", metric, what),
                label,
                {{"candidates", {}, 0, Trace::Style::large_dots},
                 {"chosen", {}, 1, Trace::Style::large_dots}}};
    for (const Json& own : field(search, "/candidates")) {
      const Point point{number_in(field(own, path)) / unit, number_in(field(own, "/score"))};
      if (std::isfinite(point.x + point.y))
        chart.series[is_chosen(own) ? 1 : 0].points.push_back(point);
    }
    return chart_html(chart);
  };
  if (!is_for_chip) return chart_of("size", "/parameters", "parameters", 1);
  Html charts = chart_of("flash", "/flash_bytes", "KiB", 1024);
  charts += chart_of("RAM", "/ram_bytes", "KiB", 1024);
  return charts += chart_of("latency", "/estimated_seconds", "ms, estimated", 1e-3);
}

}  // namespace trainhost
