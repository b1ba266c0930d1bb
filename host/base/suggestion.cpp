#include "base/suggestion.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <vector>

#include "base/text.hpp"

namespace trainhost {
namespace {

// Insertions, deletions, replacements and swaps of neighbours.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::vector<size_t>> cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1,
                             cost[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost[a.size()][b.size()];
}

}  // namespace

std::optional<std::string> nearest(std::string_view given, std::span<const std::string> choices) {
  const std::string word = lowercase(given.substr(0, 100));
  const size_t tolerance = std::clamp<size_t>(word.size() / 3, 1, 3);
  std::optional<std::string> best;
  std::pair<bool, size_t> best_rank;
  for (const std::string& choice : choices) {
    const std::string candidate = lowercase(choice);
    const size_t distance = edit_distance(word, candidate);
    const bool is_part = word.size() >= 4 && candidate.find(word) != std::string::npos;
    const std::pair rank(distance > tolerance, distance);
    if ((distance <= tolerance || is_part) && (!best || rank < best_rank)) {
      best = choice;
      best_rank = rank;
    }
  }
  return best;
}

std::string suggest(std::string_view given, std::span<const std::string> choices) {
  if (const auto choice = nearest(given, choices)) return fmt::format("did you mean {}?", *choice);
  return fmt::format("use one of: {}", fmt::join(choices, ", "));
}

}  // namespace trainhost
