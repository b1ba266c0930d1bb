// What libtrainhost throws.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace trainhost {

// The kinds of failure, numbered as the command's exit codes are.
enum class ExitCode : uint8_t {
  done = 0,
  unexpected = 1,
  bad_input = 2,
  backend_unavailable = 3,
  refused = 4,
  diverged = 5,
};

// Its message says what is wrong, where, and what to do.
class Failure : public std::runtime_error {
 public:
  Failure(ExitCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  ExitCode code() const { return code_; }

 private:
  ExitCode code_;
};

}  // namespace trainhost
