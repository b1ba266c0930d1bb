#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

namespace trainhost {

// Calls body(0) to body(count - 1) on at most `threads` threads, or one for each processor that the
// process may use. If some throw, the lowest index's exception is the one rethrown, so an error
// does not depend on timing.
void parallel_for(size_t count, std::optional<int64_t> threads,
                  const std::function<void(size_t)>& body);

}  // namespace trainhost
