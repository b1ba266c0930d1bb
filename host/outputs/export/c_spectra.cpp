// The tables of c/spectra.c's transform, and what it costs.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numbers>
#include <ranges>

#include "data/features/fft.hpp"
#include "outputs/export/c_features.hpp"

namespace trainhost {
namespace {

constexpr int64_t kLanes = 4;

int64_t pairs_of(int64_t size) {
  return size % 2 == 0 ? size / 2 : size;
}

// The first pass has no factors, so the dearest goes there. Helium needs the last to be of 4.
std::vector<int64_t> radices_of(int64_t pairs) {
  std::vector<int64_t> radices;
  for (; pairs % 4 == 0; pairs /= 4) radices.push_back(4);
  for (int64_t prime = 2; pairs > 1; ++prime) {
    if (prime * prime > pairs) prime = pairs;
    for (; pairs % prime == 0; pairs /= prime) radices.push_back(prime);
  }
  std::ranges::reverse(radices);
  return radices;
}

// Adds exp(-2 pi i * part / whole).
void add_root(std::vector<double>& turns, int64_t part, int64_t whole) {
  const double angle =
      -2 * std::numbers::pi * static_cast<double>(part % whole) / static_cast<double>(whole);
  turns.insert(turns.end(), {std::cos(angle), std::sin(angle)});
}

int64_t in_whole_vectors(int64_t count) {
  return (count + kLanes - 1) / kLanes * kLanes;
}

struct FourierPasses {
  std::string first = "0";    // the address of a th_pass
  std::vector<int64_t> bins;  // the one at each place, after them all
};

FourierPasses add_passes(CUnit& unit, int64_t pairs) {
  static const std::map<int64_t, std::string> functions{
      {2, "th_radix_two"}, {3, "th_radix_three"}, {4, "th_radix_four"}, {5, "th_radix_five"}};
  std::vector<std::vector<std::string>> records;
  FourierPasses passes{.bins = {0}};
  for (const int64_t radix : radices_of(pairs)) {
    const int64_t blocks = std::ssize(passes.bins);
    const int64_t gap = pairs / blocks / radix;
    const bool is_across_lanes = gap == 1 && unit.variant == CVariant::helium;
    std::vector<double> turns;
    std::vector<int64_t> bins;
    for (const int64_t bin : passes.bins) {
      for (int64_t part = 0; part < radix; ++part) {
        if (part > 0) add_root(turns, bin * part, blocks * radix);
        bins.push_back(bin + (part * blocks));
      }
    }
    for (int64_t part = 0; radix > 5 && part < radix; ++part) add_root(turns, part, radix);
    if (is_across_lanes) turns.resize(in_whole_vectors(blocks) * 6);
    const std::string function = functions.contains(radix) ? functions.at(radix) : "th_radix_odd";
    records.push_back({is_across_lanes ? "th_last_four" : function,
                       fmt::format("{}, {}, {}", radix, blocks, gap),
                       unit.constants("turns", CType::turn, turns)});
    passes.bins = std::move(bins);
  }
  for (std::vector<std::string>& fields : std::views::reverse(records)) {
    fields.push_back(passes.first);
    passes.first = unit.record("th_pass", fields);
  }
  return passes;
}

}  // namespace

int64_t bins_for(int64_t size) {
  return in_whole_vectors((size / 2) + 1);
}

std::string fourier_record(CUnit& unit, const FourierPlan& plan, const std::string& bins) {
  const int64_t size = plan.size;
  std::vector<double> leakage;
  if (plan.has_leakage) {
    for (const std::complex<double> bin : fourier_transform(plan.window, size))
      leakage.insert(leakage.end(), {bin.real(), bin.imag()});
    leakage.resize(2 * ((size / 2) + 1));
  }
  const int64_t pairs = pairs_of(size);
  const bool has_lanes = unit.variant == CVariant::helium;
  const FourierPasses passes = add_passes(unit, pairs);
  std::vector<int64_t> order(pairs + 1, pairs);
  for (int64_t place = 0; place < pairs; ++place) order[passes.bins[place]] = place;
  order.resize((size / 2) + 1);
  if (has_lanes) order.resize(bins_for(size));
  std::vector<double> turns;
  for (int64_t bin = 0; size % 2 == 0 && bin < in_whole_vectors((pairs / 2) + 1); ++bin)
    add_root(turns, bin, size);
  // After the pairs come the last bin, the parts of th_radix_odd, or Helium's last blocks.
  const int64_t largest = pairs == 1 ? 1 : radices_of(pairs)[0];
  const int64_t spare = std::max<int64_t>(largest > 5 ? largest : 1, has_lanes ? 3 : 1);
  const int64_t waves = 2 * (pairs + (spare * (has_lanes ? kLanes : 1)));
  return unit.record(
      "th_fourier",
      {std::to_string(size), passes.first, unit.constants("window", CType::turn, plan.window),
       unit.constants("turns", CType::turn, turns), unit.constants("leakage", CType::real, leakage),
       unit.constants("order", CType::offset, order),
       unit.variables("work", CType::wave, std::max(waves, plan.least_work)), bins});
}

Operations SpectrumCosts::waves(double plain, double adds, double products) const {
  if (has_lanes()) return {.plain = (plain + adds + products) * 1.35 / kLanes};
  if (is_fixed()) return {.plain = plain + adds, .exact = products * (core_.is_small() ? 19 : 5)};
  // Half of the products are fused with an add.
  return {.plain = plain + adds + (products / 2)};
}

Operations SpectrumCosts::butterfly(int64_t radix, bool is_twisted) const {
  const auto parts = static_cast<double>(radix);
  const Operations twists = waves(0.5, 2, 4) * (is_twisted ? radix - 1 : 0);
  if (radix > 5) return twists + waves(5.5, 1, 1) * (parts * parts) + waves(15, 2, 0) * radix;
  constexpr std::array<double, 6> kAdds{0, 0, 4, 12, 16, 32};
  constexpr std::array<double, 6> kProducts{0, 0, 0, 4, 0, 16};
  return twists + waves((5 * parts) + 4, kAdds.at(radix), kProducts.at(radix));
}

Operations SpectrumCosts::transform(int64_t size, bool has_window) const {
  const int64_t pairs = pairs_of(size);
  Operations work{.plain = 90, .adds = 1, .products = 4, .conversions = 1};
  work +=
      (is_fixed() ? Operations{.plain = 50} + waves(0, 0, has_window ? 1 : 0) : waves(5, 1, 0)) *
      size;
  int64_t blocks = 1;
  for (const int64_t radix : radices_of(pairs)) {
    const int64_t gap = pairs / blocks / radix;
    work += butterfly(radix, false) * gap + butterfly(radix, true) * (gap * (blocks - 1));
    work += Operations{.plain = has_lanes() && gap == 1 ? 2.0 : 4.0} * (blocks * (radix + 1));
    blocks *= radix;
  }
  work += size % 2 == 0 ? waves(20, 10, 4) * (pairs / 2) : Operations{.plain = 6} * size;
  return work;
}

Operations SpectrumCosts::powers(int64_t size, bool has_window) const {
  return transform(size, has_window) +
         (is_fixed() ? waves(65, 1, 2) : waves(8, 1, 3)) * ((size / 2) + 1);
}

Operations SpectrumCosts::roots(int64_t count) const {
  return (has_lanes() ? Operations{.plain = 5} : Operations{.plain = 3, .roots = 1}) * count;
}

Operations SpectrumCosts::logarithm() const {
  return is_fixed() ? Operations{.plain = 105} : Operations{.exponentials = 1};
}

Operations SpectrumCosts::copy(int64_t count) const {
  return Operations{.plain = has_lanes() ? 1.2 : 4} * count;
}

Operations SpectrumCosts::weighted(int64_t count) const {
  return waves(4, 1, 1) * count + Operations{.plain = has_lanes() ? 22.0 : 8.0};
}

Operations SpectrumCosts::band_power(int64_t count) const {
  return weighted(count) + (is_fixed() ? Operations{.plain = 26} * (count + 2) : Operations());
}

Operations SpectrumCosts::peak(int64_t count) const {
  return Operations{.plain = has_lanes() ? 1.0 : 7.0} * count;
}

}  // namespace trainhost
