#include "data/survey.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"

namespace trainhost {
namespace {

std::string listed(const Roles& roles, const std::vector<size_t>& columns) {
  constexpr size_t kListed = 8;
  std::vector<std::string> names;
  for (const size_t column : std::span(columns).first(std::min(columns.size(), kListed)))
    names.push_back(roles.columns[column].name.empty() ? roles.name_of(column)
                                                       : quote(roles.name_of(column)));
  return fmt::format(
      "{}{}", fmt::join(names, ", "),
      columns.size() > kListed ? fmt::format(" and {} more", columns.size() - kListed) : "");
}

std::string describe_rows(const Survey& survey) {
  std::vector<std::string> parts{counted(survey.rows, "row")};
  if (survey.files > 1) parts[0] += " in " + counted(survey.files, "file");
  const auto add = [&](int64_t count, const char* what) {
    if (count > 0) parts.push_back(format_count(count) + what);
  };
  add(survey.without_answer, " left out for having no answer");
  add(survey.incomplete, " left out for missing cells");
  add(survey.unwanted, " left out by label_map");
  add(survey.series > survey.files ? survey.series : 0, " series");
  if (survey.sorted_series > 0) parts.emplace_back("sorted by time");
  if (survey.gaps > 0) {
    parts.push_back(fmt::format("{} of up to {:.0f} steps, which no frame spans",
                                counted(survey.gaps, "gap"), survey.longest_gap));
  }
  if (survey.bridged_gaps > 0)
    parts.push_back(counted(survey.bridged_gaps, "short gap") + " within frames");
  return fmt::format("{}", fmt::join(parts, "; "));
}

}  // namespace

std::vector<std::string> describe_reading(const Roles& roles, const Survey& survey) {
  if (roles.columns.empty()) return {};
  std::vector<std::string> lines{describe_rows(survey)};
  const auto add = [&](const char* lead, const std::vector<size_t>& columns,
                       const std::string& more = "") {
    if (!columns.empty())
      lines.push_back(fmt::format("{}: {}{}", lead, listed(roles, columns), more));
  };
  const auto features = [&](const auto& test) {
    std::vector<size_t> found;
    std::ranges::copy_if(roles.features, std::back_inserter(found), test);
    return found;
  };
  const auto of_kind = [&](ColumnKind kind) {
    return features(
        [&](size_t i) { return roles.columns[i].kind == kind && !roles.columns[i].is_future; });
  };
  add("target", roles.answers);
  add("time", roles.with(Role::time),
      roles.cadence.step > 0 ? ", in steps of " + roles.cadence.describe() : "");
  add("series", roles.with(Role::series));
  add("group", roles.with(Role::group));
  add("numbers", of_kind(ColumnKind::number));
  add("booleans", of_kind(ColumnKind::boolean));
  add("categories", of_kind(ColumnKind::category));
  add("dates", of_kind(ColumnKind::date));
  add("known ahead", features([&](size_t i) { return roles.columns[i].is_future; }));
  add("with missing cells", features([&](size_t i) {
        return i < survey.columns.size() && survey.columns[i].missing > 0;
      }));
  std::map<std::string, std::vector<size_t>> ignored;
  for (const size_t i : roles.with(Role::ignored)) ignored[roles.columns[i].reason].push_back(i);
  for (const auto& [reason, columns] : ignored) add("left out", columns, " (" + reason + ")");
  return lines;
}

}  // namespace trainhost
