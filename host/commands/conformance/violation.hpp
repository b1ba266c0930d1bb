// How a conformance check ends, other than by passing.
#pragma once

#include <fmt/format.h>
#include <trainhost/plugin.h>

#include <stdexcept>
#include <string>

namespace trainhost::conformance {

// The plugin broke the specification.
class Violation : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The check does not apply to this plugin.
class Skip : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The backend under test has declined a model, and the plugin has said that it uses another.
class Fallback : public Skip {
 public:
  using Skip::Skip;
};

// A call failed in due form. That is a violation only where the check did not expect it.
class Refusal : public std::runtime_error {
 public:
  Refusal(const char* call, ThStatus result, const std::string& message)
      : std::runtime_error(message), function(call), status(result) {}

  const char* function;
  ThStatus status;
};

template <class... Arguments>
void require(bool holds, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  if (!holds) throw Violation(fmt::format(format, std::forward<Arguments>(arguments)...));
}

}  // namespace trainhost::conformance
