#pragma once

#include <cstdint>

namespace trainhost {

// One rank among some.
struct Seat {
  int64_t rank = 0;
  int64_t count = 1;
};

}  // namespace trainhost
