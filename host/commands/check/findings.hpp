// Turns a review's facts into sentences.
#pragma once

#include <string>
#include <vector>

#include "commands/check/review.hpp"

namespace trainhost {

struct Part {
  std::string key;  // in JSON
  std::string title;
  std::vector<std::string> findings;
};

// Summary, bottlenecks, opportunities, stability risks, hardware recommendations, what to monitor.
std::vector<Part> write_findings(const Setup& setup, const Review& review);

}  // namespace trainhost
