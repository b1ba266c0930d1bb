// What one file of rows holds, in whatever format.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "data/store.hpp"
#include "failure.hpp"

namespace trainhost {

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
