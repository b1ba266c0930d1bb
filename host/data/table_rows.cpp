#include "data/table_rows.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <map>
#include <numbers>
#include <numeric>
#include <ranges>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "data/row_order.hpp"
#include "data/table_values.hpp"

namespace trainhost {
namespace {

using RowList = std::span<const int64_t>;

// A time's place in its cycle, from 0 to 1. Weeks start on Monday, and years on the first of
// January.
double phase_of(double seconds, const std::string& cycle) {
  const double days = seconds / kSecondsInDay;
  const double turns = cycle == "day" ? days : (cycle == "week" ? (days + 3) / 7 : days / 365.25);
  return turns - std::floor(turns);
}

// Rows between two that have a value, as usual. Infinite with fewer than two.
double usual_spacing(RowList rows, const auto& has_value) {
  std::vector<size_t> spacings;
  std::optional<size_t> previous;
  for (size_t i = 0; i < rows.size() && spacings.size() < 1000; ++i) {
    if (!has_value(rows[i])) continue;
    if (previous) spacings.push_back(i - *previous);
    previous = i;
  }
  if (spacings.empty()) return INFINITY;
  std::ranges::sort(spacings);
  return static_cast<double>(spacings[spacings.size() / 2]);
}

class RowAdder {
 public:
  RowAdder(Table& table, const TableForm& form, const DataSettings& config, CorpusBuilder& builder)
      : table_(table),
        form_(form),
        config_(config),
        builder_(builder),
        roles_(builder.corpus().roles),
        survey_(builder.corpus().survey),
        positions_(match_columns(roles_, table, config, !config.predicts)),
        values_(take_values(table, positions_, form.has_label, config, builder.corpus())),
        forecasts_((config.predicts ? config.predicts->task : config.task).forecasts()) {}

  void add() {
    for (size_t channel = 0; channel < values_.features.size(); ++channel) {
      const auto is_hole = [](double value) { return std::isnan(value); };
      if (std::ranges::any_of(values_.features[channel], is_hole)) holed_.push_back(channel);
    }
    Store<int64_t> rows;
    rows.reserve(table_.rows);
    const bool keeps_blanks =
        config_.predicts && form_.rows_are_samples && config_.missing != "error";
    for (int64_t row = 0; row < table_.rows; ++row) {
      if (keeps_blanks || !values_.is_blank[row]) rows.push_back(row);
    }
    if (config_.missing == "error") reject_missing(rows);
    builder_.set_origins(values_.features, values_.targets);
    if (form_.rows_are_samples) {
      add_samples(rows);
    } else {
      add_series(rows);
    }
    if (!unanswered_.empty()) {
      builder_.note(
          fmt::format("left out {} with no {}, such as {}", counted(without_answer_, "row"),
                      form_.has_label ? "label" : "target", fmt::join(unanswered_, " and ")));
    }
    if (!has_added_ && survey_.unwanted == 0)
      reject("{}: no row has all that is needed; fill some in, or remove the file", table_.name);
  }

 private:
  bool lacks_answer(int64_t row) const {
    if (config_.predicts) return false;
    if (form_.has_label) return values_.labels[row] == TableValues::kNoLabel;
    return std::ranges::any_of(values_.targets,
                               [&](const auto& own) { return std::isnan(own[row]); });
  }

  bool has_hole(int64_t row) const {
    return std::ranges::any_of(holed_,
                               [&](size_t i) { return std::isnan(values_.features[i][row]); });
  }

  void reject_missing(RowList rows) const {
    for (const int64_t row : rows) {
      if (!has_hole(row) && !lacks_answer(row)) continue;
      const auto hole = std::ranges::find_if(
          holed_, [&](size_t i) { return std::isnan(values_.features[i][row]); });
      size_t role = hole != holed_.end() ? roles_.features[*hole] : roles_.answers[0];
      for (size_t i = 0; hole == holed_.end() && i < values_.targets.size(); ++i) {
        if (std::isnan(values_.targets[i][row])) role = roles_.answers[i];
      }
      reject(
          "{}: {} is empty or marked as missing; fill it in, or set dataset.missing to fill or "
          "drop",
          table_.place_of(row), table_.describe_column(position_of(positions_, role)));
    }
  }

  // Counts the reason why it is not.
  bool is_usable(int64_t row, bool may_have_holes) {
    if (lacks_answer(row)) {
      ++survey_.without_answer;
      if (without_answer_++ < 2)
        unanswered_.push_back(table_.lines.empty() ? fmt::format("row {}", row + 1)
                                                   : fmt::format("line {}", table_.lines[row]));
      return false;
    }
    const bool is_unwanted =
        !config_.predicts && form_.has_label && values_.labels[row] == TableValues::kUnwanted;
    const bool is_incomplete = !is_unwanted && !may_have_holes && has_hole(row);
    survey_.unwanted += is_unwanted ? 1 : 0;
    survey_.incomplete += is_incomplete ? 1 : 0;
    return !is_unwanted && !is_incomplete;
  }

  void add_samples(Store<int64_t>& rows) {
    const size_t before = rows.size();
    const bool fills = config_.missing != "drop" || config_.predicts;
    rows.resize(
        std::ranges::remove_if(rows, [&](int64_t row) { return !is_usable(row, fills); }).begin() -
        rows.begin());
    const bool has_lists = !config_.train_indices.empty() || !config_.validation_indices.empty() ||
                           !config_.test_indices.empty();
    if (rows.size() < before && has_lists && !config_.scores_only) {
      reject(
          "{}: some rows are left out, which would move the numbers in the files of indices; "
          "remove those rows first",
          table_.name);
    }
    if (rows.empty()) return;
    Series series = gather(rows, rows.size());
    for (const int64_t row : rows) {
      if (!values_.groups.empty()) series.groups.push_back(values_.groups[row]);
      if (config_.predicts ? !values_.keys.empty() : !values_.series.empty())
        series.keys.push_back((config_.predicts ? values_.keys : values_.series)[row]);
    }
    values_ = {};
    builder_.add_samples(std::move(series));
  }

  // The first `length` of `rows` are the series'. The others are known to follow it.
  Series gather(RowList rows, size_t length) {
    has_added_ = true;
    const Corpus& corpus = builder_.corpus();
    Series series;
    series.is_shifted = true;
    series.length = static_cast<int64_t>(length);
    series.values.reserve((values_.features.size() + (2 * config_.calendar_features.size())) *
                          length);
    for (size_t channel = 0; channel < values_.features.size(); ++channel) {
      const ColumnRole& column = roles_.columns[roles_.features[channel]];
      const size_t lead = column.is_future ? config_.forecast_horizon : 0;
      const double origin = corpus.input_origins.empty() ? 0 : corpus.input_origins[channel];
      const double* from = values_.features[channel].data();
      series.values.resize((channel + 1) * length);
      float* to = &series.values[channel * length];
      for (size_t i = 0; i < length; ++i)
        to[i] = static_cast<float>(from[rows[std::min(i + lead, rows.size() - 1)]] - origin);
      if (form_.rows_are_samples) values_.features[channel] = {};
      if (roles_.has_names) series.names.push_back(column.name);
    }
    add_calendar(rows.first(length), series);
    series.channels = std::ssize(series.values) / series.length;
    if (config_.predicts) {
      add_truths(rows, series);
    } else {
      add_answers(rows.first(length), series);
    }
    const bool is_whole_file = std::ssize(rows) == table_.rows && std::ranges::is_sorted(rows);
    if (is_whole_file && values_.times.empty() && series.truths.empty()) return series;
    series.facts.reserve(rows.size());
    for (const int64_t row : rows)
      series.facts.push_back({row, values_.times.empty() ? std::nan("") : values_.times[row]});
    return series;
  }

  // A forecast's are those of the rows a horizon later, like its future variables.
  void add_calendar(RowList rows, Series& series) const {
    if (config_.calendar_features.empty()) return;
    if (values_.times.empty() || !has_date(roles_.cadence.form) || form_.rows_are_samples) {
      config_.reject(feature_key("calendar_features"),
                     fmt::format("these need frames, and a time column of dates in {}; a table's "
                                 "date is a feature once `variables` names it",
                                 table_.name));
    }
    const int64_t lead = forecasts_ ? config_.forecast_horizon : 0;
    for (const std::string& cycle : config_.calendar_features) {
      for (const double start : {0.0, std::numbers::pi / 2}) {
        for (const int64_t row : rows) {
          const double phase = phase_of(roles_.cadence.after(values_.times[row], lead), cycle);
          series.values.push_back(
              static_cast<float>(std::sin((2 * std::numbers::pi * phase) + start)));
        }
      }
    }
    for (const std::string& name : calendar_channels(config_)) {
      if (roles_.has_names) series.names.push_back(name);
    }
  }

  void add_answers(RowList rows, Series& series) const {
    if (form_.has_label) {
      // Only those that occur here, so that many short stretches of many classes stay cheap.
      std::map<uint32_t, uint32_t> places;
      series.row_labels.reserve(rows.size());
      for (const int64_t row : rows) {
        const auto [entry, is_new] = places.try_emplace(values_.labels[row], places.size());
        if (is_new) series.labels.push_back(values_.classes[entry->first]);
        series.row_labels.push_back(entry->second);
      }
      return;
    }
    const std::vector<double>& origins = builder_.corpus().target_origins;
    series.target_count = std::ssize(values_.targets);
    series.targets.reserve(rows.size() * values_.targets.size());
    for (const int64_t row : rows) {
      for (size_t i = 0; i < values_.targets.size(); ++i)
        series.targets.push_back(
            static_cast<float>(values_.targets[i][row] - (origins.empty() ? 0 : origins[i])));
    }
    series.target_names = target_names_;
  }

  std::vector<std::string> name_targets() const {
    std::vector<std::string> names;
    for (const size_t i : form_.has_label ? std::vector<size_t>() : roles_.answers) {
      // Without a header, a target's name is its column's number.
      const std::string name = roles_.name_of(i);
      names.push_back(roles_.has_names ? name : name.substr(name.rfind(' ') + 1));
    }
    return names;
  }

  void add_truths(RowList rows, Series& series) {
    for (const int64_t row : rows) {
      if (!values_.labels.empty()) {
        const uint32_t label = values_.labels[row];
        series.truths.push_back(label < values_.classes.size()
                                    ? builder_.corpus().texts.code_of(values_.classes[label])
                                    : std::nan(""));
      }
      for (const Store<double>& target : values_.targets) series.truths.push_back(target[row]);
    }
  }

  uint64_t unit_of(int64_t row) const {
    return (uint64_t{values_.groups.empty() ? 0 : values_.groups[row]} << 32U) |
           (values_.series.empty() ? 0 : values_.series[row]);
  }

  void add_series(Store<int64_t>& rows) {
    // A file that is one sample is not cut.
    const bool may_cut = is_framed(config_);
    const bool has_times = !values_.times.empty();
    if (has_times) handle_missing_times(rows);
    const auto unit = [&](int64_t row) { return unit_of(row); };
    size_t runs = 0;
    for (size_t i = 0; i < rows.size(); ++i)
      runs += i == 0 || unit(rows[i]) != unit(rows[i - 1]) ? 1 : 0;
    // Without times, a series that comes back after another has had a pause, unless they alternate.
    const bool joins_runs = has_times || 2 * runs > rows.size();
    if (joins_runs && !std::ranges::is_sorted(rows, {}, unit))
      std::ranges::stable_sort(rows, {}, unit);
    for (size_t first = 0, end = 1; first < rows.size(); first = end++) {
      const auto restarts = [&] {
        return !has_times && may_cut && std::ranges::binary_search(table_.restarts, rows[end]);
      };
      while (end < rows.size() && unit(rows[end]) == unit(rows[first]) && !restarts()) ++end;
      const std::span<int64_t> own = std::span(rows).subspan(first, end - first);
      std::vector<size_t> starts;
      if (has_times) starts = order_by_time(own, values_.times, table_, roles_, config_, survey_);
      if (!may_cut) starts.clear();
      starts.push_back(own.size());
      size_t start = 0;
      for (const size_t next : starts) {
        add_one_series(own.subspan(start, next - start));
        start = next;
      }
    }
  }

  // Some loggers write the time only when it changes. A forecast's row needs its own.
  void handle_missing_times(Store<int64_t>& rows) {
    const auto has_time = [&](int64_t row) { return !std::isnan(values_.times[row]); };
    if (!forecasts_) hold(rows, values_.times, INFINITY, has_time);
    const size_t timeless = std::ranges::remove_if(rows, std::not_fn(has_time)).size();
    survey_.incomplete += static_cast<int64_t>(timeless);
    rows.resize(rows.size() - timeless);
  }

  // Gives a missing cell the value before it, for at most `limit` rows. The rows before the first
  // value get that.
  template <class Value>
  static void hold(RowList rows, Store<Value>& values, double limit, const auto& has_value) {
    const auto first = std::ranges::find_if(rows, has_value);
    if (first == rows.end()) return;
    size_t source = first - rows.begin();
    for (size_t i = 0; i < rows.size(); ++i) {
      if (has_value(rows[i])) {
        source = i;
      } else if (std::abs(static_cast<double>(i) - static_cast<double>(source)) <= limit) {
        values[rows[i]] = values[rows[source]];
      }
    }
  }

  void fill_slow_columns(RowList rows) {
    for (const size_t channel : holed_) {
      // What is forecast is never made up.
      if (roles_.columns[roles_.features[channel]].role == Role::target) continue;
      Store<double>& values = values_.features[channel];
      const auto has_value = [&](int64_t row) { return !std::isnan(values[row]); };
      const double limit =
          std::max(4 * usual_spacing(rows, has_value), static_cast<double>(config_.frame_size) / 4);
      hold(rows, values, is_framed(config_) ? limit : INFINITY, has_value);
    }
    if (forecasts_) return;
    // An answer that is recorded at a lower rate holds until the next.
    const auto hold_answer = [&](auto& values, const auto& has_value) {
      const double spacing = usual_spacing(rows, has_value);
      if (spacing > 1 && std::isfinite(spacing)) hold(rows, values, spacing, has_value);
    };
    for (Store<double>& target : values_.targets)
      hold_answer(target, [&](int64_t row) { return !std::isnan(target[row]); });
    if (!values_.labels.empty())
      hold_answer(values_.labels,
                  [&](int64_t row) { return values_.labels[row] != TableValues::kNoLabel; });
  }

  // The last rows, which have their future variables and nothing to forecast from.
  size_t count_future_rows(RowList rows) const {
    if (!forecasts_) return 0;
    const auto is_future = [&](int64_t row) {
      bool lacks_target = false;
      for (const size_t channel : holed_) {
        if (!std::isnan(values_.features[channel][row])) continue;
        const ColumnRole& column = roles_.columns[roles_.features[channel]];
        if (column.is_future) return false;
        lacks_target = true;
      }
      return lacks_target;
    };
    return std::ranges::find_if_not(std::views::reverse(rows), is_future) - rows.rbegin();
  }

  void add_one_series(RowList all) {
    ++survey_.series;
    const size_t future = count_future_rows(all);
    if (config_.missing == "fill") fill_slow_columns(all.first(all.size() - future));
    Store<int64_t> rows;
    rows.reserve(all.size());
    Store<double> times;  // or else places, so that rows which are left out make a gap
    for (size_t i = 0; i < all.size(); ++i) {
      if (i + future < all.size() ? !is_usable(all[i], false) : !config_.predicts) continue;
      rows.push_back(all[i]);
      if (!values_.times.empty()) times.push_back(values_.times[all[i]]);
    }
    for (size_t i = 0, next = 0;
         values_.times.empty() && rows.size() < all.size() && next < rows.size(); ++i) {
      if (all[i] != rows[next]) continue;
      times.push_back(static_cast<double>(i));
      ++next;
    }
    std::vector<size_t> ends;
    if (is_framed(config_) || config_.inspects)
      ends = find_gaps(times, config_, forecasts_, survey_);
    if (!is_framed(config_)) ends.clear();
    ends.push_back(rows.size());
    const size_t known = rows.size() - (config_.predicts ? future : 0);
    const bool looks_ahead = config_.predicts && is_given(config_.future_variables);
    size_t first = 0;
    bool goes_on = false;
    for (const size_t end : ends) {
      const size_t lead = looks_ahead ? std::min<size_t>(end, config_.forecast_horizon) : 0;
      const size_t last = std::min(known, end - lead);
      if (last > first) {
        Series series = gather(RowList(rows).subspan(first, end - first), last - first);
        series.goes_on = std::exchange(goes_on, true);
        const Store<uint32_t>& keys = config_.predicts ? values_.keys : values_.series;
        if (!keys.empty()) series.keys.push_back(keys[rows[first]]);
        if (!values_.groups.empty()) series.groups.push_back(values_.groups[rows[first]]);
        builder_.add_stretch(std::move(series));
      }
      first = end;
    }
  }

  Table& table_;
  const TableForm& form_;
  const DataSettings& config_;
  CorpusBuilder& builder_;
  const Roles& roles_;
  Survey& survey_;
  Positions positions_;
  TableValues values_;
  bool forecasts_;
  std::vector<std::string> target_names_ = name_targets();
  std::vector<size_t> holed_;  // the channels that have a missing cell
  int64_t without_answer_ = 0;
  std::vector<std::string> unanswered_;  // the first of those rows
  bool has_added_ = false;
};

}  // namespace

void add_table(Table table, const TableForm& form, const DataSettings& config,
               CorpusBuilder& builder) {
  RowAdder adder(table, form, config, builder);
  for (const std::string& note : table.notes) builder.note(note);
  adder.add();
}

std::vector<std::string> calendar_channels(const DataSettings& config) {
  std::vector<std::string> names;
  for (const std::string& cycle : config.calendar_features)
    names.insert(names.end(), {"sin(" + cycle + ")", "cos(" + cycle + ")"});
  return names;
}

}  // namespace trainhost
