// Which values a sweep tries next.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "commands/sweep/space.hpp"

namespace trainhost {

struct Outcome {
  Position position;
  double cost = 0;  // lower is better; infinite for a trial that failed
};

// The guided method does without the costs of its last trials, so that this many can run at once.
// That is so on any machine, since the trials' values would otherwise depend on its cores.
inline constexpr size_t kGuidedAtOnce = 4;

// How many of the first `count` trials must have ended before the next one's values are chosen.
size_t costs_needed(std::string_view method, size_t count);

// It depends on its arguments alone, so a resumed sweep goes on as it would have. It never repeats
// an earlier trial's values, and is empty when it finds no others.
std::optional<Position> next_position(std::string_view method, const std::vector<Dimension>& space,
                                      std::span<const Outcome> earlier, uint64_t seed);

}  // namespace trainhost
