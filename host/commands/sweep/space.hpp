// sweep.parameters: the keys that a sweep varies, and their values.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "config/config.hpp"

namespace trainhost {

// Either a list of choices, or a range.
struct Dimension {
  std::string key;
  std::vector<std::string> choices{};  // as YAML
  double low = 0;
  double high = 0;
  bool is_logarithmic = false;
  bool is_whole = false;

  // `position` is from 0 to 1, and each choice or whole number has an equal part of that.
  size_t choice_at(double position) const;
  std::string value_at(double position) const;
};

// A position in each dimension.
using Position = std::vector<double>;

std::vector<Dimension> read_space(const Config& config);

// The combinations of their choices, up to 2^40; 0 if one is a range.
int64_t grid_size(const std::vector<Dimension>& space);

}  // namespace trainhost
