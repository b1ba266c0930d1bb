#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace trainhost {

// The choice that `given` is most likely a slip for, if any is near.
std::optional<std::string> nearest(std::string_view given, std::span<const std::string> choices);

// "did you mean X?", or else "use one of: A, B".
std::string suggest(std::string_view given, std::span<const std::string> choices);

}  // namespace trainhost
