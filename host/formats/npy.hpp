// NumPy's .npy format, versions 1 to 3.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <cstdint>
#include <string>

#include <trainhost/data.hpp>

#include "formats/table.hpp"

namespace trainhost {

class NpyArray {
 public:
  // `name` is for messages. Rejects pickles, records and a size that does not match the header.
  NpyArray(Store<char> content, const std::string& name);
  // Borrows the numbers of `array`. Rejects a shape that does not match their count.
  NpyArray(const Array& array, const std::string& name);
  // Copies column-major numbers, or else texts.
  NpyArray(sdk::Shape shape, std::span<const double> numbers, std::span<const std::string> texts);
  NpyArray(const NpyArray&) = delete;
  NpyArray& operator=(const NpyArray&) = delete;

  const sdk::Shape& shape() const { return shape_; }
  bool holds_text() const { return kind_ == 'U' || kind_ == 'S'; }

  // `index` is row-major, whatever the file's order.
  double number(int64_t index) const;
  std::string text(int64_t index) const;

 private:
  void parse_header(std::string_view header, const std::string& name);
  void store_texts(std::span<const std::string> texts);
  size_t offset_of(int64_t index) const;
  uint64_t bits_at(size_t offset, size_t size) const;

  Store<char> content_;
  std::string_view bytes_;
  size_t start_ = 0;
  sdk::Shape shape_;
  char kind_ = 0;
  size_t item_size_ = 0;
  bool big_endian_ = false;
  bool fortran_order_ = false;
};

// An array of rows, as a table without names.
Table npy_table(const NpyArray& array, const std::string& name);

}  // namespace trainhost
