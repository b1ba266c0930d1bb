// model_resample: Downsample and unequal_lengths, in C.
#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "data/corpus.hpp"
#include "data/resampling.hpp"
#include "outputs/export/c_features.hpp"

namespace trainhost {
namespace {

constexpr const char* kResampleSignature =
    "int32_t model_resample(const float* rows, int32_t count, int32_t first,\n"
    "                       float raw[MODEL_RAW_SIZE])";

double rate_ratio(const Exported& model) {
  return model.fitted.input_kind == "series" ? model.config.downsample_ratio() : 1;
}

double sinc_cutoff(double ratio) {
  return kSincCutoff / std::max(ratio, 1.0);
}

bool is_whole_ratio(double ratio) {
  return ratio == std::floor(ratio);
}

// At a whole ratio, every new row has the same weights.
bool has_table(const RateChange& change) {
  constexpr int64_t kLongestTable = 2048;
  return is_whole_ratio(change.ratio) && change.reach < kLongestTable;
}

// pad, trim or resample; empty where no series changes its length.
std::string length_rule(const Exported& model) {
  const InferenceSettings& config = model.config;
  const bool applies = model.fitted.input_kind == "series" && !is_framed(config) &&
                       config.unequal_lengths != "error";
  return applies ? config.unequal_lengths : "";
}

// The row `at` of the channel `x`, at the new rate.
std::string row_expression(const Exported& model, const std::string& at, CUnit& unit) {
  const RateChange change = rate_change(model);
  if (change.reach == 0) return fmt::format("x[({}) * {}]", at, std::llround(change.ratio));
  return change.row(
      unit, "x", "count",
      fmt::format("({}) * {}", at,
                  is_whole_ratio(change.ratio) ? fmt::format("{:.0f}", change.ratio)
                                               : fmt::format("{:#.17g}", change.ratio)));
}

}  // namespace

RateChange rate_change(const Exported& model) {
  const double ratio = rate_ratio(model);
  if (ratio == 1 || model.config.resampling == "plain") return {ratio};
  // Between two rows, a centre may reach one further.
  const auto reach = static_cast<int64_t>(kSincCrossings / sinc_cutoff(ratio));
  return {ratio, is_whole_ratio(ratio) ? reach : reach + 1};
}

std::string RateChange::row(CUnit& unit, const std::string& x, const std::string& count,
                            const std::string& centre) const {
  const double cutoff = sinc_cutoff(ratio);
  if (!has_table(*this))
    return fmt::format("th_resample({}, {}, {}, {}, {})", x, count, centre, cutoff, kSincCrossings);
  std::vector<double> weights{1};
  for (int64_t distance = 1; distance <= reach; ++distance) {
    const double angle = std::numbers::pi * cutoff * static_cast<double>(distance);
    const double window = std::cos(angle / (2 * kSincCrossings));
    weights.push_back(window * window * std::sin(angle) / angle);
  }
  return fmt::format("th_decimate({}, {}, (int32_t)({}), {}, {})", x, count, centre, reach,
                     unit.constants("sinc", CType::real, weights));
}

Operations RateChange::work() const {
  Operations tap{.plain = 14, .adds = 2, .multiply_adds = 1};
  if (!has_table(*this)) tap += {.adds = 1, .products = 3, .quotients = 2, .exponentials = 2.5};
  return tap * (2 * reach);
}

bool stretches_series(const Exported& model) {
  return length_rule(model) == "resample";
}

std::string resampling_declaration(const Exported& model) {
  const InferenceSettings& config = model.config;
  const std::string rule = length_rule(model);
  if (rate_ratio(model) == 1 && rule.empty()) return "";
  std::string steps;
  if (rate_ratio(model) != 1) {
    steps +=
        config.resampling == "plain"
            ? fmt::format("\n * It keeps the first of every {:g} rows.", rate_ratio(model))
            : fmt::format("\n * It filters and resamples them from {:g} to {:g} rows a second.",
                          config.sampling_rate, config.new_sr);
  }
  if (rule == "resample")
    steps += "\n * It interpolates the whole series to MODEL_ROWS; first is 0.";
  if (rule == "pad" || rule == "trim") steps += "\n * It cuts the series, or pads it with zeros.";
  return fmt::format(
      "\n/* Makes raw, as predict does, from `count` rows as they were recorded: "
      "[channel][count].{}\n"
      " * The sample starts at the new row `first`. Returns how many new rows there are. */\n{};\n",
      steps, kResampleSignature);
}

void add_resampling(const Exported& model, CUnit& unit) {
  if (resampling_declaration(model).empty()) return;
  const int64_t rows = RawShape(model).rows();
  std::string value = fmt::format("      *raw++ = first + i < length ? {} : 0;\n",
                                  row_expression(model, "first + i", unit));
  if (length_rule(model) == "resample") {
    value = fmt::format(
        R"(      const int64_t place = (int64_t)i * (length - 1);
      const int32_t before = (int32_t)(place / {0}), after = before + (before + 1 < length);
      const float low = {1}, high = {2};
      *raw++ = low + (high - low) * (float)(place % {0}) / {0};
)",
        std::max<int64_t>(rows - 1, 1), row_expression(model, "before", unit),
        row_expression(model, "after", unit));
  }
  unit.add_code(
      fmt::format(R"({} {{
  const int32_t length = {};
  (void)first;
  for (int32_t channel = 0; channel < MODEL_CHANNELS; ++channel) {{
    const float* x = rows + channel * count;
    for (int32_t i = 0; i < MODEL_ROWS; ++i) {{
{}    }}
  }}
  return length;
}}
)",
                  kResampleSignature,
                  is_whole_ratio(rate_ratio(model))
                      ? fmt::format("(count - 1) / {:.0f} + 1", rate_ratio(model))
                      : fmt::format("(int32_t)ceil(count / {} - 1e-9)", rate_ratio(model)),
                  value));
}

}  // namespace trainhost
