#include "formats/series.hpp"

#include <cmath>

#include "base/failure.hpp"

namespace trainhost {

std::string numeric_label(double number, const std::string& where) {
  if (!std::isfinite(number) || number != std::floor(number)) {
    throw NotAClass(fmt::format("{} is {}, but a class is a whole number or text", where, number));
  }
  return fmt::format("{:.0f}", number + 0.0);
}

void reject_value(double value, const std::string& where) {
  reject("{} holds {}, which is not a finite 32-bit number; correct it, or remove the sample",
         where, value);
}

}  // namespace trainhost
