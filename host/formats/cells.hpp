// What the text of one cell stands for.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace trainhost {

// What is missing among categories or classes: nothing, NA, NaN, ? and the like. "None" and "null"
// may name a class.
bool is_missing_text(std::string_view cell);
// The texts that is_missing_text accepts, but for the empty one.
std::span<const std::string_view> missing_texts();
// What is missing among numbers: those texts, and also None, null, a dash and a spreadsheet's
// errors.
bool is_missing_number(std::string_view cell);

// Reads true, yes, on and their opposites, in any case.
std::optional<bool> truth_of(std::string_view cell);

// Also reads grouped thousands, a typeset or trailing minus sign, and an accountant's brackets.
std::optional<double> number_of(std::string_view cell, char decimal_mark);

// A number with what stands around it: "$5", "12 kg", "40%", "x:0.3".
struct Quantity {
  double number = 0;
  std::string unit;  // with a space in the number's place
};
// Gives nothing for "A1" or "2nd", which are names.
std::optional<Quantity> quantity_of(std::string_view cell, char decimal_mark);

// Whether a number's value loses what sets it apart as a name: "007", "0E1", or over 15 digits.
bool is_spelt_as_code(std::string_view number);

}  // namespace trainhost
