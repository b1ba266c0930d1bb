// One augmenter's arguments, as functions that draw a value for each copy.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "data/features/augmenters.hpp"

namespace trainhost {

template <class Value>
using Draw = std::function<Value(Random&)>;

// Each argument may be a list, from which every copy draws one value.
struct AugmenterArguments {
  const Setting& setting;
  const CopyForm& form;

  // A number may also be a range, {min: 5, max: 30}, which is drawn from evenly.
  Draw<double> real(std::string_view name, double usual, const Bounds& bounds) const;
  // A number whose default is the range from `low` to `high`.
  Draw<double> ranged(std::string_view name, double low, double high, const Bounds& bounds) const;
  Draw<size_t> count(std::string_view name, size_t usual, int64_t most) const;
  // The first is the default.
  Draw<std::string> word(std::string_view name, const std::vector<std::string>& words) const;
  bool on(std::string_view name, bool usual) const;
};

}  // namespace trainhost
