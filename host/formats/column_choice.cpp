#include "formats/column_choice.hpp"

#include <algorithm>
#include <numeric>

#include "base/failure.hpp"
#include "base/suggestion.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"

namespace trainhost {

ColumnIndex::ColumnIndex(std::span<const std::string> names) : names_(names) {
  for (size_t column = 0; column < names.size(); ++column)
    any_case_.emplace(lowercase(names[column]), column);
}

bool ColumnIndex::contains(const std::string& name) const {
  return any_case_.contains(lowercase(canonical_text(name)));
}

std::vector<size_t> ColumnIndex::all(const std::string& name) const {
  const std::string wanted = canonical_text(name);
  std::vector<size_t> exact;
  std::vector<size_t> alike;
  for (auto [entry, end] = any_case_.equal_range(lowercase(wanted)); entry != end; ++entry)
    (names_[entry->second] == wanted ? exact : alike).push_back(entry->second);
  return exact.empty() ? alike : exact;
}

size_t ColumnIndex::find(const std::string& name, const std::string& where,
                         const std::string& key) const {
  if (names_.empty())
    reject(
        "{}: has no column names; give {} as indices, or if a line has them, set "
        "dataset.header_row",
        where, key);
  const std::vector<size_t> found = all(name);
  if (found.empty())
    reject("{}: has no column {}, which {} names; {}", where, quote(name), key,
           suggest(name, names_));
  if (found.size() > 1) reject("{}: two columns are called {}; rename one", where, quote(name));
  return found[0];
}

std::vector<size_t> choose_columns(const ColumnChoice& choice, size_t count,
                                   std::span<const std::string> names, const std::string& where,
                                   const std::string& key) {
  std::vector<size_t> columns;
  if (const auto* wanted = std::get_if<std::vector<std::string>>(&choice)) {
    const ColumnIndex index(names);
    for (const std::string& name : *wanted) columns.push_back(index.find(name, where, key));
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
           count == 1 ? "" : "s", key, needed);
  }
  return columns;
}

}  // namespace trainhost
