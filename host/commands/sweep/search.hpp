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

// It depends on its arguments alone, so a resumed sweep goes on as it would have. It never repeats
// an earlier trial's values, and is empty when it finds no others.
std::optional<Position> next_position(std::string_view method, const std::vector<Dimension>& space,
                                      std::span<const Outcome> earlier, uint64_t seed);

}  // namespace trainhost
