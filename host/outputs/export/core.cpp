#include "outputs/export/core.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

namespace trainhost {
namespace {

constexpr std::array kKindsOfWork{
    &Operations::plain,       &Operations::exact,         &Operations::loops,
    &Operations::divisions,   &Operations::long_products, &Operations::adds,
    &Operations::products,    &Operations::multiply_adds, &Operations::quotients,
    &Operations::comparisons, &Operations::conversions,   &Operations::roots,
    &Operations::exponentials};

// These were counted under QEMU, for GCC 12 at -O2 with its own library and newlib.
constexpr Operations kWithFpu{1, 1, 2, 1, 1, 1, 1, 1, 1, 4, 2, 5, 65};
constexpr Operations kWithHelium{0.94, 1, 1, 1, 1, 1, 1, 1, 1, 3.5, 2, 5, 42};
constexpr Operations kWithoutFpu{1, 1, 2, 1, 1, 50, 35, 85, 130, 35, 25, 260, 1000};
constexpr Operations kSmallCore{1.35, 1, 2.6, 50, 45, 62, 110, 186, 370, 45, 40, 310, 2500};

// TI's own cores are priced as Arm's, since nothing here runs them.
constexpr std::array kCores{Core{"cortex-m0plus", Kernels::portable, "", 48e6, 1.4, kSmallCore},
                            Core{"cortex-m3", Kernels::portable, "", 72e6, 1.5, kWithoutFpu},
                            Core{"cortex-m4", Kernels::dsp, "fpv4-sp-d16", 80e6, 1.6, kWithFpu},
                            Core{"cortex-m7", Kernels::dsp, "fpv5-sp-d16", 400e6, 1.0, kWithFpu},
                            Core{"cortex-m33", Kernels::dsp, "fpv5-sp-d16", 100e6, 1.6, kWithFpu},
                            Core{"cortex-m55", Kernels::helium, "auto", 160e6, 1.4, kWithHelium},
                            Core{"cortex-m85", Kernels::helium, "auto", 480e6, 1.1, kWithHelium},
                            Core{"cortex-r5", Kernels::dsp, "vfpv3-d16", 400e6, 1.2, kWithFpu},
                            Core{"c28x", Kernels::portable, "", 120e6, 2.0, kWithFpu, 2},
                            Core{"c29x", Kernels::portable, "", 200e6, 1.0, kWithFpu}};

}  // namespace

Operations& Operations::operator+=(const Operations& other) {
  for (double Operations::* kind : kKindsOfWork) this->*kind += other.*kind;
  return *this;
}

Operations Operations::operator*(double times) const {
  Operations all = *this;
  for (double Operations::* kind : kKindsOfWork) all.*kind *= times;
  return all;
}

double Core::instructions(const Operations& work) const {
  double total = 0;
  for (double Operations::* kind : kKindsOfWork) total += work.*kind * prices.*kind;
  return total;
}

std::vector<std::string> core_names() {
  std::vector<std::string> names(kCores.size());
  std::ranges::transform(kCores, names.begin(), &Core::name);
  return names;
}

const Core& core_named(std::string_view name) {
  if (name.starts_with("cortex-m0")) name = "cortex-m0plus";  // which has the same instructions
  const auto* const found = std::ranges::find(kCores, name, &Core::name);
  if (found == kCores.end()) throw std::logic_error("a core is missing from the table");
  return *found;
}

}  // namespace trainhost
