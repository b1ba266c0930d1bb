#include "data/csv_columns.hpp"

#include <algorithm>
#include <numeric>
#include <regex>

#include "failure.hpp"
#include "text/suggestion.hpp"
#include "text/text.hpp"

namespace trainhost {
namespace {

constexpr std::string_view kKey = "data_processing_feature_extraction.variables";

bool matches(std::string_view text, const std::regex& pattern) {
  return text.size() <= 64 && std::regex_match(text.begin(), text.end(), pattern);
}

size_t find_column(const std::string& name, std::span<const std::string> names,
                   const std::string& where) {
  if (names.empty()) reject("{}: has no column names; give {} as indices", where, kKey);
  auto found = std::ranges::find(names, name);
  if (found == names.end()) found = std::ranges::find(names, lowercase(name), lowercase);
  if (found == names.end()) {
    reject("{}: has no column {}, which {} names; {}", where, quote(name), kKey,
           suggest(name, names));
  }
  if (std::ranges::count(names, *found) > 1) {
    reject("{}: two columns are called {}; rename one", where, quote(name));
  }
  return found - names.begin();
}

}  // namespace

bool is_time_name(std::string_view name) {
  static const std::regex pattern(
      R"((t|time|time[ _]?stamp|date|date[ _/]?time))"
      R"(([ _]?[(\[][^)\]]*[)\]]|[ _](s|sec|secs|seconds|ms|us|ns|utc))?)",
      std::regex::icase);
  return !name.starts_with("T ") && name != "T" && !name.starts_with("T(") &&
         !name.starts_with("T[") && matches(name, pattern);  // a capital T is a temperature
}

bool is_time_value(std::string_view cell) {
  static const std::regex pattern(
      R"((\d{1,4}[-/. ](\d{1,2}|[a-z]{3,9})[-/. ]\d{1,4}|[a-z]{3,9} \d{1,2},? \d{4})([ T,].*)?)"
      R"(|\d{1,2}:\d\d([:.,]\d+)*( ?[ap]m)?)",
      std::regex::icase);
  return matches(cell, pattern);
}

std::vector<size_t> choose_columns(const ColumnChoice& choice, size_t count,
                                   std::span<const std::string> names, const std::string& where) {
  std::vector<size_t> columns;
  if (const auto* wanted = std::get_if<std::vector<std::string>>(&choice)) {
    for (const std::string& name : *wanted) columns.push_back(find_column(name, names, where));
  } else if (const auto* indices = std::get_if<std::vector<int64_t>>(&choice)) {
    columns.assign(indices->begin(), indices->end());
  } else {
    const auto* leading = std::get_if<int64_t>(&choice);
    columns.resize(leading == nullptr ? count : *leading);
    std::iota(columns.begin(), columns.end(), 0);
  }
  if (columns.empty()) reject("{}: has no column but time; check dataset.separator", where);
  if (const size_t needed = std::ranges::max(columns) + 1; needed > count) {
    reject("{}: has {} data column{}, but {} needs {}; correct the file or that key", where, count,
           count == 1 ? "" : "s", kKey, needed);
  }
  return columns;
}

}  // namespace trainhost
