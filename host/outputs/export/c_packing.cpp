// A quantized layer's weights, biases and scales as whole numbers.
#include <algorithm>
#include <cmath>

#include "outputs/export/c_products.hpp"

namespace trainhost {
namespace {

// th_unpack's words reach this far past the last row.
constexpr int64_t kUnpackingMargin = 3;

}  // namespace

int64_t centre_of(Kernels kernels) {
  return kernels == Kernels::helium ? 128 : 0;
}

PackedProduct::PackedProduct(LayerWriter& out, const Rounding& rounding, int64_t multiple,
                             int64_t centre)
    : out_(out), rounding_(rounding), bits_(out.node().integer("weight_bits")), centre_(centre) {
  const sdk::Node& node = out.node();
  const std::vector<float>& weights = out.network.variable(node, 0);
  const std::vector<float>& steps = out.network.variable(node, node.variables.size() - 1);
  const std::vector<float> biases = out.network.bias_of(node);
  inputs_ = std::ssize(weights) / std::ssize(steps);
  if (is_narrow()) multiple = std::max<int64_t>(multiple, 4);
  pitch_ = (inputs_ + multiple - 1) / multiple * multiple;
  // A narrow weight is unpacked into the high bits of its byte.
  const int64_t raised = int64_t{1} << (8 - bits_);
  const double out_step = rounding.quantizer == nullptr ? 1 : out.step_of(*rounding.quantizer);
  for (size_t i = 0; i < steps.size(); ++i) {
    const double unit = steps[i] * out.step_of(*out.grid_of());
    Row& row = rows_.emplace_back();
    for (const float weight : std::span(weights).subspan(i * inputs_, inputs_))
      row.levels.push_back(static_cast<int16_t>(raised * std::llround(weight / steps[i])));
    row.bias = raised * std::llround(biases[i] / unit);
    row.factor = unit / out_step / static_cast<double>(raised);
  }
  if (is_narrow() || rounding.quantizer == nullptr) return;
  std::vector<Row> folded = rows_;
  is_shifted_ = std::ranges::all_of(folded, [&](Row& row) { return fold_rounding(row); });
  if (is_shifted_) rows_ = std::move(folded);
}

// Adds to the bias what th_narrow needs. False if 32 bits or a shift to the right cannot do it.
bool PackedProduct::fold_rounding(Row& row) const {
  const int64_t input_zero = zero_of(*out_.grid_of());
  const int64_t zero = zero_of(*rounding_.quantizer);
  int64_t least = row.bias;
  int64_t most = row.bias;
  for (const int64_t level : row.levels) {
    least += std::min(-input_zero * level, (255 - input_zero) * level);
    most += std::max(-input_zero * level, (255 - input_zero) * level);
  }
  const auto byte_of = [&](int64_t sum) {
    const double level = std::nearbyint(static_cast<double>(sum) * row.factor);
    return static_cast<int64_t>(std::clamp(level + static_cast<double>(zero), 0.0, 255.0));
  };
  // A channel that training has switched off may have any step at all.
  if (byte_of(least) == byte_of(most)) {
    row = {std::vector<int16_t>(inputs_), 2 * byte_of(least), 0.5, 1};
    return true;
  }
  row.shift = -std::ilogb(row.factor);
  if (row.shift < 1 || row.shift > 30) return false;
  const int64_t added = rounding_offset(zero, row.shift);
  row.bias += added;
  return most + added < INT32_MAX;
}

std::vector<int16_t> PackedProduct::packed_weights() const {
  const int64_t bytes = pitch_ * bits_ / 8;
  const bool reads_past = is_narrow() && out_.build.kernels() != Kernels::portable;
  std::vector<int16_t> packed((std::ssize(rows_) * bytes) + (reads_past ? kUnpackingMargin : 0));
  for (int64_t row = 0; row < std::ssize(rows_); ++row) {
    for (int64_t i = 0; i < inputs_; ++i) {
      int16_t& byte = packed[(row * bytes) + (i % bytes)];
      byte = static_cast<int16_t>(byte | ((rows_[row].levels[i] & 255) >> (i / bytes * bits_)));
    }
  }
  for (int16_t& byte : packed) byte = static_cast<int16_t>((byte ^ 128) - 128);
  return packed;
}

std::string PackedProduct::record(int64_t outputs, int64_t spare) const {
  const bool is_float = rounding_.quantizer == nullptr;
  std::vector<int64_t> biases;
  std::vector<double> multipliers;
  std::vector<int64_t> shifts;
  std::vector<double> scales;
  for (const Row& row : rows_) {
    int64_t& bias = biases.emplace_back(row.bias);
    for (const int64_t level : row.levels) bias += (centre_ - zero_of(*out_.grid_of())) * level;
    if (is_float) {
      scales.push_back(row.factor);
    } else if (is_shifted_) {
      shifts.push_back(row.shift);
    } else {
      // Beyond these shifts, every sum but 0 saturates, or rounds to 0.
      const int shift = 30 - std::ilogb(row.factor);
      multipliers.push_back(std::ldexp(row.factor, shift));
      shifts.push_back(std::clamp(shift, 0, 62));
    }
  }
  const char* put = is_shifted_ ? "th_put_shifted" : "th_put_multiplied";
  CUnit& unit = out_.unit;
  return unit.record("th_product",
                     {unit.constants("weights", CType::weight, packed_weights()),
                      unit.constants("bias", CType::int32, biases),
                      unit.constants("multipliers", CType::int32, multipliers),
                      unit.constants("shifts", CType::int8, shifts),
                      unit.constants("scales", CType::float32, scales),
                      is_float ? "th_put_float" : put, is_narrow() ? "th_unpack" : "0",
                      fmt::format("{}, {}, {}, {}, {}", outputs, depth(), pitch_, bits_, spare),
                      "{" + (is_float ? "0, 0, 0" : grid_fields(out_, rounding_)) + "}"});
}

void PackedProduct::write_limit(const std::string& y, int64_t count) const {
  if (is_shifted_) trainhost::write_limit(out_, rounding_, y, count);
}

Operations PackedProduct::unpacking() const {
  if (!is_narrow()) return {};
  const int64_t parts = 8 / bits_;
  if (out_.build.kernels() == Kernels::portable)
    return Operations{.plain = 7} * pitch_ + Operations{.plain = 7} * (parts + 4);
  return Operations{.plain = 6} * (parts * (((pitch_ / parts) + 3) / 4)) +
         Operations{.plain = 7} * (parts + 4);
}

Operations PackedProduct::putting() const {
  if (rounding_.quantizer == nullptr) return {.plain = 12, .products = 1, .conversions = 1};
  return is_shifted_ ? Operations{.plain = 16} : Operations{.plain = 42, .long_products = 1};
}

}  // namespace trainhost
