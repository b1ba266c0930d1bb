#include "outputs/export/c_arena.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace trainhost {

Arena::Buffer Arena::add(bool holds_bytes, int64_t count) {
  buffers_.push_back({holds_bytes, count, step_, step_});
  return buffers_.size() - 1;
}

std::string Arena::use(Buffer buffer) {
  buffers_[buffer].last = step_;
  return fmt::format("@{}@", buffer);
}

std::string Arena::place(std::string code, CUnit& unit) {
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
  for (size_t i = 0; i < buffers_.size(); ++i)
    replace_all(code, fmt::format("@{}@", i), buffers_[i].address);
  return code;
}

}  // namespace trainhost
