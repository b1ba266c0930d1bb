#include "data/split.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace trainhost {

std::array<int64_t, 3> split_counts(int64_t count, const Shares& shares) {
  std::array<int64_t, 3> counts{};
  for (size_t split = 0; split < 2; ++split) {
    // 0.29 * 100 is just under 29.
    counts[split] = std::llround(std::floor((shares[split] * static_cast<double>(count)) + 1e-6));
  }
  counts[shares[2] > 0 ? 2 : 0] += count - counts[0] - counts[1];
  for (size_t split = 0; split < 3; ++split) {
    if (shares[split] == 0 || counts[split] > 0) continue;
    auto* giver = std::ranges::max_element(counts);
    if (*giver <= 1) giver = counts[2] > 0 && split < 2 ? &counts[2] : nullptr;
    if (giver == nullptr) continue;
    --*giver;
    ++counts[split];
  }
  return counts;
}

Pieces split_amongst(std::span<const Recording> recordings, const Shares& shares) {
  std::map<int64_t, int64_t> sizes;
  for (const Recording& recording : recordings) ++sizes[recording.label];
  std::map<int64_t, std::array<int64_t, 3>> room;
  for (const auto& [label, size] : sizes) room[label] = split_counts(size, shares);

  Pieces pieces;
  for (size_t index = 0; index < recordings.size(); ++index) {
    std::array<int64_t, 3>& left = room.at(recordings[index].label);
    size_t split = 0;
    while (left.at(split) == 0) ++split;
    --left[split];
    pieces[split].push_back({index, 0, recordings[index].length});
  }
  return pieces;
}

Pieces split_within(std::span<const Recording> recordings, const Shares& shares) {
  Pieces pieces;
  for (size_t index = 0; index < recordings.size(); ++index) {
    const std::array<int64_t, 3> counts = split_counts(recordings[index].length, shares);
    int64_t first = 0;
    for (size_t split = 0; split < 3; first += counts[split++]) {
      if (counts[split] > 0) pieces[split].push_back({index, first, first + counts[split]});
    }
  }
  return pieces;
}

}  // namespace trainhost
