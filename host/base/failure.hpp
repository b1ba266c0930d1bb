#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <trainhost/failure.hpp>
#include <utility>

namespace trainhost {

// How any exception is reported.
inline Failure as_failure(const std::exception& error) {
  if (const auto* failure = dynamic_cast<const Failure*>(&error)) return *failure;
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr)
    return {ExitCode::unexpected, "out of memory; use less data or a smaller model"};
  return {ExitCode::unexpected, std::string("unexpected failure: ") + error.what()};
}

template <class... Arguments>
[[noreturn]] void fail(ExitCode code, fmt::format_string<Arguments...> format,
                       Arguments&&... arguments) {
  throw Failure(code, fmt::format(format, std::forward<Arguments>(arguments)...));
}

// Bad usage, config or data.
template <class... Arguments>
[[noreturn]] void reject(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  fail(ExitCode::bad_input, format, std::forward<Arguments>(arguments)...);
}

}  // namespace trainhost
