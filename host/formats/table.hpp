// What every reader of rows gives: named columns of numbers, times or texts, with no roles yet.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/store.hpp"
#include "formats/times.hpp"

namespace trainhost {

inline constexpr size_t kMostColumns = 1'000'000;

struct Column {
  enum class Type : uint8_t { empty, number, time, text };

  std::string name;
  Type type = Type::empty;
  Store<double> numbers;  // of all but a text column; NaN where a cell is missing
  // Each row's place among `texts`, of which the first is empty. A column of numbers has these too
  // where their spelling may matter.
  Store<uint32_t> codes;
  std::vector<std::string> texts;
  TimeForm form = TimeForm::number;
  DateOrder order = DateOrder::no_matter;
  char decimal_mark = '.';  // of the numbers among its texts

  bool is_blank(int64_t row) const {
    return type == Type::text ? codes[row] == 0 : std::isnan(numbers[row]);
  }
  // Takes a time into account. False if it cannot be in one column with the earlier ones.
  bool admit(const Moment& moment);
  // Reads the dates that could be in either order in this one.
  void set_order(DateOrder known);
};

struct Table {
  std::string name;  // for messages
  std::vector<Column> columns;
  int64_t rows = 0;
  bool has_names = false;
  bool names_are_a_comment = false;  // and so may be no names after all
  Store<int64_t> lines;              // each row's, from 1; empty where the format has none
  std::vector<int64_t> restarts;     // the rows before which a logger wrote its header again
  std::vector<std::string> notes;    // what was left out

  // "fan.csv:12", or "fan.parquet, row 12"
  std::string place_of(int64_t row) const;
  // `column 2 ("y")`
  std::string describe_column(size_t column) const;
};

// Gives each different text a number, in the order met, and 0 to the empty one.
class TextIndex {
 public:
  TextIndex() { code_of(""); }
  uint32_t code_of(std::string_view text);
  const std::vector<std::string>& texts() const { return texts_; }
  std::vector<std::string> take_texts() { return std::move(texts_); }

 private:
  std::vector<std::string> texts_;
  std::vector<uint64_t> slots_;  // the upper half of a hash, and a code plus 1; or 0
};

// Gives a column that has its cells the narrowest type that they allow. Texts that look the same
// become one. `missing_values` are the config's.
void infer_type(Column& column, std::span<const std::string> missing_values);

// Converts to a text column, in which 1.0 and 1 are one text, but 007 and 7 are two.
Column as_texts(const Column& column);

}  // namespace trainhost
