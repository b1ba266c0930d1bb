// The numbers of one sample or one run of rows, once it is known what each is for.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/failure.hpp"
#include "base/store.hpp"

namespace trainhost {

// Where a row is in its file, and in time.
struct RowFact {
  int64_t row = 0;  // among the rows of data, from 0
  double time = 0;  // NaN without one
};

struct Series {
  int64_t channels = 0;
  int64_t length = 0;
  Store<float> values;             // [channel][length]
  std::vector<std::string> names;  // empty without a header
  std::vector<std::string> notes;  // what was left out, or looks wrong

  int64_t target_count = 0;
  Store<float> targets;  // [length][target]
  std::vector<std::string> target_names;

  std::vector<std::string> labels;  // a whole series' one, or those of a label column
  Store<uint32_t> row_labels;       // each row's, among those

  // The rest is of rows from a table.
  bool is_shifted = false;  // the corpus's origins are subtracted already
  Store<RowFact> facts;     // empty where the rows are the file's own, and have no time
  Store<double> truths;     // for `predict`: [row][answer], as Corpus::truths
  // Codes among Corpus::texts: one for all rows, one for each, or none.
  Store<uint32_t> keys;  // a series' name, or a row's identifier
  Store<uint32_t> groups;
  bool goes_on = false;  // it follows a gap in the series that was added before it
};

// What was read as a class is a quantity.
class NotAClass : public Failure {
 public:
  explicit NotAClass(const std::string& evidence)
      : Failure(ExitCode::bad_input,
                evidence + "; to predict a quantity, set common.task_type: regression") {}
};

// A class as a cell gives it: "1.0" and "1" are the same one. Throws NotAClass, naming `where`,
// for a number that is not whole.
std::string numeric_label(double number, const std::string& where);

[[noreturn]] void reject_value(double value, const std::string& where);

// Rejects what is not finite in 32 bits, naming `where()`.

template <class Where>
float checked_float(double value, const Where& where) {
  constexpr double kLargest = 0x1.fffffep127;
  if (value >= -kLargest && value <= kLargest) return static_cast<float>(value);
  reject_value(value, where());
}

}  // namespace trainhost
