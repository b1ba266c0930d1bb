#include "outputs/export/c_arena.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <ranges>

namespace trainhost {
namespace {

// Stands on both sides of a buffer's number. No text of the user's has it, since c_string escapes
// it.
constexpr char kBufferMark = '\1';
// An order takes the square of the buffers in steps, and an unrolled recurrence has many.
constexpr size_t kMostBuffersForSearch = 1000;

}  // namespace

Arena::Buffer Arena::add(bool holds_bytes, int64_t count) {
  buffers_.push_back({holds_bytes, count, step_, step_, buffers_.size()});
  return buffers_.size() - 1;
}

Arena::Buffer Arena::add_over(Buffer old, int64_t count) {
  buffers_.push_back({buffers_[old].holds_bytes, count, step_, step_, buffers_[old].root});
  return buffers_.size() - 1;
}

Arena::Buffer Arena::add_outside(std::string address, int64_t count) {
  buffers_.push_back({.count = count, .root = buffers_.size(), .address = std::move(address)});
  return buffers_.size() - 1;
}

void Arena::add_margins(Buffer buffer, int64_t before, int64_t after) {
  Span& span = buffers_[buffer];
  span.before = std::max(span.before, (before + 3) / 4 * 4);
  span.after = std::max(span.after, (after + 3) / 4 * 4);
}

std::string Arena::use(Buffer buffer) {
  buffers_[buffer].last = step_;
  return fmt::format("{0}{1}{0}", kBufferMark, buffer);
}

// The lowest gap among the buffers that live when one of the chain does. A margin may lie in those.
int64_t Arena::lowest_offset(const Chain& chain, const std::vector<const Span*>& placed) {
  std::vector<std::pair<int64_t, int64_t>> taken;  // the offsets between these two would collide
  int64_t offset = 0;
  for (const Span* own : chain) {
    offset = std::max(offset, own->before);
    for (const Span* other : placed) {
      if (other->last >= own->first && other->first <= own->last)
        taken.emplace_back(other->offset - own->bytes(), other->offset + other->bytes());
    }
  }
  std::ranges::sort(taken);
  for (const auto& [low, high] : taken) offset = offset > low ? std::max(offset, high) : offset;
  return offset;
}

int64_t Arena::place_in_order(const std::vector<Chain>& chains) {
  std::vector<const Span*> placed;
  int64_t size = 0;
  for (const Chain& chain : chains) {
    const int64_t offset = lowest_offset(chain, placed);
    for (Span* buffer : chain) {
      buffer->offset = offset;
      placed.push_back(buffer);
      size = std::max(size, offset + buffer->bytes() + buffer->after);
    }
  }
  return size;
}

// The largest first is usually best, but no order always is.
int64_t Arena::place_well(const std::vector<Chain>& chains) {
  using Rank = int64_t (*)(const Chain&);
  constexpr Rank kBySize = [](const Chain& chain) {
    return std::ranges::max(chain, {}, &Span::bytes)->bytes();
  };
  constexpr std::array<Rank, 4> kRanks{
      kBySize,
      [](const Chain& chain) {
        return kBySize(chain) * (1 + chain.back()->last - chain[0]->first);
      },
      [](const Chain& chain) { return chain.back()->last > chain[0]->first ? kBySize(chain) : 0; },
      [](const Chain& chain) { return int64_t{chain.back()->last} - chain[0]->first; }};
  std::vector<Chain> best;
  int64_t least = INT64_MAX;
  for (const Rank rank : kRanks) {
    std::vector<Chain> sorted = chains;
    std::ranges::stable_sort(sorted, std::greater(), rank);
    const int64_t size = place_in_order(sorted);
    if (chains.size() > kMostBuffersForSearch) return size;
    if (size < least) std::tie(least, best) = std::tie(size, sorted);
  }
  return place_in_order(best);
}

void Arena::place_in_array(const std::vector<Chain>& chains, CUnit& unit) {
  const int64_t size = place_well(chains);
  const bool has_bytes =
      std::ranges::any_of(chains, [](const Chain& chain) { return chain[0]->holds_bytes; });
  const std::string array = has_bytes ? unit.variables("arena", CType::arena, size) + ".bytes"
                                      : unit.variables("arena", CType::float32, size / 4);
  for (Span* buffer : chains | std::views::join) {
    const int64_t index = has_bytes ? buffer->offset : buffer->offset / 4;
    buffer->address = index == 0 ? array : fmt::format("({} + {})", array, index);
    if (has_bytes && !buffer->holds_bytes)
      buffer->address = fmt::format("((float*)(void*){})", buffer->address);
  }
}

void Arena::place(CUnit& unit, int char_bytes) {
  std::map<Buffer, Chain> chains;
  changes_.assign(step_ + 2, 0);
  for (Span& buffer : buffers_) {
    if (!buffer.address.empty()) continue;
    Chain& chain = chains[buffer.root];
    const int64_t width = buffer.holds_bytes ? char_bytes : 1;
    const int64_t shared = chain.empty() ? 0 : std::min(buffer.bytes(), chain.back()->bytes());
    changes_[buffer.first] += (buffer.bytes() - shared) * width;
    changes_[buffer.first + 1] += shared * width;
    changes_[buffer.last + 1] -= buffer.bytes() * width;
    chain.push_back(&buffer);
  }
  std::array<std::vector<Chain>, 2> arrays;
  for (const Chain& chain : std::views::values(chains))
    arrays.at(char_bytes > 1 && chain[0]->holds_bytes ? 1 : 0).push_back(chain);
  for (const std::vector<Chain>& array : arrays) {
    if (!array.empty()) place_in_array(array, unit);
  }
}

std::string Arena::with_addresses(std::string_view code) const {
  std::string text;
  bool is_number = false;
  for (const auto part : std::views::split(code, kBufferMark)) {
    const std::string own(part.begin(), part.end());
    text += is_number ? buffers_.at(std::stoull(own)).address : own;
    is_number = !is_number;
  }
  return text;
}

std::vector<int64_t> Arena::bytes_in_use() const {
  std::vector<int64_t> bytes(changes_.size());
  std::partial_sum(changes_.begin(), changes_.end(), bytes.begin());
  return bytes;
}

}  // namespace trainhost
