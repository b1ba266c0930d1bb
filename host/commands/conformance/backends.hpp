// Whether a plugin compiles in the backend that it was asked for.
#pragma once

#include <string>

#include "device/device.hpp"

namespace trainhost::conformance {

// The backend that the pre-flight expects compile to use; empty if it does not say.
std::string predicted_backend(const Device& device, const sdk::Program& program,
                              const sdk::CompileOptions& options);

// The warnings since the last call, as one text.
std::string recent_warnings();

// Call it right after compile has used the backend `used`, which is not `wanted`. Returns its
// warning, or throws a Violation if there was none.
std::string require_warning(const std::string& wanted, const std::string& used);

// Call it right after compile. Where `used` is not the backend that the options name, it throws a
// Fallback if that backend has declined the program, and else a Violation.
void require_named_backend(const Device& device, const sdk::Program& program,
                           const sdk::CompileOptions& options, const std::string& used);

// Whether a word of `message` is one of the program's ops.
bool names_an_op(const std::string& message, const sdk::Program& program);

}  // namespace trainhost::conformance
