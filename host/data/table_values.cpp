#include "data/table_values.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "data/label_sets.hpp"
#include "data/spellings.hpp"
#include "formats/cells.hpp"

namespace trainhost {
namespace {

using ColumnType = Column::Type;

class ValueTaker {
 public:
  ValueTaker(Table& table, const Positions& positions, const DataSettings& config, Corpus& corpus)
      : table_(table),
        positions_(positions),
        config_(config),
        corpus_(corpus),
        roles_(corpus.roles) {}

  TableValues take(bool has_label) {
    for (size_t i = 0; i < positions_.size(); ++i) {
      if (!positions_[i]) continue;
      DateOrder order = roles_.columns[i].order;
      if (config_.date_order != "auto")
        order = config_.date_order == "day_first" ? DateOrder::day_first : DateOrder::month_first;
      column_at(i).set_order(order);
    }
    find_blank_rows();
    survey_columns();
    take_times();
    values_.series = joined_texts(roles_.with(Role::series));
    values_.groups = joined_texts(roles_.with(Role::group));
    if (config_.predicts) values_.keys = joined_texts(roles_.keys());
    const bool has_answers =
        std::ranges::all_of(roles_.answers, [&](size_t i) { return positions_[i].has_value(); });
    const bool has_sets =
        (config_.predicts ? config_.predicts->task : config_.task).is_multilabel();
    if (has_answers && has_sets && !roles_.answers.empty()) take_sets();
    for (const size_t i : has_answers && !has_sets ? roles_.answers : std::vector<size_t>()) {
      if (has_label) {
        take_labels(position_of(positions_, i));
      } else {
        values_.targets.push_back(numbers_of(position_of(positions_, i), !config_.predicts));
      }
    }
    corpus_.categories.resize(roles_.features.size());
    for (size_t channel = 0; channel < roles_.features.size(); ++channel)
      values_.features.push_back(take_feature(channel));
    return std::move(values_);
  }

 private:
  Column& column_at(size_t role) { return table_.columns[position_of(positions_, role)]; }

  [[noreturn]] void reject_cell(size_t column, int64_t row, const std::string& problem) const {
    reject("{}: {} {}", table_.place_of(row), table_.describe_column(column), problem);
  }

  Column texts_at(size_t index, bool may_merge = true) {
    Column column = as_texts(table_.columns[index]);
    if (may_merge && config_.infers() && table_.columns[index].type == ColumnType::text)
      std::ranges::move(merge_spellings(column, config_), std::back_inserter(table_.notes));
    return column;
  }

  void find_blank_rows() {
    values_.is_blank.resize(table_.rows);
    for (int64_t row = 0; row < table_.rows; ++row) {
      values_.is_blank[row] = std::ranges::all_of(
          table_.columns, [&](const Column& column) { return column.is_blank(row); });
    }
    blank_rows_ = std::ranges::count(values_.is_blank, true);
  }

  void survey_columns() {
    Survey& survey = corpus_.survey;
    ++survey.files;
    survey.rows += table_.rows - (config_.predicts ? 0 : blank_rows_);
    survey.columns.resize(positions_.size());
    for (size_t i = 0; i < positions_.size(); ++i) {
      if (!positions_[i]) continue;
      const Column& column = column_at(i);
      ColumnSurvey& own = survey.columns[i];
      own.missing -= blank_rows_;
      own.form = std::max(own.form, column.form);
      if (column.type == ColumnType::text) {
        std::vector<uint8_t> is_missing(column.texts.size());
        std::ranges::transform(column.texts, is_missing.begin(), is_missing_text);
        for (const uint32_t code : column.codes) own.missing += is_missing[code];
        own.distinct = std::max<int64_t>(own.distinct, std::ranges::count(is_missing, 0));
        continue;
      }
      own.missing += std::ranges::count_if(column.numbers, [](double x) { return std::isnan(x); });
      for (const double value : config_.inspects ? column.numbers : std::span<const double>()) {
        own.low = std::min(own.low, value);
        own.high = std::max(own.high, value);
      }
    }
  }

  // Reads a text column through `value_of`, which gives nothing for a text that is out of place.
  Store<double> from_texts(size_t index, bool is_strict, const char* expected,
                           const auto& value_of) const {
    const Column& column = table_.columns[index];
    std::vector<std::optional<double>> known;
    known.reserve(column.texts.size());
    for (const std::string& text : column.texts)
      known.push_back(is_missing_number(text) ? std::nan("") : value_of(text));
    Store<double> numbers(table_.rows);
    for (int64_t row = 0; row < table_.rows; ++row) {
      const std::optional<double>& value = known[column.codes[row]];
      if (!value && is_strict) {
        reject_cell(index, row,
                    fmt::format("holds {}, which is not {}; correct it, list it in "
                                "dataset.missing_values, or list the "
                                "column in dataset.ignore_columns{}",
                                quote(column.texts[column.codes[row]]), expected,
                                row == 0 && !table_.has_names
                                    ? "; if this line is a header, set dataset.header_row"
                                    : ""));
      }
      numbers[row] = value.value_or(std::nan(""));
    }
    return numbers;
  }

  Store<double> numbers_of(size_t index, bool is_strict, bool may_take = false) {
    Column& column = table_.columns[index];
    Store<double> numbers;
    if (column.type != ColumnType::text) {
      numbers = may_take ? std::move(column.numbers) : Store<double>(column.numbers);
    } else {
      std::optional<std::string> unit;
      numbers = from_texts(
          index, is_strict, "a number like the others",
          [&](const std::string& text) -> std::optional<double> {
            if (const std::optional<bool> truth = truth_of(text)) return *truth ? 1 : 0;
            const std::optional<Quantity> quantity = quantity_of(text, column.decimal_mark);
            if (quantity && !quantity->unit.empty() && !unit) unit = quantity->unit;
            const bool fits = quantity && (quantity->unit.empty() || quantity->unit == unit);
            return fits ? std::optional(quantity->number) : std::nullopt;
          });
    }
    const auto is_huge = [](double value) { return std::abs(value) > 0x1.fffffep127; };
    if (const double* huge = std::ranges::find_if(numbers, is_huge);
        huge != numbers.end() && is_strict) {
      reject_cell(
          index, huge - numbers.begin(),
          fmt::format("holds {0}, which is not a finite 32-bit number; correct it, or list {0} "
                      "in dataset.missing_values",
                      *huge));
    }
    return numbers;
  }

  Store<double> times_of(size_t role) {
    const size_t index = position_of(positions_, role);
    const Column& column = column_at(role);
    if (roles_.columns[role].kind != ColumnKind::date) return numbers_of(index, true);
    if (column.type == ColumnType::number)
      reject_cell(index, 0, "holds numbers, but the training data has dates there; write it so");
    if (column.type != ColumnType::text) return column.numbers;
    Column judge;
    return from_texts(index, true, "a time like the others", [&](const std::string& text) {
      const std::optional<Moment> moment = parse_time(text);
      return moment && judge.admit(*moment) ? std::optional(moment->seconds) : std::nullopt;
    });
  }

  void take_times() {
    for (const size_t role : roles_.with(Role::time)) {
      if (!positions_[role] || column_at(role).type == ColumnType::empty) {
        values_.times = {};
        return;
      }
      Store<double> own = times_of(role);
      for (size_t row = 0; row < values_.times.size(); ++row) own[row] += values_.times[row];
      values_.times = std::move(own);
    }
  }

  Store<uint32_t> joined_texts(const std::vector<size_t>& roles) {
    Store<uint32_t> codes;
    for (const size_t role : roles) {
      if (!positions_[role]) continue;
      const Column column = texts_at(position_of(positions_, role));
      const bool is_first = codes.empty();
      codes.resize(table_.rows);
      std::map<std::pair<uint32_t, uint32_t>, uint32_t> pairs;
      std::vector<uint32_t> own(is_first ? column.texts.size() : 0);
      for (size_t i = 0; i < own.size(); ++i) own[i] = corpus_.texts.code_of(column.texts[i]);
      for (int64_t row = 0; row < table_.rows; ++row) {
        if (is_first) {
          codes[row] = own[column.codes[row]];
          continue;
        }
        const auto [entry, is_new] = pairs.try_emplace({codes[row], column.codes[row]});
        if (is_new) {
          entry->second = corpus_.texts.code_of(corpus_.texts.texts()[codes[row]] + " / " +
                                                column.texts[column.codes[row]]);
        }
        codes[row] = entry->second;
      }
    }
    return codes;
  }

  // A number's class is its value. Where the reading is inferred, a code's is its spelling.
  std::string class_of(const std::string& text, size_t index, int64_t row) const {
    const std::optional<double> number = parse_real(text);
    if (!number || config_.predicts || (config_.infers() && is_spelt_as_code(text))) return text;
    // Among names, 1.5 is one more.
    if (config_.infers() && table_.columns[index].type == ColumnType::text &&
        !config_.is_open("common.task_type"))
      return text;
    return numeric_label(*number, table_.place_of(row) + ": " + table_.describe_column(index));
  }

  void take_labels(size_t index) {
    const Column column = texts_at(index);
    constexpr uint32_t kUnseen = TableValues::kUnwanted - 1;
    std::vector<uint32_t> places(column.texts.size(), kUnseen);
    TextIndex classes;
    int64_t first_marked = 0;
    int64_t marked = 0;
    values_.labels.resize(table_.rows);
    for (int64_t row = 0; row < table_.rows; ++row) {
      const uint32_t code = column.codes[row];
      const std::string& text = column.texts[code];
      if (places[code] == kUnseen) {
        const bool is_missing = config_.infers() && !config_.label_map.contains(text) &&
                                (table_.columns[index].type == ColumnType::number &&
                                         text != "None" && text != "none" && text != "null"
                                     ? is_missing_number(text)
                                     : is_missing_text(text));
        if (text.empty() || is_missing) {
          places[code] = TableValues::kNoLabel;
        } else {
          const std::optional<std::string> label = config_.mapped_label(class_of(text, index, row));
          places[code] =
              label && !label->empty() ? classes.code_of(*label) - 1 : TableValues::kUnwanted;
        }
      }
      values_.labels[row] = places[code];
      if (places[code] != TableValues::kNoLabel || code == 0) continue;
      if (marked++ == 0) first_marked = row;
    }
    values_.classes.assign(classes.texts().begin() + 1, classes.texts().end());
    if (5 * marked <= table_.rows || config_.predicts || config_.missing == "drop") return;
    const std::string& mark = column.texts[column.codes[first_marked]];
    reject_cell(index, first_marked,
                fmt::format("holds {0} in {1}, which could be a class or have no label; set "
                            "dataset.label_map: {{{0}: {0}}}, or {{{0}: null}}",
                            quote(mark), counted(marked, "row")));
  }

  void take_sets() {
    std::vector<size_t> columns;
    std::vector<std::string> names;
    for (const size_t i : roles_.answers) {
      columns.push_back(position_of(positions_, i));
      names.push_back(roles_.name_of(i));
    }
    take_label_sets(table_, columns, names, config_, values_);
  }

  Store<double> take_feature(size_t channel) {
    const size_t role = roles_.features[channel];
    const ColumnKind kind = roles_.columns[role].kind;
    if (kind == ColumnKind::date) {
      Store<double> days = times_of(role);
      for (double& time : days) time /= kSecondsInDay;
      return days;
    }
    if (kind != ColumnKind::category) return numbers_of(position_of(positions_, role), true, true);
    // A trained model's answer for a row must not depend on the other rows.
    const Column column = texts_at(position_of(positions_, role), !config_.scores_only);
    std::vector<double> codes;
    codes.reserve(column.texts.size());
    for (const std::string& text : column.texts)
      codes.push_back(corpus_.categories[channel].code_of(is_missing_text(text) ? "" : text));
    if (corpus_.categories[channel].texts().size() > (1U << 24U))
      reject_cell(position_of(positions_, role), 0,
                  "has over 16 million categories; list it in dataset.ignore_columns");
    Store<double> numbers(table_.rows);
    std::ranges::transform(column.codes, numbers.begin(),
                           [&](uint32_t code) { return codes[code]; });
    return numbers;
  }

  Table& table_;
  const Positions& positions_;
  const DataSettings& config_;
  Corpus& corpus_;
  const Roles& roles_;
  TableValues values_;
  int64_t blank_rows_ = 0;
};

}  // namespace

TableValues take_values(Table& table, const Positions& positions, bool has_label,
                        const DataSettings& config, Corpus& corpus) {
  return ValueTaker(table, positions, config, corpus).take(has_label);
}

}  // namespace trainhost
