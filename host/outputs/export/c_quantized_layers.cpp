// The calls of the layers that compute in integers, and their weights and scales as integers.
#include <trainhost/sdk/primitives.hpp>
#include <trainhost/sdk/quantization.hpp>

#include <algorithm>
#include <cmath>

#include "model/fixed_values.hpp"
#include "outputs/export/c_loops.hpp"

namespace trainhost {
namespace {

// A ReLU before the rounding only raises the lowest level, and a ReLU6 also lowers the highest.
sdk::Levels levels_after(const LayerWriter& out, const Rounding& rounding) {
  auto [low, high] = sdk::activation_levels(*rounding.quantizer);
  if (rounding.clamp != nullptr) low = 0;
  if (rounding.clamp != nullptr && rounding.clamp->op == "relu6")
    high = static_cast<int64_t>(
        std::min(static_cast<double>(high), std::nearbyint(6 / out.step_of(*rounding.quantizer))));
  return {low, high};
}

std::string grid_fields(const LayerWriter& out, const Rounding& rounding) {
  const auto [low, high] = levels_after(out, rounding);
  return fmt::format("{}, {}, {}", zero_of(*rounding.quantizer), low, high);
}

// The shift between two steps that are powers of two. Beyond these limits, every level but 0
// saturates, or rounds to 0.
int shift_between(double from, double to) {
  return std::clamp(std::ilogb(to) - std::ilogb(from), -30, 30);
}

std::vector<int> packed_weights(std::span<const float> weights, std::span<const float> steps,
                                size_t bits) {
  std::vector<int> bytes(((weights.size() * bits) + 7) / 8);
  for (size_t i = 0; i < weights.size(); ++i) {
    const auto level =
        static_cast<int>(std::lround(weights[i] / steps[i / (weights.size() / steps.size())]));
    bytes[i * bits / 8] += (level + (1 << (bits - 1))) << (i * bits % 8);
  }
  return bytes;
}

std::string product_record(LayerWriter& out, const Rounding& rounding) {
  const sdk::Node& node = out.node();
  const int64_t bits = node.integer("weight_bits");
  const std::vector<float>& steps = out.network.variable(node, node.variables.size() - 1);
  std::vector<double> bias;
  std::vector<double> scales;
  std::vector<double> multipliers;
  std::vector<int> shifts;
  for (size_t i = 0; i < steps.size(); ++i) {
    const double unit = steps[i] * out.step_of(*out.grid_of());
    if (node.integer("bias") != 0)
      bias.push_back(std::round(out.network.variable(node, 1)[i] / unit));
    if (rounding.quantizer == nullptr) {
      scales.push_back(unit);
      continue;
    }
    const double factor = unit / out.step_of(*rounding.quantizer);
    // The step of a narrow weight is any float, and so has 24 bits.
    const int shift = (bits == 8 ? 0 : 23) - std::ilogb(factor);
    if (bits != 8) multipliers.push_back(std::ldexp(factor, shift));
    shifts.push_back(std::clamp(shift, -30, 62));
    if (bits != 8 && shift < 0) shifts.back() = 0;  // it saturates anyway, and must not overflow
  }
  CUnit& unit = out.unit;
  return unit.record(
      "th_product",
      {unit.constants("weights", CType::byte,
                      packed_weights(out.network.variable(node, 0), steps, bits)),
       unit.constants("bias", CType::int32, bias),
       unit.constants("multipliers", CType::int32, multipliers),
       unit.constants("shifts", CType::int8, shifts),
       unit.constants("scales", CType::float32, scales), std::to_string(bits),
       std::to_string(zero_of(*out.grid_of())),
       "{" + (rounding.quantizer == nullptr ? "0, 0, 0" : grid_fields(out, rounding)) + "}"});
}

void write_product(LayerWriter& out, const Rounding& rounding) {
  const std::string layer = product_record(out, rounding);
  const std::string x = out.as_stored();
  const std::string y =
      rounding.quantizer == nullptr ? out.output(false) : out.rounded_output(rounding);
  if (out.node().op == "linear") {
    out.line("th_linear_levels({}, {}, {}, {}, {}, {});", out.count() / out.out_shape().back(),
             out.in_shape().back(), out.out_shape().back(), layer, x, y);
  } else {
    out.line("th_convolve_levels({}, {}, {}, {});", out.window(), layer, x, y);
  }
}

// Writes a fake_quantize itself, or a batch norm before one, which then needs no buffer of floats.
void write_rounding(LayerWriter& out, const Rounding& rounding) {
  const Affine affine =
      out.node().op == "batch_norm" ? batch_norm_affine(out.network, out.node()) : Affine();
  const int64_t channels = out.in_shape()[0];
  const std::string factors = out.unit.constants("factors", CType::float32, affine.factor);
  const std::string shifts = out.unit.constants("shifts", CType::float32, affine.shift);
  const std::string x = out.floats();
  out.line("th_quantize({}, {}, {}, {}, {}, {}, {}, {});", channels, out.count() / channels,
           factors, shifts, c_float(1 / out.step_of(*rounding.quantizer)),
           grid_record(out, rounding), x, out.rounded_output(rounding));
}

void write_mix(LayerWriter& out, const Rounding& rounding) {
  const sdk::Node& node = out.node();
  const std::string grid = grid_record(out, rounding);
  const std::string y = out.rounded_output(rounding);
  const auto step = [&](size_t input) { return out.step_of(*out.grid_of(input)); };
  const auto zero = [&](size_t input) { return zero_of(*out.grid_of(input)); };
  const double out_step = out.step_of(*rounding.quantizer);
  if (node.op == "concat") {
    const int64_t rows = out.joined_rows();
    int64_t offset = 0;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const int64_t width = sdk::element_count(out.in_shape(i)) / rows;
      out.line("th_copy_levels({}, {}, {}, {}, {}, {}, {}, {} + {});", rows, width,
               out.count() / rows, zero(i), shift_between(step(i), out_step), grid,
               out.as_stored(i), y, offset);
      offset += width;
    }
  } else if (node.op == "multiply") {
    Loops loops(out, out.out_shape());
    const std::string a = loops.broadcast(0);
    const std::string b = loops.broadcast(1);
    loops.write(
        {fmt::format("{} = th_stored({}, th_shifted(((int32_t){} - {}) * ((int32_t){} - {}), {}));",
                     loops.written(y, true), grid, a, zero(0), b, zero(1),
                     shift_between(step(0) * step(1), out_step))});
  } else if (node.inputs.size() == 2) {
    // An input whose step is far finer than the other's adds nothing.
    const double unit = std::max(std::min(step(0), step(1)), std::max(step(0), step(1)) * 0x1p-20);
    const auto factor = [&](size_t input) { return static_cast<int64_t>(step(input) / unit); };
    const int64_t second = node.op == "add" || node.op == "plus" ? factor(1) : -factor(1);
    const int shift = shift_between(unit, out_step);
    if (out.in_shape(0) == out.in_shape(1)) {
      out.line("th_add_levels({}, {}, {}, {}, {}, {}, {}, {}, {}, {});", out.count(),
               out.as_stored(0), zero(0), factor(0), out.as_stored(1), zero(1), second, shift, grid,
               y);
      return;
    }
    Loops loops(out, out.out_shape());
    const std::string a = loops.broadcast(0);
    const std::string b = loops.broadcast(1);
    loops.write({fmt::format("th_add_levels(1, &{}, {}, {}, &{}, {}, {}, {}, {}, &{});", a, zero(0),
                             factor(0), b, zero(1), second, shift, grid, loops.written(y, true))});
  } else if (node.op == "sum" || node.op == "mean") {
    const int64_t terms = node.op == "sum" ? 1 : sdk::element_count(out.in_shape()) / out.count();
    const int shift = shift_between(step(0), out_step);
    write_reduction(out, out.as_stored(), y, "int64_t total = 0;",
                    fmt::format("total += (int32_t){{0}} - {};", zero(0)),
                    fmt::format("th_stored({}, th_divided(total * {}, {}))", grid,
                                int64_t{1} << std::max(-shift, 0), terms << std::max(shift, 0)));
  } else {
    const int64_t taps =
        sdk::element_count(node.op.starts_with("global") ? std::span(out.in_shape()).subspan(1)
                                                         : node.integers("kernel_size"));
    const int shift = shift_between(step(0), out_step);
    out.line("th_average_levels({}, {}, {}, {}, {}, {}, {});", out.window(), zero(0),
             int64_t{1} << std::max(-shift, 0), taps << std::max(shift, 0), grid, out.as_stored(),
             y);
  }
}

// Rows that are rounded as soon as they are looked up come from a table that is rounded already.
void write_lookup(LayerWriter& out, const Rounding& rounding) {
  const auto [low, high] = levels_after(out, rounding);
  std::vector<double> bytes;
  for (const float number : held_values(out.network.weights, *out.source_of(0))) {
    const double level = std::nearbyint(number / out.step_of(*rounding.quantizer));
    bytes.push_back(static_cast<double>(zero_of(*rounding.quantizer)) +
                    std::clamp(level, static_cast<double>(low), static_cast<double>(high)));
  }
  const std::string table = out.unit.constants("weights", CType::byte, bytes);
  write_gather(out, true, table, out.rounded_output(rounding));
}

}  // namespace

std::string grid_record(LayerWriter& out, const Rounding& rounding) {
  return out.unit.record("th_grid", {grid_fields(out, rounding)});
}

bool write_quantized_layer(LayerWriter& out) {
  const sdk::Node& node = out.node();
  const Rounding rounding = out.rounding_after(node);
  if (node.attributes.contains("weight_bits")) {
    write_product(out, rounding);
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
