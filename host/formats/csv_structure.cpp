#include "formats/csv_structure.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "formats/cells.hpp"
#include "formats/column_names.hpp"

namespace trainhost {
namespace {

using Type = Column::Type;

// A preamble may have a few lines that look like rows.
constexpr size_t kMostRowsAboveHeader = 8;
constexpr size_t kMostFooterLines = 50;

class StructureFinder {
 public:
  StructureFinder(std::span<const CsvLine> lines, const CsvDialect& dialect,
                  const std::string& name, const FormatSettings& config)
      : lines_(lines), dialect_(dialect), name_(name), config_(config), end_(lines.size()) {}

  CsvStructure find(bool is_cut) {
    read_sample();
    find_first_row();
    if (config_.header_row && *config_.header_row >= 0) {
      take_given_header();
    } else if (!config_.header_row) {
      find_header();
    }
    if (found_.names.empty() && !config_.skip_rows) skip_start_and_rate();
    if (!config_.skip_rows && config_.infers()) skip_channel_settings();
    if (is_cut) skip_cut_line();
    skip_footer();
    if (first_ >= end_)
      reject("{}:{}: there is no row of data; check dataset.separator", name_,
             lines_.back().number);
    found_.head = lines_.first(first_);
    found_.body = lines_.subspan(first_, end_ - first_);
    if (std::ranges::count_if(found_.head, std::not_fn(starts_as_comment)) >
        (found_.names.empty() || found_.names_are_a_comment ? 0 : 1))
      found_.notes.emplace_back("skipped lines above the table");
    return std::move(found_);
  }

 private:
  // Counts of a line's cells in the columns that hold values.
  struct Tally {
    size_t values = 0;
    size_t fractions = 0;
    size_t words = 0;
    size_t width = 0;  // up to its last cell that is not empty
  };

  Tally tally(size_t index) {
    dialect_.split(lines_[index].text, cells_);
    Tally own;
    for (size_t column = 0; column < cells_.size(); ++column) {
      const std::string_view cell = cells_[column];
      if (!cell.empty()) own.width = column + 1;
      if (!found_.holds_values(column) || is_missing(cell) || (column == 0 && dialect_.has_stamps))
        continue;
      const bool is_value = dialect_.is_value(cell);
      ++(is_value ? own.values : own.words);
      if (is_value && cell.find(dialect_.decimal_mark) != std::string_view::npos) ++own.fractions;
    }
    return own;
  }

  bool is_missing(std::string_view cell) const {
    return is_missing_number(cell) || std::ranges::count(config_.missing_values, cell) > 0;
  }

  bool is_row(size_t index) {
    const Tally own = tally(index);
    if (starts_as_comment(lines_[index]) && (found_.types[0] != Type::text || own.values == 0))
      return false;
    return own.words == 0 && (own.values > 0 || (value_columns_ == 0 && own.width > 0)) &&
           cells_.size() >= found_.least_width && (value_columns_ > 0 || is_full(own));
  }

  bool is_full(const Tally& own) const {
    return own.width >= found_.least_width && own.width <= found_.usual_width;
  }

  void read_sample() {
    const std::vector<CsvLine> sample = sample_lines(lines_);
    if (sample.empty()) reject("{}: the file has no rows; remove it", name_);
    std::map<size_t, size_t> widths;
    for (const CsvLine& line : sample) {
      dialect_.split(line.text, cells_);
      // Rows of values outweigh a long preamble or footer.
      const auto is_value = [&](std::string_view cell) { return dialect_.is_value(cell); };
      widths[cells_.size()] += std::ranges::any_of(cells_, is_value) ? 300 : 100;
    }
    // A short file's sample may be a tie.
    for (const CsvLine& line :
         lines_.first(sample.size() < 8 ? std::min<size_t>(lines_.size(), 16) : 0)) {
      dialect_.split(line.text, cells_);
      ++widths[cells_.size()];
    }
    const size_t width = std::ranges::max_element(widths, {}, [](const auto& entry) {
                           return std::pair(entry.second, entry.first);
                         })->first;
    if (width > kMostColumns)
      reject("{}: has over {} columns; give each row a line", name_, format_count(kMostColumns));
    struct Counts {
      size_t numbers = 0;
      size_t times = 0;
      size_t words = 0;
      size_t present = 0;
    };
    std::vector<Counts> counts(width);
    has_fractions_.resize(width);
    size_t rows = 0;
    for (const CsvLine& line : sample) {
      dialect_.split(line.text, cells_);
      if (cells_.size() != width) continue;
      ++rows;
      for (size_t column = 0; column < width; ++column) {
        const std::string_view cell = cells_[column];
        counts[column].present += cell.empty() ? 0 : 1;
        if (is_missing(cell)) continue;
        const bool is_number = quantity_of(cell, dialect_.decimal_mark).has_value();
        ++(is_number ? counts[column].numbers
                     : (parse_time(cell) ? counts[column].times : counts[column].words));
        if (is_number && cell.find(dialect_.decimal_mark) != std::string_view::npos)
          has_fractions_[column] = true;
      }
    }
    found_.usual_width = width;
    found_.least_width = 1;
    for (const Counts& own : counts) {
      const size_t values = own.numbers + own.times;
      // Some columns of names, such as tickets, are mostly numbers.
      const bool is_text = own.words > std::max<size_t>(values / 10, values > 0 ? 1 : 0);
      const Type kind = own.times > own.numbers ? Type::time : Type::number;
      found_.types.push_back(is_text ? Type::text : (values == 0 ? Type::empty : kind));
      if (2 * own.present > rows) found_.least_width = found_.types.size();
      value_columns_ += found_.holds_values(found_.types.size() - 1) ? 1 : 0;
    }
  }

  // Names, and not a row with a damaged cell.
  bool may_be_header(size_t index) {
    const Tally own = tally(index);
    if (own.words == 0 || own.fractions > 0 || own.width < found_.least_width) return false;
    if (own.values == 0 || own.words > 1 || is_time_name(cells_[0])) return true;
    bool differs = own.values > 1;
    for (size_t column = 0; column < std::min(own.width, has_fractions_.size()); ++column)
      differs &= has_fractions_[column] || !dialect_.is_value(cells_[column]);
    // A line of a preamble, such as "Gain,10,10", repeats itself.
    return differs && are_distinct(own);
  }

  bool are_distinct(const Tally& own) const {
    return std::set(cells_.begin(), cells_.begin() + own.width).size() == own.width;
  }

  void find_first_row() {
    while (first_ < end_ && !is_row(first_)) ++first_;
    if (value_columns_ == 0) return;
    for (size_t index = first_, rows = 0; index + 1 < end_ && rows <= kMostRowsAboveHeader;
         ++index) {
      if (is_row(index)) {
        ++rows;
      } else if (!starts_as_comment(lines_[index]) && may_be_header(index) &&
                 tally(index).values == 0 && value_columns_ > 1 && !repeats_earlier(index)) {
        for (first_ = index; first_ < end_ && !is_row(first_);) ++first_;
        return;
      }
    }
  }

  bool repeats_earlier(size_t index) const {
    return std::ranges::count(lines_.first(first_), lines_[index].text, &CsvLine::text) > 0;
  }

  void set_names(size_t index, std::string_view text) {
    dialect_.split(text, cells_);
    if (dialect_.has_stamps) cells_[0] = "time";
    while (!cells_.empty() && cells_.back().empty()) cells_.pop_back();
    for (const std::string_view cell : cells_) {
      replace_all(found_.names.emplace_back(canonical_text(cell)), R"("")", R"(")");
    }
    found_.header_line = lines_[index].number;
  }

  void take_given_header() {
    const int64_t number = config_.skip_rows.value_or(0) + config_.header_row.value_or(0) + 1;
    const size_t index = std::ranges::find(lines_, number, &CsvLine::number) - lines_.begin();
    if (index == lines_.size())
      reject("{}:{}: this line is empty; correct dataset.header_row", name_, number);
    set_names(index, without_comment_mark(lines_[index].text));
    for (first_ = index + 1; first_ < end_ && value_columns_ > 0 && tally(first_).values == 0;)
      ++first_;
  }

  static std::string_view without_comment_mark(std::string_view line) {
    // "#,x,y" numbers its rows.
    const size_t start = line.find_first_not_of("#% ");
    const bool is_name =
        start == 1 && std::string_view(",;\t").find(line[1]) != std::string_view::npos;
    return is_name || start == std::string_view::npos ? line : line.substr(start);
  }

  // 2 for a row of different names, 1 for one that has every name but repeats some, and else 0.
  int header_rank(size_t index) {
    if (starts_as_comment(lines_[index]) &&
        without_comment_mark(lines_[index].text) != lines_[index].text)
      return 0;
    if (!may_be_header(index)) return 0;
    const Tally own = tally(index);
    const auto names = std::span(cells_).first(found_.least_width);
    if (std::ranges::count(names.subspan(1), "") > 0) return 0;
    // A wider line of words is a title.
    if (own.width > found_.usual_width && dialect_.separator == ' ') return 0;
    return are_distinct(own) ? 2 : 1;
  }

  // Below the names may be units and rulers, and above them titles.
  void find_header() {
    if (value_columns_ == 0) return find_header_of_texts();
    std::optional<size_t> header;
    int best = 0;
    for (size_t index = first_; index-- > 0;) {
      if (!header && first_ - index > 4) break;
      const int rank = header_rank(index);
      const Tally own = tally(index);
      const bool is_next = header && lines_[index].number + 1 == lines_[index + 1].number;
      if (header && (!is_next || rank == 0 || own.values > 0 || found_.usual_width == 1 ||
                     own.width != tally(*header).width))
        break;
      if (rank > 0 && rank >= best) {
        if (header && has_name(*header, is_time_name) && !has_name(index, hints_at_time)) break;
        header = index;
        best = rank;
      }
      if (!header && own.values > 0 && !starts_as_comment(lines_[index])) break;
    }
    if (header) {
      set_names(*header, without_comment_mark(lines_[*header].text));
      if (*header + 1 < first_) drop_names_of_settings(*header + 1);
      return;
    }
    if (first_ < end_ && is_numbered_header(first_)) {
      found_.notes.emplace_back("took a first row of 0, 1, ... for column names");
      set_names(first_, lines_[first_].text);
      ++first_;
    } else if (first_ > 0) {
      look_above();
    }
  }

  bool has_name(size_t index, bool (*test)(std::string_view)) {
    tally(index);
    return std::ranges::any_of(cells_, test);
  }

  // A header's last names may head settings, whose one value is in the line of units.
  void drop_names_of_settings(size_t units) {
    tally(units);
    std::vector<std::string>& names = found_.names;
    while (names.size() > found_.least_width && names.size() <= cells_.size() &&
           !found_.holds_values(names.size() - 1) && dialect_.is_value(cells_[names.size() - 1]))
      names.pop_back();
  }

  // Whether it is the last of several lines of a name and a value.
  bool ends_settings(size_t index) {
    return index >= 2 && tally(index).width == 2 && tally(index - 1).width <= 2 &&
           tally(index - 2).width <= 2;
  }

  // What is right above rows that have no plain header.
  void look_above() {
    const CsvLine& line = lines_[first_ - 1];
    if (starts_as_comment(line)) {
      const std::string_view text = without_comment_mark(line.text);
      dialect_.split(text, cells_);
      const auto is_name = [&](std::string_view cell) {
        return !cell.empty() && !dialect_.is_value(cell) &&
               (found_.usual_width > 1 || cell.find(' ') == std::string_view::npos);
      };
      found_.names_are_a_comment = cells_.size() >= found_.least_width &&
                                   cells_.size() <= found_.usual_width &&
                                   std::ranges::all_of(cells_, is_name);
      if (found_.names_are_a_comment) set_names(first_ - 1, text);
      return;
    }
    const Tally own = tally(first_ - 1);
    if (own.values > 0) {
      // A damaged row is reported, unless a capture began in its middle.
      const bool is_partial = cells_.size() < found_.least_width;
      const bool is_setting = is_partial && !dialect_.is_value(cells_[0]);
      const bool is_cut_start = is_partial && lines_.size() > 10 * first_;
      if (!is_setting && !is_cut_start) {
        --first_;
        find_header();
      }
    } else if (own.width + 1 == found_.least_width && first_ < end_ &&
               lines_[first_].text.starts_with('"')) {
      set_names(first_ - 1, line.text);  // R gives its rows' names no name
      found_.names.insert(found_.names.begin(), "");
    } else if (own.width > 1 && own.width < found_.least_width && dialect_.separator != ' ' &&
               !ends_settings(first_ - 1)) {
      reject(
          "{}:{}: this header has {} names, but the rows have {} cells; mend it, or if it is a "
          "title, set dataset.header_row: none",
          name_, line.number, own.width, found_.least_width);
    }
  }

  // Without numbers to tell them from rows, names show only in that no row repeats them.
  void find_header_of_texts() {
    if (first_ >= end_) return;
    Cells names;
    dialect_.split(lines_[first_].text, names);
    for (size_t index = first_ + 1; index < std::min<size_t>(end_, first_ + 1000); ++index) {
      dialect_.split(lines_[index].text, cells_);
      for (size_t column = 0; column < std::min(names.size(), cells_.size()); ++column) {
        if (!names[column].empty() && names[column] == cells_[column]) return;
      }
    }
    set_names(first_, lines_[first_].text);
    ++first_;
  }

  // pandas heads unnamed columns 0, 1, 2, which the rows below, having fractions, are unlike.
  bool is_numbered_header(size_t index) {
    if (index + 1 == end_ || found_.usual_width < 2) return false;
    const size_t width = tally(index).width;
    if (width < found_.least_width) return false;
    const size_t skipped = cells_[0].empty() ? 1 : 0;
    for (size_t i = skipped; i < width; ++i) {
      if (cells_[i] != std::to_string(i - skipped)) return false;
    }
    return skipped == 1 || tally(index + 1).fractions > 0;
  }

  // The number that all of a row's cells are; else NaN.
  double repeated_number(size_t index) {
    tally(index);
    const bool is_one = std::ranges::count(cells_, cells_[0]) == std::ssize(cells_);
    return is_one ? number_of(cells_[0], dialect_.decimal_mark).value_or(NAN) : NAN;
  }

  // Some devices give each channel's start, as a Unix time, and then its rate, as two plain rows.
  void skip_start_and_rate() {
    if (first_ + 3 >= end_ || !config_.infers()) return;
    const double start = repeated_number(first_);
    tally(first_ + 2);
    const double later = number_of(cells_[0], dialect_.decimal_mark).value_or(NAN);
    const bool is_start_time = start > 1e9 && start < 5e9 && std::abs(later) < start / 1000;
    if (!is_start_time) return;
    const double rate = repeated_number(first_ + 1);
    first_ += rate > 0 && rate == std::floor(rate) ? 2 : 1;
  }

  // Lines with a setting for each channel may look like rows. They have a label in a first column
  // that the rows leave empty, or they count the rows and leave the time empty.
  void skip_channel_settings() {
    if (first_ + 3 >= end_ || found_.usual_width < 2) return;
    size_t index = first_;
    bool has_words = first_ > 1 && tally(first_ - 1).words > 0 && tally(first_ - 2).values > 0;
    for (; found_.types[0] == Type::empty && index + 1 < end_; ++index) {
      const Tally own = tally(index);
      if (cells_[0].empty()) break;
      has_words |= own.words > 0;
    }
    if (has_words) first_ = index;
    const Tally own = tally(first_);
    const auto counts = std::ranges::count(cells_, std::to_string(end_ - first_ - 1));
    if (cells_[0].empty() && found_.holds_values(0) && std::cmp_equal(counts + 1, own.width))
      ++first_;
  }

  void skip_cut_line() {
    constexpr size_t kWitnesses = 8;
    if (end_ < first_ + 3) return;
    const auto decimals = [&](size_t index) {
      tally(index);
      const size_t mark = cells_.back().rfind(dialect_.decimal_mark);
      return mark == std::string_view::npos ? 0 : cells_.back().size() - mark;
    };
    const size_t own = decimals(end_ - 1);
    bool is_cut = cells_.size() < found_.least_width;
    if (!is_cut && cells_.size() == found_.usual_width && end_ > first_ + 2 * kWitnesses &&
        found_.holds_values(cells_.size() - 1)) {
      // Fewer decimals than a logger that pads them with zeros has written on each line.
      const size_t usual = decimals(end_ - 2);
      bool pads = false;
      is_cut = own < usual;
      for (size_t index = end_ - 1;
           is_cut && index-- > std::max(first_, end_ - std::min<size_t>(end_, 64));) {
        is_cut = decimals(index) == usual;
        pads |= usual > 2 && cells_.back().ends_with('0');
      }
      is_cut &= pads;
    }
    if (!is_cut) return;
    found_.notes.emplace_back("skipped the last line, which is cut short");
    --end_;
  }

  bool is_footer(size_t index) {
    const Tally own = tally(index);
    if (own.width == 0 || starts_as_comment(lines_[index])) return false;
    const std::string_view first =
        *std::ranges::find_if(cells_, [](std::string_view cell) { return !cell.empty(); });
    if (is_total_name(first) && (own.words > 0 || found_.types[0] == Type::text)) return true;
    if (value_columns_ == 0) return false;
    const bool starts_with_word = !dialect_.is_value(cells_[0]) && !is_missing(cells_[0]);
    const bool is_apart = lines_[index].number > lines_[index - 1].number + 1;
    return starts_with_word && !is_row(index) &&
           (own.width < found_.least_width ? own.values == 0 || found_.holds_values(0)
                                           : is_apart || (own.values == 0 && own.words > 0));
  }

  void skip_footer() {
    const size_t before = end_;
    for (size_t index = end_; index-- > first_ + 1;) {
      if (before - index > kMostFooterLines) break;
      if (is_footer(index)) {
        end_ = index;
      } else if (tally(index).width > 0 && (!starts_as_comment(lines_[index]) || is_row(index))) {
        break;
      }
    }
    if (end_ < before) found_.notes.emplace_back("skipped lines below the table");
    while (end_ > first_ && tally(end_ - 1).width == 0) --end_;
  }

  std::span<const CsvLine> lines_;
  const CsvDialect& dialect_;
  const std::string& name_;
  const FormatSettings& config_;
  CsvStructure found_;
  std::vector<bool> has_fractions_;
  size_t value_columns_ = 0;
  size_t first_ = 0;  // the rows are lines [first_, end_)
  size_t end_;
  Cells cells_;
};

}  // namespace

CsvStructure find_structure(std::span<const CsvLine> lines, bool is_cut, const CsvDialect& dialect,
                            const std::string& name, const FormatSettings& config) {
  return StructureFinder(lines, dialect, name, config).find(is_cut);
}

}  // namespace trainhost
