// The features of a clip of sound.
#include <fmt/format.h>

#include "data/features/audio.hpp"
#include "outputs/export/c_features.hpp"

namespace trainhost {
namespace {

constexpr const char* kSoundFrameSignature =
    "void model_sound_frame(const float frame[MODEL_FRAME_SIZE], int32_t channel, int32_t index,\n"
    "                       model_spectrogram* levels)";
constexpr const char* kCepstraSignature =
    "void model_cepstra(const model_spectrogram* levels, int32_t first, float peak,\n"
    "                   float input[MODEL_INPUT_SIZE])";

std::string peak_of_clip(const InferenceSettings& config) {
  return config.normalize_audio ? "th_peak(raw, MODEL_RAW_SIZE)" : "1";
}

std::string mel_record(const Exported& model, const AudioFeatures& features, CUnit& unit) {
  const InferenceSettings& config = model.config;
  std::vector<size_t> bands;
  std::vector<double> weights;
  for (const AudioFeatures::Band& band : features.bands()) {
    bands.insert(bands.end(), {band.first_bin, band.weights.size()});
    weights.insert(weights.end(), band.weights.begin(), band.weights.end());
  }
  weights.push_back(0);  // so that there is an array where all bands are empty
  const int64_t length = std::ssize(features.window());
  const std::string bins = unit.variables("bins", CType::real, bins_for(length));
  return unit.record("th_mel",
                     {fourier_record(unit, {length, features.window(), false, config.n_mels}, bins),
                      fmt::format("{}, {}, {}", features.shape()[0], config.n_mels, config.n_mfcc),
                      unit.constants("bands", CType::offset, bands),
                      unit.constants("weights", CType::turn, weights),
                      unit.constants("cosines", CType::turn, features.cosines()),
                      unit.variables("levels", CType::int32, config.n_mels)});
}

}  // namespace

bool has_cepstra(const Exported& model) {
  return model.fitted.input_kind == "audio" && model.config.audio_feature != "RAW";
}

int64_t spectrogram_bytes(const Exported& model) {
  const int64_t frames = model.fitted.channels * AudioFeatures(model.config).shape()[0];
  return (4 * frames) + (4 * (((frames * model.config.n_mels) + 1) / 2));
}

std::string sound_declarations(const Exported& model) {
  if (!has_cepstra(model)) return "";
  const AudioFeatures features(model.config);
  return fmt::format(R"(
/* The same in the two steps that a stream takes: model_sound_frame for each channel and each of the
 * frames, which start MODEL_HOP rows apart, and then model_cepstra. That takes the frames as a ring
 * from the index `first`, and the greatest magnitude of the clip. */
#define MODEL_FRAMES {}
#define MODEL_FRAME_SIZE {}
#define MODEL_HOP {}
#define MODEL_BANDS {}
typedef struct model_spectrogram {{
  int32_t most[MODEL_CHANNELS * MODEL_FRAMES];
  uint16_t below[MODEL_CHANNELS * MODEL_FRAMES * MODEL_BANDS];
}} model_spectrogram;
{};
{};
)",
                     features.shape()[0], features.window().size(), features.hop(),
                     model.config.n_mels, kSoundFrameSignature, kCepstraSignature);
}

std::string add_sound(const Exported& model, const Core& core, CUnit& unit) {
  const InferenceSettings& config = model.config;
  const AudioFeatures features(config);
  const SpectrumCosts prices(core, unit);
  const int64_t values = model.fitted.channels * features.clip_length();
  if (config.normalize_audio) unit.spend(prices.peak(values));
  if (!has_cepstra(model)) {
    unit.spend(Operations{.plain = 4, .quotients = 1} * values);
    return fmt::format("  float peak = {};\n  if (peak == 0) peak = 1;\n", peak_of_clip(config)) +
           c_loop(values, "input[i] = " + c_scaled(config, "raw[i] / peak"));
  }
  const std::string mel = mel_record(model, features, unit);
  const int64_t frames = model.fitted.channels * features.shape()[0];
  Operations frame = prices.powers(std::ssize(features.window()), true);
  for (const AudioFeatures::Band& band : features.bands())
    frame +=
        prices.band_power(std::ssize(band.weights)) + prices.logarithm() + Operations{.plain = 34};
  unit.spend(frame * frames);
  unit.begin("cepstra", "");
  unit.spend((Operations{.plain = 11} * config.n_mels +
              (prices.weighted(config.n_mels) + Operations{.products = 1, .conversions = 1}) *
                  config.n_mfcc) *
             frames);
  unit.add_code(
      fmt::format(R"({} {{
  const int32_t at = channel * MODEL_FRAMES + index;
  levels->most[at] = th_frame_levels({}, frame, levels->below + at * MODEL_BANDS);
}}

{} {{
  for (int32_t at = 0; at < MODEL_CHANNELS * MODEL_FRAMES; at += MODEL_FRAMES)
    th_cepstra({}, levels->most + at, levels->below + at * MODEL_BANDS, first, peak, input + at * {});
{}  model_normalize(input);
}}
)",
                  kSoundFrameSignature, mel, kCepstraSignature, mel, config.n_mfcc,
                  config.scale == 1
                      ? ""
                      : c_loop(model.input_size(), "input[i] = " + c_scaled(config, "input[i]"))));
  unit.add_variable_bytes(spectrogram_bytes(model));
  return fmt::format(R"(  static model_spectrogram levels;
  for (int32_t channel = 0; channel < MODEL_CHANNELS; ++channel) {{
    for (int32_t index = 0; index < MODEL_FRAMES; ++index)
      model_sound_frame(raw + channel * MODEL_ROWS + index * MODEL_HOP, channel, index, &levels);
  }}
  model_cepstra(&levels, 0, {}, input);
)",
                     peak_of_clip(config));
}

}  // namespace trainhost
