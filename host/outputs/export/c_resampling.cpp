// model_resample: Downsample and unequal_lengths, in C.
#include <fmt/format.h>

#include <cmath>

#include "data/corpus.hpp"
#include "data/resampling.hpp"
#include "outputs/export/c_sources.hpp"

namespace trainhost {
namespace {

constexpr const char* kResampleSignature =
    "int32_t model_resample(const float* rows, int32_t count, int32_t first,\n"
    "                       float raw[MODEL_RAW_SIZE])";

double rate_ratio(const Exported& model) {
  return model.fitted.input_kind == "series" ? model.config.downsample_ratio() : 1;
}

// pad, trim or resample; empty where no series changes its length.
std::string length_rule(const Exported& model) {
  const InferenceSettings& config = model.config;
  const bool applies = model.fitted.input_kind == "series" && !is_framed(config) &&
                       config.unequal_lengths != "error";
  return applies ? config.unequal_lengths : "";
}

// The row `at` of the channel `x`, at the new rate.
std::string row_expression(const Exported& model, const std::string& at) {
  const double ratio = rate_ratio(model);
  if (ratio == 1 || model.config.resampling == "plain")
    return fmt::format("x[({}) * {}]", at, std::llround(ratio));
  return fmt::format("th_resample(x, count, (double)({}) * {}, {}, {})", at, ratio,
                     kSincCutoff / ratio, kSincCrossings);
}

}  // namespace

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
                                  row_expression(model, "first + i"));
  if (length_rule(model) == "resample") {
    value = fmt::format(
        R"(      const int64_t place = (int64_t)i * (length - 1);
      const int32_t before = (int32_t)(place / {0}), after = before + (before + 1 < length);
      const float low = {1}, high = {2};
      *raw++ = low + (high - low) * (float)(place % {0}) / {0};
)",
        std::max<int64_t>(rows - 1, 1), row_expression(model, "before"),
        row_expression(model, "after"));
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
                  rate_ratio(model) == std::floor(rate_ratio(model))
                      ? fmt::format("(count - 1) / {:.0f} + 1", rate_ratio(model))
                      : fmt::format("(int32_t)ceil(count / {} - 1e-9)", rate_ratio(model)),
                  value));
}

int64_t resampling_buffer(const Exported& model) {
  const double ratio = rate_ratio(model);
  // Firmware can drop rows and pad as it records.
  const bool filters = ratio != 1 && model.config.resampling != "plain";
  if (!filters && length_rule(model) != "resample") return 0;
  const RawShape raw(model);
  const double margin = filters ? 2 * kSincCrossings / kSincCutoff : 0;
  const int64_t recorded = std::llround((static_cast<double>(raw.rows()) + margin) * ratio);
  return model.fitted.channels * (recorded + raw.rows() - raw.frame_size);
}

}  // namespace trainhost
