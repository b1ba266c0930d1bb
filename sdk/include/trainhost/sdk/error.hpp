#pragma once

#include <trainhost/plugin.h>

#include <stdexcept>
#include <string>

namespace trainhost::sdk {

// What plugin code throws. The table of export.hpp turns it into a status and a message.
class Error : public std::runtime_error {
 public:
  Error(ThStatus status, const std::string& message)
      : std::runtime_error(message), status_(status) {}
  ThStatus status() const { return status_; }

 private:
  ThStatus status_;
};

}  // namespace trainhost::sdk
