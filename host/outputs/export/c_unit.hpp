// One C file as it is put together: its constants, its variables, and the library's functions that
// its code uses.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "outputs/export/c_library.hpp"
#include "outputs/export/core.hpp"

namespace trainhost {

// A `weight` is an int8 in an array that starts at a word, an `offset` has 16 bits if all of the
// file's fit those, and an `arena` is bytes that may hold floats. c/spectra.c has wave and turn.
enum class CType : uint8_t {
  byte,
  int8,
  weight,
  int16,
  uint16,
  int32,
  offset,
  float32,
  real,
  wave,
  turn,
  arena
};

// Literals. In a string, all but plain characters are escapes, so that it may stand in a comment
// too.
std::string c_float(double value);
std::string c_real(double value);
std::string c_string(std::string_view text);
// The texts as C strings, with commas between them.
std::string c_strings(std::span<const std::string> texts);

struct Footprint {
  uint64_t code = 0;
  uint64_t read_only = 0;
  uint64_t read_write = 0;

  uint64_t total() const { return code + read_only + read_write; }
};

// A layer, or a stage of the features.
struct CodePart {
  std::string name;
  std::string op;
  Operations work{};
  int64_t constant_bytes = 0;
  int64_t arena_bytes = 0;  // that are in use while it runs
};

class CUnit {
 public:
  // `start` follows the includes.
  explicit CUnit(std::string start = "", CVariant variant = CVariant::none)
      : variant(variant), start_(std::move(start)) {}

  // The constants and the work that follow belong to this part.
  void begin(std::string name, std::string op) {
    parts.push_back({std::move(name), std::move(op)});
  }
  void spend(const Operations& work) { parts.back().work += work; }
  Operations work() const;

  // Each returns the name, which starts with `name`; for no numbers, that is a null pointer. Equal
  // constants, records and functions are written once.
  template <class Number>
  std::string constants(const std::string& name, CType type, const std::vector<Number>& numbers) {
    return add_constants(name, type, {numbers.begin(), numbers.end()});
  }
  std::string variables(const std::string& name, CType type, int64_t count);
  // A constant struct whose fields all have 32 bits. Returns its address.
  std::string record(const std::string& type, const std::vector<std::string>& fields);
  // A static function that returns nothing. `text` starts with its parameters.
  std::string function(const std::string& name, const std::string& text);

  // `data_bytes` are those of any constants within it.
  void add_code(const std::string& code, uint64_t data_bytes = 0);
  // For a static variable that the code declares itself.
  void add_variable_bytes(uint64_t bytes) { variable_bytes_ += bytes; }

  std::string text() const;
  // Its code is an estimate. `char_bytes` is 2 on a target that has no 8-bit type.
  Footprint footprint(int char_bytes) const;

  std::vector<CodePart> parts;
  CVariant variant;

 private:
  struct Array {
    std::string name;
    CType type;
    int64_t count;
    std::vector<double> numbers;  // none for variables
  };

  std::string add_constants(const std::string& name, CType type, std::vector<double> numbers);
  std::string definitions() const;
  std::string declarations(bool with_numbers) const;
  int64_t bytes_of(const Array& array) const;

  std::string start_;
  std::vector<Array> arrays_;
  std::multimap<size_t, size_t> hashed_;      // the places of constant arrays, by their numbers
  std::map<std::string, std::string> named_;  // the names of records and functions, by their text
  std::string records_;
  std::string code_;
  uint64_t other_bytes_ = 0;
  uint64_t variable_bytes_ = 0;
  bool has_long_offsets_ = false;
  int serial_ = 0;
};

}  // namespace trainhost
