#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace trainhost {

// Linear, at a position from 0 to the last index.
double interpolate(std::span<const double> values, double position);

// To `length` evenly spaced values, of which the first and the last stay as they are.
std::vector<double> stretched(std::span<const double> values, size_t length);

}  // namespace trainhost
