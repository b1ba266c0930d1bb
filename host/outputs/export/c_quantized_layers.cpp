// The calls of the layers that compute in integers, but for the products.
#include <trainhost/sdk/primitives.hpp>
#include <trainhost/sdk/quantization.hpp>

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/failure.hpp"
#include "model/fixed_values.hpp"
#include "outputs/export/c_loops.hpp"
#include "outputs/export/c_products.hpp"

namespace trainhost {
namespace {

// Their sum has 32 bits.
constexpr int64_t kMostAveragedLevels = int64_t{1} << 22;

// Of th_stored with th_shifted.
constexpr Operations kWideRounding{.plain = 35};

// A ReLU before the rounding only raises the lowest level, and a ReLU6 also lowers the highest.
sdk::Levels levels_after(const LayerWriter& out, const Rounding& rounding) {
  auto [low, high] = sdk::activation_levels(*rounding.quantizer);
  if (rounding.clamp != nullptr) low = 0;
  if (rounding.clamp != nullptr && rounding.clamp->op == "relu6")
    high = static_cast<int64_t>(
        std::min(static_cast<double>(high), std::nearbyint(6 / out.step_of(*rounding.quantizer))));
  return {low, high};
}

// The byte that a float is rounded to.
double byte_for(const LayerWriter& out, const Rounding& rounding, float number) {
  const auto [low, high] = levels_after(out, rounding);
  const double level = std::nearbyint(number / out.step_of(*rounding.quantizer));
  return static_cast<double>(zero_of(*rounding.quantizer)) +
         std::clamp(level, static_cast<double>(low), static_cast<double>(high));
}

// The shift between two steps that are powers of two. Beyond these limits, every level but 0
// saturates, or rounds to 0.
int shift_between(double from, double to) {
  return std::clamp(std::ilogb(to) - std::ilogb(from), -30, 30);
}

bool has_vectors(const LayerWriter& out) {
  return out.build.kernels() == Kernels::helium;
}

void write_pixel_table(LayerWriter& out, const Rounding& rounding, const Affine& affine,
                       const std::string& y) {
  const std::span<const float> levels = out.pixel_levels();
  const int64_t channels = out.in_shape()[0];
  if (std::ssize(levels) != 256 * channels) return;
  std::vector<double> table(levels.size());
  for (size_t i = 0; i < table.size(); ++i) {
    table[i] = byte_for(out, rounding,
                        affine.factor.empty()
                            ? levels[i]
                            : std::fma(levels[i], affine.factor[i / 256], affine.shift[i / 256]));
  }
  out.start_from_pixels(fmt::format("th_look_up({}, {}, {}, pixels, {});", channels,
                                    out.count() / channels,
                                    out.unit.constants("levels", CType::byte, table), y));
}

// Writes a fake_quantize itself, or a batch norm before one, which then needs no buffer of floats.
void write_rounding(LayerWriter& out, const Rounding& rounding) {
  const bool has_norm = out.node().op == "batch_norm";
  const Affine affine = has_norm ? batch_norm_affine(out.network, out.node()) : Affine();
  const int64_t channels = has_norm ? out.in_shape()[0] : 1;
  const std::string factors = out.unit.constants("factors", CType::float32, affine.factor);
  const std::string shifts = out.unit.constants("shifts", CType::float32, affine.shift);
  const std::string x = out.floats();
  const std::string y = out.rounded_output(rounding);
  out.line("th_quantize({}, {}, {}, {}, {}, {}, {}, {});", channels, out.count() / channels,
           factors, shifts, rounding_constant(out, *rounding.quantizer), grid_record(out, rounding),
           x, y);
  const double fused = out.build.core.has_fpu() ? 2 : 1.15;
  const Operations each{.plain = 11, .adds = 1, .multiply_adds = has_norm ? fused : 0};
  out.spend((has_vectors(out) ? Operations{.plain = 4.3} : each) * out.count() +
            Operations{.plain = 15} * channels);
  write_pixel_table(out, rounding, affine, y);
}

// A sum or a difference of two levels, each times a factor, is a multiple of `unit`.
struct LevelSum {
  std::array<int64_t, 2> factors{};
  double unit = 0;
};

LevelSum sum_of_inputs(const LayerWriter& out) {
  std::array steps{out.step_of(*out.grid_of(0)), out.step_of(*out.grid_of(1))};
  // An input whose step is far finer than the other's adds nothing.
  const bool has_both = std::ranges::min(steps) >= std::ranges::max(steps) * 0x1p-20;
  const double unit = has_both ? std::ranges::min(steps) : std::ranges::max(steps);
  if (out.node().op == "subtract" || out.node().op == "minus") steps[1] = -steps[1];
  return {{static_cast<int64_t>(steps[0] / unit), static_cast<int64_t>(steps[1] / unit)}, unit};
}

void write_join(LayerWriter& out, const Rounding& rounding) {
  const std::string y = out.rounded_output(rounding);
  const int64_t rows = out.joined_rows();
  int64_t offset = 0;
  for (size_t i = 0; i < out.node().inputs.size(); ++i) {
    const int64_t width = sdk::element_count(out.in_shape(i)) / rows;
    // Beyond these limits, a byte saturates or rounds to 0 all the same.
    const int shift = std::clamp(
        shift_between(out.step_of(*out.grid_of(i)), out.step_of(*rounding.quantizer)), -9, 10);
    const int64_t factor = int64_t{1} << std::max(1 - shift, 0);
    const int64_t added = rounding_offset(zero_of(*rounding.quantizer), std::max(shift, 1)) -
                          (factor * zero_of(*out.grid_of(i)));
    out.line("th_copy_levels({}, {}, {}, {}, {}, {}, {}, {} + {});", rows, width,
             out.count() / rows, factor, added, std::max(shift, 1), out.as_stored(i), y, offset);
    offset += width;
  }
  out.spend(Operations{.plain = 10} * out.count());
  write_limit(out, rounding, y, out.count());
}

// `formula` has {0} and {1} for the inputs' levels, and gives a multiple of `unit`.
void write_wide_pairs(LayerWriter& out, const Rounding& rounding, const std::string& formula,
                      double unit) {
  const std::string grid = grid_record(out, rounding);
  const std::string y = out.rounded_output(rounding);
  Loops loops(out, out.out_shape());
  const auto level = [&](size_t input) {
    return fmt::format("((int32_t){} - {})", loops.broadcast(input), zero_of(*out.grid_of(input)));
  };
  const std::string first = level(0);
  const std::string value = fmt::format(fmt::runtime(formula), first, level(1));
  loops.write({fmt::format("{} = th_stored({}, th_shifted({}, {}));", loops.written(y, true), grid,
                           value, shift_between(unit, out.step_of(*rounding.quantizer)))});
  out.spend(kWideRounding * out.count());
}

void write_addition(LayerWriter& out, const Rounding& rounding) {
  const auto [factors, unit] = sum_of_inputs(out);
  // Below -9, every sum but 0 saturates all the same.
  const int shift = std::max(shift_between(unit, out.step_of(*rounding.quantizer)), -9);
  const int64_t raised = int64_t{1} << std::max(1 - shift, 0);
  const bool fits = shift <= 21 && raised * std::max(factors[0], std::abs(factors[1])) <= 1 << 20;
  if (!fits || out.in_shape(0) != out.in_shape(1))
    return write_wide_pairs(out, rounding,
                            fmt::format("{{0}} * {} + {{1}} * {}", factors[0], factors[1]), unit);
  int64_t offset = rounding_offset(zero_of(*rounding.quantizer), std::max(shift, 1));
  for (const size_t input : {0, 1})
    offset -= raised * factors.at(input) * zero_of(*out.grid_of(input));
  const std::string y = out.rounded_output(rounding, out.node().inputs);
  out.line("th_add_levels({}, {}, {}, {}, {}, {}, {}, {});", out.count(), out.as_stored(0),
           raised * factors[0], out.as_stored(1), raised * factors[1], offset, std::max(shift, 1),
           y);
  out.spend(Operations{.plain = has_vectors(out) ? 4.0 : 12.0} * out.count());
  write_limit(out, rounding, y, out.count());
}

// The address of a th_ratio for sums of `terms` levels, which are divided by `divisor`.
std::string ratio_record(LayerWriter& out, const Rounding& rounding, int64_t terms,
                         int64_t divisor) {
  if (terms > kMostAveragedLevels) {
    reject("layer {} ({}) adds up {} values, and the C at most {}; pool in two steps",
           out.node().name, out.node().op, terms, kMostAveragedLevels);
  }
  const int shift = shift_between(out.step_of(*out.grid_of()), out.step_of(*rounding.quantizer));
  const bool is_exact = std::has_single_bit(static_cast<uint64_t>(divisor));
  const int whole_shift = shift + std::countr_zero(static_cast<uint64_t>(divisor));
  const bool shifts = is_exact && whole_shift > 0 && whole_shift <= 30;
  const Operations in_floats{.plain = 16, .adds = 1, .products = 1, .conversions = 1};
  out.spend((shifts ? Operations{.plain = 30} : in_floats) * out.count());
  return out.unit.record("th_ratio", {std::to_string(shifts ? whole_shift : 0),
                                      c_float(std::ldexp(1 / static_cast<float>(divisor), -shift)),
                                      "{" + grid_fields(out, rounding) + "}"});
}

// Of th_total.
Operations total_work(const LayerWriter& out, int64_t count) {
  const bool has_words = out.build.kernels() != Kernels::portable;
  return Operations{.plain = 2, .loops = 1} * (has_words ? (count / 4) + (count % 4) : count) +
         Operations{.plain = 6};
}

void write_average(LayerWriter& out, const Rounding& rounding) {
  const sdk::Node& node = out.node();
  const int64_t zero = zero_of(*out.grid_of());
  const std::string y = out.rounded_output(rounding);
  if (node.op.starts_with("avg_pool")) {
    const SlidingWindows windows = out.windows();
    out.line("th_average_levels({}, {}, {}, {}, {});", windows.record(out.unit), zero,
             ratio_record(out, rounding, windows.taps(), windows.taps()), out.as_stored(), y);
    const Operations row = total_work(out, windows.across.kernel) + Operations{.plain = 2};
    return out.spend(Operations{.plain = 18} * windows.places() +
                     row * (out.count() * windows.down.kernel));
  }
  const int64_t terms = sdk::element_count(out.in_shape()) / out.count();
  const std::string ratio = ratio_record(out, rounding, terms, node.op == "sum" ? 1 : terms);
  if (node.op == "global_avg_pool") {
    out.line("th_average_rows({}, {}, {}, {}, {}, {});", out.count(), terms, zero, ratio,
             out.as_stored(), y);
    return out.spend(total_work(out, terms) * out.count());
  }
  write_reduction(out, out.as_stored(), y, "int32_t total = 0;",
                  fmt::format("total += (int32_t){{0}} - {};", zero),
                  fmt::format("th_divided({}, total)", ratio));
  out.spend(Operations{.plain = 2} * (out.count() * terms));
}

void write_mix(LayerWriter& out, const Rounding& rounding) {
  const sdk::Node& node = out.node();
  if (node.op == "concat") {
    write_join(out, rounding);
  } else if (node.op == "multiply") {
    write_wide_pairs(out, rounding, "{0} * {1}",
                     out.step_of(*out.grid_of(0)) * out.step_of(*out.grid_of(1)));
  } else if (node.inputs.size() == 2) {
    write_addition(out, rounding);
  } else {
    write_average(out, rounding);
  }
}

// Rows that are rounded as soon as they are looked up come from a table that is rounded already.
void write_lookup(LayerWriter& out, const Rounding& rounding) {
  std::vector<double> bytes;
  for (const float number : held_values(out.network.weights, *out.source_of(0)))
    bytes.push_back(byte_for(out, rounding, number));
  const std::string table = out.unit.constants("weights", CType::byte, bytes);
  write_gather(out, true, table, out.rounded_output(rounding));
}

}  // namespace

std::string grid_fields(const LayerWriter& out, const Rounding& rounding) {
  const auto [low, high] = levels_after(out, rounding);
  return fmt::format("{}, {}, {}", zero_of(*rounding.quantizer), low, high);
}

std::string rounding_constant(const LayerWriter& out, const sdk::Node& quantizer) {
  return c_float(0x1.8p23 * out.step_of(quantizer));
}

int64_t rounding_offset(int64_t zero, int64_t shift) {
  return (zero << shift) + (int64_t{1} << (shift - 1)) - 1;
}

void write_limit(LayerWriter& out, const Rounding& rounding, const std::string& y, int64_t count) {
  const auto [low, high] = levels_after(out, rounding);
  if (high - low == 255) return;
  const int64_t zero = zero_of(*rounding.quantizer);
  out.line("th_limit({}, {}, {}, {});", count, zero + low, zero + high, y);
  out.spend(Operations{.plain = 9} * count);
}

std::string grid_record(LayerWriter& out, const Rounding& rounding) {
  return out.unit.record("th_grid", {grid_fields(out, rounding)});
}

bool write_quantized_layer(LayerWriter& out) {
  const sdk::Node& node = out.node();
  const Rounding rounding = out.rounding_after(node);
  if (node.attributes.contains("weight_bits")) {
    write_quantized_product(out, rounding);
  } else if (node.op == "fake_quantize") {
    write_rounding(out, {nullptr, &node});
  } else if (node.op == "batch_norm" && rounding.quantizer != nullptr) {
    write_rounding(out, rounding);
  } else if (out.mixes_in_integers(node)) {
    write_mix(out, rounding);
  } else if (node.op == "gather" && out.source_of(0) != nullptr && rounding.quantizer != nullptr) {
    write_lookup(out, rounding);
  } else {
    return false;
  }
  return true;
}

}  // namespace trainhost
