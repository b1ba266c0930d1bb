#pragma once

#include <cstdint>

namespace trainhost {

// A process's place among those that train together.
struct Rank {
  int64_t index = 0;
  int64_t count = 1;
};

}  // namespace trainhost
