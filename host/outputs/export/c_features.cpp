// features.c: from raw rows to the model's input.
#include "outputs/export/c_features.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "data/corpus.hpp"
#include "data/features/audio.hpp"
#include "data/features/frame_chain.hpp"
#include "data/framing.hpp"

namespace trainhost {
namespace {

// (value - offset) / scale, by channel. `value` has i for its place.
std::string by_channel(const Exported& model, const std::vector<double>& offsets,
                       const std::vector<double>& scales, const char* value, CUnit& unit) {
  const auto pick = [&](const char* name, const std::vector<double>& numbers) {
    return numbers.size() == 1 ? c_real(numbers[0])
                               : unit.constants(name, CType::real, numbers) + "[channel]";
  };
  unit.spend(Operations{.plain = 2, .loops = 1, .adds = 1, .quotients = 1} * model.input_size() +
             Operations{.plain = 5} * model.fitted.channels);
  const std::string offset = pick("offsets", offsets);
  return fmt::format(R"(  for (int32_t channel = 0; channel < MODEL_CHANNELS; ++channel) {{
    const th_real offset = {0}, scale = {1};
    for (int32_t i = channel * {2}; i < (channel + 1) * {2}; ++i)
      input[i] = (float)(({3} - offset) / scale);
  }}
)",
                     offset, pick("scales", scales), model.input_size() / model.fitted.channels,
                     value);
}

std::string normalization(const Exported& model, CUnit& unit) {
  const Fitted& fitted = model.fitted;
  if (!fitted.input_scaling.scale.empty())
    return by_channel(model, fitted.input_scaling.offset, fitted.input_scaling.scale, "input[i]",
                      unit);
  if (fitted.normalize != "per_sample") return "  (void)input;\n";
  const int64_t parts = model.input_size() == fitted.channels ? 1 : fitted.channels;
  unit.spend(
      Operations{
          .plain = 4, .loops = 3, .adds = 6, .products = 1, .multiply_adds = 1, .quotients = 1} *
      model.input_size());
  return c_loop(parts,
                fmt::format("th_standardize(input + i * {0}, {0})", model.input_size() / parts));
}

// The lengths of the features' transforms in floats.
std::vector<int64_t> transform_sizes(const Exported& model) {
  const InferenceSettings& config = model.config;
  if (has_cepstra(model)) return {std::ssize(AudioFeatures(config).window())};
  std::vector<int64_t> sizes;
  if (model.fitted.input_kind != "series") return sizes;
  const FrameChain chain(config, model.fitted.frame_size);
  for (const FrameChain::Step& step : chain.steps()) {
    if (step.name == "FFT_FE") sizes.push_back(step.inputs);
    if (step.name == "PIR_FE" || step.name == "ENT_FE" || step.name == "DOM_FE")
      sizes.push_back(config.fft_size);
  }
  return sizes;
}

CVariant features_variant(const Exported& model, const Core& core) {
  if (!core.has_fpu()) return CVariant::fixed_point;
  if (core.kernels == Kernels::portable) return CVariant::none;
  const auto fills_lanes = [](int64_t size) { return size % 8 == 0 && size <= UINT16_MAX; };
  return core.kernels == Kernels::helium && std::ranges::all_of(transform_sizes(model), fills_lanes)
             ? CVariant::helium
             : CVariant::dsp;
}

// The body of model_features, for a sample that is not cut into frames.
std::string whole_sample(const Exported& model, CUnit& unit) {
  const InferenceSettings& config = model.config;
  if (model.fitted.input_kind == "image") {
    unit.spend(Operations{.quotients = 1} * model.input_size());
    return by_channel(model, config.image_mean, config.image_scale, "raw[i] / (th_real)255", unit);
  }
  std::string value = c_scaled(config, "raw[i]");
  unit.spend(Operations{.plain = 4, .quotients = config.scale == 1 ? 0.0 : 1.0} *
             model.input_size());
  if (!model.fitted.encoding.empty()) {
    std::vector<double> fills;
    for (const ColumnCode& code : model.fitted.encoding) fills.push_back(code.fill);
    value = fmt::format("isnan(raw[i]) ? {}[i] : {}",
                        unit.constants("fills", CType::float32, fills), value);
    unit.spend(Operations{.comparisons = 1} * model.input_size());
  }
  return c_loop(model.input_size(), "input[i] = " + value);
}

}  // namespace

std::string real_definitions() {
  return R"(/* Training computes features in doubles. So does this file with MODEL_DOUBLE. */
#ifdef MODEL_DOUBLE
typedef double th_real;
#define TH_MATH(name) name
#else
typedef float th_real;
#define TH_MATH(name) name##f
#endif

)";
}

std::string c_loop(int64_t count, const std::string& statement) {
  return fmt::format("  for (int32_t i = 0; i < {}; ++i) {};\n", count, statement);
}

std::string c_scaled(const FeatureSettings& config, const std::string& value) {
  return config.scale == 1 ? value : fmt::format("(float)({} / {})", value, c_real(config.scale));
}

RawShape::RawShape(const Exported& model) : frame_size(model.input_size() / model.fitted.channels) {
  if (!model.fitted.encoding.empty()) frame_size = 1;
  if (model.fitted.input_kind == "audio") frame_size = AudioFeatures(model.config).clip_length();
  if (model.fitted.input_kind != "series") return;
  hop = frame_size = model.fitted.frame_size;
  if (!is_framed(model.config)) return;
  InferenceSettings config = model.config;
  config.offset = 0;  // of which training has warned
  const Framing framing = framing_of(config);
  frames = framing.joined;
  hop = framing.hop;
  skip = framing.skip;
}

CUnit c_features(const Exported& model, const Core& core) {
  CUnit unit(real_definitions(), features_variant(model, core));
  const std::string& kind = model.fitted.input_kind;
  unit.begin("normalization", "");
  if (needs_column_code(model)) {
    add_column_code(model, unit);
    unit.spend(Operations{.plain = 4} * model.input_size() +
               Operations{.plain = 6, .adds = 1, .quotients = 1, .comparisons = 1} *
                   model.fitted.channels);
    return unit;
  }
  unit.add_code(fmt::format("{}void model_normalize(float input[MODEL_INPUT_SIZE]) {{\n{}}}\n",
                            kind == "series" ? "" : "static ", normalization(model, unit)));
  unit.begin(kFramesPart, "");
  std::string body;
  if (kind == "series") {
    body = add_series_frames(model, core, unit);
  } else if (kind == "audio") {
    body = add_sound(model, core, unit);
  } else {
    body = whole_sample(model, unit);
  }
  unit.add_code(
      fmt::format("void model_features(const float raw[MODEL_RAW_SIZE], float "
                  "input[MODEL_INPUT_SIZE]) {{\n{}{}}}\n",
                  body, has_cepstra(model) ? "" : "  model_normalize(input);\n"));
  add_resampling(model, unit);
  return unit;
}

}  // namespace trainhost
