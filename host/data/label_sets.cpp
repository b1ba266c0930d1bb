#include "data/label_sets.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "base/failure.hpp"
#include "base/json.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "formats/cells.hpp"

namespace trainhost {
namespace {

constexpr size_t kMostTags = 10'000;
constexpr double kMostLabelCells = 0x1p31;

// A quote mark counts only where a tag starts, so that an apostrophe is a letter.
std::vector<std::string> split_tags(std::string_view cell) {
  std::vector<std::string> tags;
  for (cell = trimmed(cell); !cell.empty();) {
    const bool has_quote = cell[0] == '"' || cell[0] == '\'';
    const size_t closing = has_quote ? cell.find(cell[0], 1) : std::string_view::npos;
    const bool is_quoted = closing != std::string_view::npos;
    const size_t end = std::min(cell.find_first_of(";|,", is_quoted ? closing : 0), cell.size());
    const std::string_view tag = trimmed(cell.substr(0, end));
    tags.emplace_back(is_quoted && closing + 1 == tag.size() ? tag.substr(1, closing - 1) : tag);
    cell = trimmed(cell.substr(std::min(end + 1, cell.size())));
  }
  return tags;
}

// pandas saves a list, a tuple or a set as Python prints it.
std::vector<std::string> written_tags(std::string_view cell) {
  cell = trimmed(cell);
  if (cell == "set()") return {};
  for (const std::string_view brackets : {"[]", "()", "{}"}) {
    if (!cell.starts_with(brackets[0]) || !cell.ends_with(brackets[1])) continue;
    const std::string_view inner = cell.substr(1, cell.size() - 2);
    if (!trimmed(inner).starts_with('"')) {
      const bool is_list =
          trimmed(inner).starts_with('\'') || inner.find(brackets[1]) == std::string_view::npos;
      return split_tags(is_list ? inner : cell);
    }
    const Json list = Json::parse(cell, nullptr, false);
    if (!list.is_array() || !std::ranges::all_of(list, &Json::is_string)) return split_tags(inner);
    return list.get<std::vector<std::string>>();
  }
  return split_tags(cell);
}

void take_tags(const Table& table, size_t index, const DataSettings& config, TableValues& values) {
  const Column& given = table.columns[index];
  // "1,2" is two tags, even in a column that would pass for decimal numbers.
  const Column spelt = given.texts.empty() ? as_texts(given) : Column();
  const Column& column = given.texts.empty() ? spelt : given;
  const auto is_fraction = [](double number) { return number > std::floor(number); };
  if (const double* fraction = std::ranges::find_if(given.numbers, is_fraction);
      given.texts.empty() && fraction != given.numbers.end() && !config.predicts) {
    reject(
        "{}: {} holds the number {}, which is no tag; separate tags with ; or |, or name their "
        "column in dataset.label_column",
        table.place_of(fraction - given.numbers.begin()), table.describe_column(index), *fraction);
  }
  for (const std::string& text : column.texts) values.classes.push_back(text.empty() ? "[]" : text);
  std::vector<bool> is_missing;
  is_missing.reserve(column.texts.size());
  for (const std::string& text : column.texts)
    is_missing.push_back(!text.empty() && is_missing_text(text) &&
                         !config.label_map.contains(text));
  for (const uint32_t code : column.codes)
    values.labels.push_back(is_missing[code] ? TableValues::kNoLabel : code);
}

enum class Flag : uint8_t { off, on, missing, other };

Flag flag_of(const std::string& text) {
  if (is_missing_number(text)) return Flag::missing;
  if (const std::optional<bool> truth = truth_of(text)) return *truth ? Flag::on : Flag::off;
  const std::optional<double> number = parse_real(text);
  if (number != 0 && number != 1) return Flag::other;
  return number == 1 ? Flag::on : Flag::off;
}

Store<Flag> read_flags(const Table& table, size_t index, const DataSettings& config,
                       const std::vector<bool>& is_blank) {
  const Column column = as_texts(table.columns[index]);
  std::vector<Flag> of_text(column.texts.size());
  std::ranges::transform(column.texts, of_text.begin(), flag_of);
  Store<Flag> flags;
  int64_t missing = 0;
  for (int64_t row = 0; row < table.rows; ++row) {
    flags.push_back(of_text[column.codes[row]]);
    const bool is_missing = flags[row] == Flag::missing && !is_blank[row];
    missing += is_missing ? 1 : 0;
    if (config.predicts ||
        (flags[row] != Flag::other && !(is_missing && config.missing == "error")))
      continue;
    reject(
        "{}: {} holds {}, but a column for a label has 0 and 1, false and true, or no and yes; "
        "correct it, or take the column out of dataset.label_column",
        table.place_of(row), table.describe_column(index), quote(column.texts[column.codes[row]]));
  }
  // Leaving those rows out would leave only the samples that have the label.
  if (5 * missing > table.rows && std::ranges::count(flags, Flag::off) == 0 && !config.predicts &&
      config.missing != "drop") {
    reject(
        "{}: {} is empty in {} and is never 0; write 0 where a sample lacks the label, or set "
        "dataset.missing: drop to leave those rows out",
        table.name, table.describe_column(index), counted(missing, "row"));
  }
  return flags;
}

// A tag that differs only in case, width or a last full stop becomes the known label, or without
// any the tag that is ten times as common.
void merge_tag_spellings(std::span<const std::string> known, const DataSettings& config,
                         const Corpus& corpus, std::vector<std::vector<std::string>>& sets) {
  std::vector<int64_t> rows(sets.size());
  for (const float set : corpus.targets) ++rows[static_cast<size_t>(set)];
  std::map<std::string, int64_t> counts;
  for (size_t set = 0; set < sets.size(); ++set) {
    for (const std::string& tag : sets[set]) counts[tag] += known.empty() ? rows[set] : 0;
  }
  for (const std::string& label : known) counts[label] = 1;
  std::map<std::string, std::string> commonest;
  for (const auto& [tag, count] : counts) {
    std::string& best = commonest.try_emplace(folded_text(tag), tag).first->second;
    if (count > counts.at(best)) best = tag;
  }
  bool has_warned = false;
  for (std::string& tag : std::views::join(sets)) {
    const std::string& usual = commonest.at(folded_text(tag));
    if (10 * counts.at(tag) > counts.at(usual) || counts.at(usual) == 0 ||
        config.label_map.contains(tag))
      continue;
    if (!std::exchange(has_warned, true))
      logger().warn("took rare spellings as the usual ones, such as {} as {}", quote(tag),
                    quote(usual));
    tag = usual;
  }
}

std::vector<std::string> training_tags(const std::vector<std::vector<std::string>>& sets,
                                       const Corpus& corpus) {
  std::vector<bool> is_trained(sets.size());
  for (const Recording& recording : corpus.recordings) {
    if (recording.place != Place::open && recording.place != Place::training) continue;
    for (int64_t row = 0; row < (corpus.has_row_targets ? recording.length : 1); ++row)
      is_trained[static_cast<size_t>(corpus.targets[recording.target_offset + row])] = true;
  }
  std::set<std::string> found;
  for (size_t set = 0; set < sets.size(); ++set) {
    if (is_trained[set]) found.insert(sets[set].begin(), sets[set].end());
  }
  std::vector<std::string> tags(found.begin(), found.end());
  const auto is_number = [](const std::string& tag) {
    return std::isfinite(parse_real(tag).value_or(NAN));
  };
  if (std::ranges::all_of(tags, is_number)) std::ranges::stable_sort(tags, {}, parse_real);
  if (tags.size() > 1 &&
      std::ranges::all_of(sets, [](const auto& set) { return set.size() < 2; })) {
    logger().warn(
        "no sample has two labels; separate tags with ; or |, or for one class a sample set "
        "common.task_type: classification");
  }
  return tags;
}

}  // namespace

std::vector<std::string> tags_in(std::string_view cell, const DataSettings& config) {
  std::vector<std::string> tags;
  for (const std::string& written : written_tags(cell)) {
    std::string tag = config.mapped_label(written).value_or("");
    if (!tag.empty()) tags.push_back(std::move(tag));
  }
  return tags;
}

std::string cell_of_tags(const std::vector<std::string>& tags) {
  return json_text(Json(tags));
}

void take_label_sets(const Table& table, std::span<const size_t> columns,
                     std::span<const std::string> names, const DataSettings& config,
                     TableValues& values) {
  if (columns.size() == 1) return take_tags(table, columns[0], config, values);
  std::vector<Store<Flag>> flags;
  flags.reserve(columns.size());
  for (const size_t column : columns)
    flags.push_back(read_flags(table, column, config, values.is_blank));
  std::map<std::vector<size_t>, uint32_t> places;
  for (int64_t row = 0; row < table.rows; ++row) {
    std::vector<size_t> set;
    bool is_known = true;
    for (size_t label = 0; label < flags.size(); ++label) {
      if (flags[label][row] == Flag::on) set.push_back(label);
      is_known = is_known && flags[label][row] <= Flag::on;
    }
    if (!is_known) {
      values.labels.push_back(TableValues::kNoLabel);
      continue;
    }
    const auto [entry, is_new] = places.try_emplace(std::move(set), places.size());
    values.labels.push_back(entry->second);
    if (!is_new) continue;
    std::vector<std::string> tags;
    tags.reserve(entry->first.size());
    for (const size_t label : entry->first) tags.push_back(names[label]);
    values.classes.push_back(cell_of_tags(tags));
  }
}

void expand_label_sets(std::span<const std::string> cells, std::vector<std::string> known,
                       const DataSettings& config, Corpus& corpus) {
  std::vector<std::vector<std::string>> sets;
  sets.reserve(cells.size());
  for (const std::string& cell : cells) sets.push_back(tags_in(cell, config));
  if (config.infers()) merge_tag_spellings(known, config, corpus, sets);
  if (known.empty()) known = training_tags(sets, corpus);
  const size_t count = known.size();
  if (count == 0 || count > kMostTags ||
      static_cast<double>(count) * static_cast<double>(corpus.targets.size()) > kMostLabelCells) {
    reject(
        "{}: has {} in {}, and there must be 1 to {} labels, and at most 2^31 for all rows "
        "together; check dataset.label_column and dataset.label_map",
        corpus.sources.front(), counted(std::ssize(known), "different label"),
        counted(std::ssize(corpus.targets), "row"), format_count(kMostTags));
  }
  std::map<std::string, size_t> places;
  for (const std::string& label : known) places.emplace(label, places.size());
  std::vector<std::vector<size_t>> members(sets.size());
  std::set<std::string> unknown;
  for (size_t set = 0; set < sets.size(); ++set) {
    for (const std::string& tag : sets[set]) {
      const auto found = places.find(tag);
      if (found == places.end()) {
        unknown.insert(tag);
      } else {
        members[set].push_back(found->second);
      }
    }
  }
  if (!unknown.empty()) {
    logger().warn("the scores leave out {} that the training data lacks, such as {}",
                  counted(std::ssize(unknown), "label"), quote(*unknown.begin()));
  }
  Store<float> flags(corpus.targets.size() * count);
  for (size_t row = 0; row < corpus.targets.size(); ++row) {
    for (const size_t label : members[static_cast<size_t>(corpus.targets[row])])
      flags[(row * count) + label] = 1;
  }
  corpus.targets = std::move(flags);
  for (Recording& recording : corpus.recordings) recording.target_offset *= count;
  corpus.target_names = known;
  corpus.labels = std::move(known);
}

void warn_of_tags(std::span<const std::string> classes) {
  std::set<std::string> single;
  for (const std::string& label : classes) {
    if (const std::vector<std::string> tags = written_tags(label); tags.size() == 1)
      single.insert(tags[0]);
  }
  for (const std::string& label : classes) {
    const std::vector<std::string> tags = written_tags(label);
    if (tags.size() < 2 || std::ranges::count_if(tags, [&](const std::string& tag) {
                             return single.contains(tag);
                           }) < 2)
      continue;
    return logger().warn(
        "{} is taken for one class; if it is several labels, set common.task_type: "
        "multilabel_classification",
        quote(label));
  }
}

}  // namespace trainhost
