#include "outputs/export/c_arena.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

namespace trainhost {
namespace {

// Stands on both sides of a buffer's number. No text of the user's has it, since c_string escapes
// it.
constexpr char kBufferMark = '\1';

}  // namespace

Arena::Buffer Arena::add(bool holds_bytes, int64_t count) {
  buffers_.push_back({holds_bytes, count, step_, step_});
  return buffers_.size() - 1;
}

Arena::Buffer Arena::add_outside(std::string address, int64_t count) {
  buffers_.push_back({.count = count, .address = std::move(address)});
  return buffers_.size() - 1;
}

std::string Arena::use(Buffer buffer) {
  buffers_[buffer].last = step_;
  return fmt::format("{0}{1}{0}", kBufferMark, buffer);
}

std::string Arena::place(std::string_view code, CUnit& unit) {
  for (const bool bytes : {false, true}) {
    std::vector<Span*> own;
    for (Span& buffer : buffers_) {
      if (buffer.holds_bytes == bytes && buffer.address.empty()) own.push_back(&buffer);
    }
    if (own.empty()) continue;
    // The largest first, each in the lowest gap among those that live when it does.
    std::ranges::stable_sort(own, std::greater(), &Span::count);
    std::vector<const Span*> placed;
    int64_t size = 0;
    for (Span* buffer : own) {
      for (const Span* other : placed) {
        if (other->last < buffer->first || other->first > buffer->last) continue;
        if (buffer->offset + buffer->count <= other->offset) break;
        buffer->offset = std::max(buffer->offset, other->offset + other->count);
      }
      placed.insert(std::ranges::upper_bound(placed, buffer->offset, {}, &Span::offset), buffer);
      size = std::max(size, buffer->offset + buffer->count);
    }
    const std::string array = unit.variables("arena", bytes ? CType::byte : CType::float32, size);
    for (Span* buffer : own)
      buffer->address =
          buffer->offset == 0 ? array : fmt::format("({} + {})", array, buffer->offset);
  }
  std::string text;
  bool is_number = false;
  for (const auto part : std::views::split(code, kBufferMark)) {
    const std::string own(part.begin(), part.end());
    text += is_number ? buffers_.at(std::stoull(own)).address : own;
    is_number = !is_number;
  }
  return text;
}

}  // namespace trainhost
