// The ABI's rules for structs, arrays and text, for both sides of it.
#pragma once

#include <trainhost/plugin.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <ranges>
#include <string_view>
#include <type_traits>
#include <vector>

namespace trainhost::sdk {

inline constexpr DLDataType kFloat32{kDLFloat, 32, 1};
inline constexpr DLDataType kInt64{kDLInt, 64, 1};

inline bool same_type(DLDataType a, DLDataType b) {
  return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}

template <class Record>
Record blank_record() {
  Record record{};
  record.struct_size = sizeof(Record);
  return record;
}

inline uint32_t record_size(const void* record) {
  uint32_t size = 0;
  std::memcpy(&size, record, sizeof size);
  return size;
}

// The other side's struct may be shorter or longer than ours. Null gives the defaults.
template <class Record>
Record read_record(const Record* theirs) {
  Record ours{};
  if (theirs != nullptr) {
    std::memcpy(&ours, theirs, std::min<size_t>(record_size(theirs), sizeof ours));
  }
  ours.struct_size = sizeof ours;
  return ours;
}

template <class Record>
void write_record(Record ours, Record* theirs) {
  ours.struct_size = record_size(theirs);
  std::memcpy(theirs, &ours, std::min<size_t>(ours.struct_size, sizeof ours));
}

template <std::ranges::contiguous_range Range>
ThArray array_of(const Range& range) {
  return {std::ranges::data(range), std::ranges::size(range),
          sizeof(std::ranges::range_value_t<Range>)};
}

template <class Element>
Element element_at(const ThArray& array, size_t index) {
  const void* address = static_cast<const std::byte*>(array.data) + (index * array.stride);
  if constexpr (std::is_arithmetic_v<Element>) {
    return *static_cast<const Element*>(address);
  } else {
    return read_record(static_cast<const Element*>(address));
  }
}

template <class Element>
std::vector<Element> elements_of(const ThArray& array) {
  std::vector<Element> copy(array.count);
  for (size_t i = 0; i < copy.size(); ++i) copy[i] = element_at<Element>(array, i);
  return copy;
}

inline std::string_view text_of(const char* text) {
  return text == nullptr ? "" : text;
}

// A text field of a struct, which a careless writer may have left without its zero byte.
template <class Field>
  requires std::is_array_v<Field>
std::string_view field_text(const Field& field) {
  return {std::begin(field), std::find(std::begin(field), std::end(field), '\0')};
}

// Cuts what does not fit, between characters.
template <class Field>
  requires std::is_array_v<Field>
void set_field(Field& field, std::string_view text) {
  size_t size = std::min(text.size(), sizeof(Field) - 1);
  while (size > 0 && size < text.size() && (static_cast<uint8_t>(text[size]) & 0xC0U) == 0x80U) {
    --size;
  }
  *std::copy_n(text.begin(), size, std::begin(field)) = '\0';
}

// A compact tensor in host memory, borrowing `data` and `shape`.
template <std::ranges::contiguous_range Shape>
DLTensor host_tensor(const void* data, DLDataType dtype, const Shape& shape) {
  DLTensor tensor{};
  tensor.data = const_cast<void*>(data);
  tensor.device = {kDLCPU, 0};
  tensor.ndim = static_cast<int32_t>(std::ranges::size(shape));
  tensor.dtype = dtype;
  tensor.shape = const_cast<int64_t*>(std::ranges::data(shape));
  return tensor;
}

}  // namespace trainhost::sdk
