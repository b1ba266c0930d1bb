// features.c: from raw rows to the model's input.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "data/corpus.hpp"
#include "data/features/audio.hpp"
#include "data/features/frame_chain.hpp"
#include "data/features/q15.hpp"
#include "data/framing.hpp"
#include "outputs/export/c_sources.hpp"

namespace trainhost {
namespace {

using std::numbers::pi;

constexpr const char* kStart =
    R"(/* Training computes features in doubles. So does this file with MODEL_DOUBLE. */
#ifdef MODEL_DOUBLE
typedef double th_real;
#define TH_MATH(name) name
#else
typedef float th_real;
#define TH_MATH(name) name##f
#endif

)";

std::string for_each(int64_t count, const std::string& statement) {
  return fmt::format("  for (int32_t i = 0; i < {}; ++i) {};\n", count, statement);
}

std::string fourier_record(CUnit& unit, int64_t size, const std::string& re,
                           const std::string& im) {
  std::vector<double> turns;
  for (int64_t k = 0; k <= size / 2; ++k) {
    const double angle = 2 * pi * static_cast<double>(k) / static_cast<double>(size);
    turns.insert(turns.end(), {std::cos(angle), std::sin(angle)});
  }
  return unit.record("th_fourier",
                     {std::to_string(size), unit.constants("turns", CType::real, turns), re, im});
}

std::string own_fourier(CUnit& unit, int64_t size) {
  const std::string re = unit.variables("re", CType::real, size);
  return fourier_record(unit, size, re, unit.variables("im", CType::real, size));
}

// The transforms of one frame, which is in `x_` before and after each.
class ChainWriter {
 public:
  ChainWriter(const InferenceSettings& config, int64_t frame_size, CUnit& unit)
      : config_(config), size_(frame_size), chain_(config, frame_size), unit_(unit) {
    int64_t most = frame_size;
    for (const FrameChain::Step& step : chain_.steps()) most = std::max(most, kept_outputs(step));
    x_ = unit.variables("values", CType::real, most);
  }

  const std::string& values() const { return x_; }

  std::string write() {
    std::string code;
    for (const FrameChain::Step& step : chain_.steps()) {
      inputs_ = std::min(step.inputs, count_);
      count_ = kept_outputs(step);
      code += fmt::format("  /* {} */\n", step.name) + write_step(step.name);
    }
    return code;
  }

 private:
  // Q15_MAG reads only the first half of a spectrum.
  int64_t kept_outputs(const FrameChain::Step& step) const {
    const bool is_spectrum = step.name == "FFT_Q15" || step.name == "Q15_SCALE";
    return is_spectrum && config_.has_transform("Q15_MAG") ? std::min(step.outputs, size_ + 2)
                                                           : step.outputs;
  }

  // `formula` has {0} for the value.
  std::string map(const std::string& formula) const {
    std::string code;
    for (const std::string& array : {x_, imaginary_}) {
      if (!array.empty())
        code +=
            for_each(count_, array + "[i] = " + fmt::format(fmt::runtime(formula), array + "[i]"));
    }
    return code;
  }

  std::string q15_record(int64_t size) {
    std::vector fields{std::to_string(size / 2)};
    for (const std::vector<int64_t>& table : q15::fft_tables(size))
      fields.push_back(unit_.constants("table", CType::int16, table));
    fields.push_back(unit_.variables("pairs", CType::int16, size));
    return unit_.record("th_fourier_q15", fields);
  }

  std::string guesses() { return unit_.constants("guesses", CType::int32, q15::root_guesses()); }

  std::string hann_window() {
    if (size_ == 1) return "";
    std::vector<double> half((size_ + 1) / 2);
    for (size_t i = 0; i < half.size(); ++i)
      half[i] =
          (1 - std::cos(2 * pi * static_cast<double>(i) / static_cast<double>(size_ - 1))) / 2;
    return for_each(
        size_, fmt::format("{}[i] *= {}[i < {} ? i : {} - i]", x_,
                           unit_.constants("window", CType::real, half), half.size(), size_ - 1));
  }

  std::string fourier() {
    std::string code;
    std::string source = x_;
    if (!std::has_single_bit(static_cast<uint64_t>(count_))) {
      source = unit_.variables("copy", CType::real, count_);
      code = for_each(count_, fmt::format("{}[i] = {}[i]", source, x_));
    }
    imaginary_ = unit_.variables("im", CType::real, count_);
    return code + fmt::format("  th_transform({}, {}, {}, 0);\n",
                              fourier_record(unit_, count_, x_, imaginary_), source, count_);
  }

  std::string bins(bool is_q15) {
    const int64_t width = size_ / 2 / config_.analysis_bandwidth / count_;
    std::string code = fmt::format("  th_bins({}, {}, {}, {}, {});\n", x_, config_.min_bin, inputs_,
                                   count_, width);
    if (config_.normalize_bin) code += map(fmt::format("{{0}} / {}", width));
    return is_q15 ? code + map("th_saturated(TH_MATH(floor)({0}))") : code;
  }

  // A threshold that is too small for a float still decides the logarithm of 0.
  std::string logarithm() const {
    const double factor = config_.log_mul / std::log(config_.log_base);
    const double threshold = config_.log_threshold;
    return map(fmt::format("{{0}} == 0 ? {} : {} * TH_MATH(log)({{0}} + {})",
                           c_real(factor * std::log(std::max(threshold, 1e-300))), c_real(factor),
                           c_real(threshold < 1e-37 ? 0 : threshold)));
  }

  std::string spacing() const {
    const int64_t bins = config_.fft_size / 2;
    return c_real(config_.sampling_rate / 2 / static_cast<double>(bins));
  }

  std::string windows(std::string_view name) {
    const int64_t hop = config_.stride_rows();
    const std::string padded = unit_.variables("padded", CType::real, inputs_ + 7);
    const std::string window =
        fmt::format("{} + i * {}, {}", padded, hop, inputs_ + 7 - (config_.window_count * hop));
    std::string call = fmt::format("th_kurtoses({}, {}", window, config_.chunk_size);
    if (name == "PIR_FE")
      call = fmt::format("th_pir({}, {}, {}, {}", own_fourier(unit_, config_.fft_size), window,
                         config_.chunk_size, spacing());
    if (name == "PIR_FE_Q15") {
      const std::string tables = q15_record(config_.fft_size);
      const std::string work = unit_.variables("bins", CType::real, config_.fft_size + 2);
      call = fmt::format("th_pir_q15({}, {}, {}, {}, {}", tables, guesses(), work, window,
                         c_real(config_.sampling_rate));
    }
    return for_each(inputs_, fmt::format("{}[4 + i] = {}[i]{}", padded, x_,
                                         name == "PIR_FE_Q15" ? " - 128" : "")) +
           for_each(config_.window_count,
                    fmt::format("{}, {} + i * {})", call, x_, count_ / config_.window_count));
  }

  std::string of_spectrum(std::string_view name) {
    const std::string transform = own_fourier(unit_, config_.fft_size);
    return fmt::format("  th_half_spectrum({}, {}, {}, 0);\n", transform, x_, inputs_) +
           (name == "ENT_FE" ? fmt::format("  th_entropy({}, {});\n", transform, x_)
                             : fmt::format("  th_dominant_frequencies({}, {}, {});\n", transform,
                                           spacing(), x_));
  }

  std::string write_step(std::string_view name) {
    if (name == "WINDOWING") return hann_window();
    if (name == "RAW_FE")
      return config_.dc_remove ? fmt::format("  th_remove_mean({}, {});\n", x_, count_) : "";
    if (name == "TO_Q15") return map("th_saturated(TH_MATH(rint)(32768 * {0}))");
    if (name == "FFT_Q15")
      return fmt::format("  th_real_q15({}, {}, {});\n", q15_record(size_), x_, count_ / 2);
    if (name == "Q15_SCALE")
      return map("th_saturated(TH_MATH(floor)((th_real)th_narrowed({0}) * " +
                 c_real(std::exp2(config_.q15_scale_factor)) + "))");
    if (name == "Q15_MAG")
      return fmt::format("  th_magnitudes_q15({}, {}, {});\n", x_, count_, guesses());
    if (name == "FFT_FE") return fourier();
    if (name == "NORMALIZE") return map(fmt::format("{{0}} / {}", size_));
    if (name == "ROUND_OFF") return map("TH_MATH(rint)({0})");
    if (name == "FFT_POS_HALF") return "";
    if (name == "ABS") {
      const std::string other = std::exchange(imaginary_, "");
      return map(other.empty()
                     ? "TH_MATH(fabs)({0})"
                     : fmt::format("TH_MATH(sqrt)({{0}} * {{0}} + {0}[i] * {0}[i])", other));
    }
    if (name == "ZCR_FE" || name == "SLOPE_FE")
      return fmt::format("  th_{0}({1}, {2}, {1});\n",
                         name == "ZCR_FE" ? "zero_crossings" : "slope_changes", x_, inputs_);
    if (name == "ENT_FE" || name == "DOM_FE") return of_spectrum(name);
    if (name == "DC_REMOVE") return for_each(count_, fmt::format("{0}[i] = {0}[i + 1]", x_));
    if (name.starts_with("BIN")) return bins(name == "BIN_Q15");
    if (name == "LOG_DB") return logarithm();
    if (name == "KURT_FE" || name.starts_with("PIR")) return windows(name);
    throw std::logic_error(fmt::format("{} has no C form", name));
  }

  const InferenceSettings& config_;
  int64_t size_;
  FrameChain chain_;
  CUnit& unit_;
  std::string x_;
  std::string imaginary_;  // from FFT_FE until ABS
  int64_t inputs_ = 0;     // of the current step
  int64_t count_ = size_;
};

std::string scaled(const InferenceSettings& config, const std::string& value) {
  return config.scale == 1 ? value : fmt::format("(float)({} / {})", value, c_real(config.scale));
}

// (value - offset) / scale, by channel.
std::string by_channel(const Exported& model, const std::vector<double>& offsets,
                       const std::vector<double>& scales, const char* value, CUnit& unit) {
  const std::string channel = fmt::format("i / {}", model.input_size() / model.fitted.channels);
  const auto pick = [&](const char* name, const std::vector<double>& numbers) {
    return numbers.size() == 1
               ? c_real(numbers[0])
               : fmt::format("{}[{}]", unit.constants(name, CType::real, numbers), channel);
  };
  const std::string offset = pick("offsets", offsets);
  return for_each(model.input_size(), fmt::format("input[i] = (float)(({} - {}) / {})", value,
                                                  offset, pick("scales", scales)));
}

std::string normalization(const Exported& model, CUnit& unit) {
  const Fitted& fitted = model.fitted;
  if (!fitted.input_scaling.scale.empty())
    return by_channel(model, fitted.input_scaling.offset, fitted.input_scaling.scale, "input[i]",
                      unit);
  if (fitted.normalize != "per_sample") return "  (void)input;\n";
  const int64_t parts = model.input_size() == fitted.channels ? 1 : fitted.channels;
  return for_each(parts,
                  fmt::format("th_standardize(input + i * {0}, {0})", model.input_size() / parts));
}

std::string series(const Exported& model, CUnit& unit) {
  const RawShape raw(model);
  const int64_t features = model.input_size() / model.fitted.channels / raw.frames;
  std::string body;
  std::string value = scaled(model.config, "frame[i]");
  if (has_frame_transforms(model.config)) {
    ChainWriter chain(model.config, raw.frame_size, unit);
    body =
        for_each(raw.frame_size, fmt::format("{}[i] = {}", chain.values(), value)) + chain.write();
    value = fmt::format("(float){}[i]", chain.values());
  }
  unit.add_code(fmt::format(
      "void model_frame(const float frame[MODEL_FRAME_SIZE], int32_t channel, int32_t index,\n"
      "                 float input[MODEL_INPUT_SIZE]) {{\n{}{}}}\n",
      body,
      for_each(features, fmt::format("input[(channel * MODEL_FRAMES + index) * {} + i] = {}",
                                     features, value))));
  return R"(  for (int32_t channel = 0; channel < MODEL_CHANNELS; ++channel) {
    for (int32_t index = 0; index < MODEL_FRAMES; ++index)
      model_frame(raw + channel * MODEL_ROWS + index * MODEL_HOP, channel, index, input);
  }
)";
}

std::string audio(const Exported& model, CUnit& unit) {
  const InferenceSettings& config = model.config;
  std::string code = "  th_real peak = 0;\n";
  if (config.normalize_audio)
    code +=
        "  for (int32_t i = 0; i < MODEL_RAW_SIZE; ++i) peak = fabsf(raw[i]) > peak ? "
        "fabsf(raw[i]) : peak;\n";
  code += "  if (peak == 0) peak = 1;\n";
  if (config.audio_feature == "RAW")
    return code + for_each(model.input_size(), "input[i] = (float)(raw[i] / peak)");
  const AudioFeatures features(config);
  std::vector<size_t> bands;
  std::vector<double> weights;
  for (const AudioFeatures::Band& band : features.bands()) {
    bands.insert(bands.end(), {band.first_bin, band.weights.size()});
    weights.insert(weights.end(), band.weights.begin(), band.weights.end());
  }
  const int64_t frames = features.shape()[0];
  const int64_t length = std::ssize(features.window());
  const std::string mel = unit.record(
      "th_mel",
      {fmt::format("{}, {}, {}, {}", frames, features.hop(), config.n_mels, config.n_mfcc),
       unit.constants("bands", CType::int32, bands),
       unit.constants("window", CType::real, features.window()),
       unit.constants("weights", CType::real, weights),
       unit.constants("cosines", CType::real, features.cosines()),
       unit.variables("frame", CType::real, length),
       unit.variables("levels", CType::real, frames * config.n_mels)});
  return code +
         for_each(model.fitted.channels,
                  fmt::format("th_mfcc({}, {}, 1 / peak, raw + i * MODEL_ROWS, input + i * {})",
                              mel, own_fourier(unit, length), frames * config.n_mfcc));
}

}  // namespace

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
}

CUnit c_features(const Exported& model) {
  CUnit unit(kStart);
  const InferenceSettings& config = model.config;
  const std::string& kind = model.fitted.input_kind;
  if (needs_column_code(model)) {
    add_column_code(model, unit);
    return unit;
  }
  std::string value = scaled(config, "raw[i]");
  if (!model.fitted.encoding.empty()) {
    std::vector<double> fills;
    for (const ColumnCode& code : model.fitted.encoding) fills.push_back(code.fill);
    value = fmt::format("isnan(raw[i]) ? {}[i] : {}",
                        unit.constants("fills", CType::float32, fills), value);
  }
  std::string body = for_each(model.input_size(), "input[i] = " + value);
  if (kind == "series") body = series(model, unit);
  if (kind == "audio")
    body = audio(model, unit) +
           (config.scale == 1
                ? ""
                : for_each(model.input_size(), "input[i] = " + scaled(config, "input[i]")));
  if (kind == "image")
    body = by_channel(model, config.image_mean, config.image_scale, "raw[i] / (th_real)255", unit);
  unit.add_code(fmt::format("{}void model_normalize(float input[MODEL_INPUT_SIZE]) {{\n{}}}\n",
                            kind == "series" ? "" : "static ", normalization(model, unit)));
  unit.add_code(
      fmt::format("void model_features(const float raw[MODEL_RAW_SIZE], float "
                  "input[MODEL_INPUT_SIZE]) {{\n{}  model_normalize(input);\n}}\n",
                  body));
  add_resampling(model, unit);
  return unit;
}

}  // namespace trainhost
