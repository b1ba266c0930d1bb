// user_input_config.h. Each kind of data and task has the macros that ModelZoo gives it.
#include <fmt/format.h>

#include <bit>
#include <map>

#include "base/installation.hpp"
#include "data/features/audio.hpp"
#include "data/features/frame_chain.hpp"
#include "outputs/export/npu/firmware.hpp"

namespace trainhost {
namespace {

constexpr const char* kInputConfig =
    R"(/* For a model compiled with skip_normalize={} output_int={}. Written by trainhost {}. */
#ifndef INPUT_CONFIG_H_
#define INPUT_CONFIG_H_

{}
#endif /* INPUT_CONFIG_H_ */
)";

class FirmwareMacros {
 public:
  explicit FirmwareMacros(const FeatureSettings& config) : config_(config) {}

  void flag(const std::string& name) { values_[name] = ""; }
  void set(const std::string& name, int64_t value) { values_[name] = fmt::format(" {}", value); }
  void number(const std::string& name, double value) {
    values_[name] = fmt::format(" {:.9g}", value);
  }
  // It has a point even if it is whole, so that C does not divide by it in integers.
  void real(const std::string& name, double value) {
    number(name, value);
    if (values_[name].find_first_of(".e") == std::string::npos) values_[name] += ".0";
  }
  // Sets the flag if the config has the transform, and says whether so.
  bool flag_for(std::string_view transform, const std::string& name) {
    if (config_.has_transform(transform)) flag(name);
    return config_.has_transform(transform);
  }
  bool has(const std::string& name) const { return values_.contains(name); }

  std::string text() const {
    std::string lines;
    for (const auto& [name, value] : values_) lines += fmt::format("#define {}{}\n", name, value);
    return lines;
  }

 private:
  const FeatureSettings& config_;
  std::map<std::string, std::string> values_;
};

int64_t fft_stages(int64_t frame_size) {
  return std::bit_width(static_cast<uint64_t>(frame_size)) - 1;
}

void add_bin_macros(const FeatureSettings& config, int64_t frame_size, FirmwareMacros& macros) {
  const bool is_float = macros.flag_for("BINNING", "FE_BIN");
  if (!is_float && !macros.flag_for("BIN_Q15", "FE_BIN")) return;
  macros.set(
      is_float ? "FE_FFT_BIN_SIZE" : "FE_BIN_SIZE",
      frame_size / 2 / config.feature_size_per_frame.value_or(1) / config.analysis_bandwidth);
  macros.set(is_float ? "FE_MIN_FFT_BIN" : "FE_BIN_OFFSET", config.min_bin);
  macros.set("FE_BIN_NORMALIZE", config.normalize_bin ? 1 : 0);
}

// The fixed-point PIR features pad a frame with 7 values, and slide a window along it.
void add_pir_macros(const FeatureSettings& config, int64_t frame_size, FirmwareMacros& macros) {
  const int64_t padded = frame_size + 7;
  const double hop = static_cast<double>(frame_size) * config.stride_size;
  macros.set("FE_FRAME_SIZE", padded);
  macros.set("FEATURE_SIZE_PER_WINDOW", config.window_count);
  macros.set("FE_RFFT_SIZE", config.fft_size);
  macros.set("SLIDING_WINDOW_SIZE", static_cast<int64_t>(hop));
  macros.set("WINDOW_SIZE", static_cast<int64_t>(static_cast<double>(padded) -
                                                 (static_cast<double>(config.window_count) * hop)));
  macros.set("SAMPLING_RATE", static_cast<int64_t>(config.sampling_rate * 1000));  // in mHz
}

void add_transform_macros(const FeatureSettings& config, int64_t frame_size,
                          FirmwareMacros& macros) {
  static const std::map<std::string_view, std::string> flags{
      {"WINDOWING", "FE_WIN"},    {"RAW_FE", "FE_RAW"},
      {"FFT_Q15", "FE_RFFT"},     {"Q15_MAG", "FE_MAG"},
      {"DC_REMOVE", "FE_DC_REM"}, {"NORMALIZE", "FE_NORMALIZE"},
      {"KURT_FE", "FE_KURT"},     {"RANGE_NORMALIZE", "FE_RANGE_NORMALIZE"},
      {"ENT_FE", "FE_ENT"},       {"ZCR_FE", "FE_ZCR"},
      {"DOM_FE", "FE_DOM"},       {"SLOPE_FE", "FE_SLOPE"},
      {"PIR_FE", "FE_PIR"}};
  for (const auto& [transform, name] : flags) macros.flag_for(transform, name);
  if (macros.flag_for("Q15_SCALE", "FE_COMPLEX_MAG_SCALE"))
    macros.set("FE_COMPLEX_MAG_SCALE_FACTOR", config.q15_scale_factor);
  if (macros.flag_for("PIR_FE_Q15", "FE_PIR_Q15")) add_pir_macros(config, frame_size, macros);
  if (macros.flag_for("FFT_FE", "FE_FFT")) {
    macros.set("FE_FFT_STAGES", fft_stages(frame_size));
    macros.set("FE_MIN_FFT_BIN", config.min_bin);
  }
  add_bin_macros(config, frame_size, macros);
  if (macros.flag_for("LOG_DB", "FE_LOG")) {
    macros.number("FE_LOG_MUL", config.log_mul);
    macros.number("FE_LOG_BASE", config.log_base);
    macros.number("FE_LOG_TOL", config.log_threshold);
  }
  if (macros.flag_for("CONCAT", "FE_CONCAT"))
    macros.set("FE_NUM_FRAME_CONCAT", config.num_frame_concat);
}

// Tables and arrays count as series without transforms.
void add_series_macros(const Exported& model, FirmwareMacros& macros) {
  const InferenceSettings& config = model.config;
  const RawShape raw(model);
  const bool has_features = model.fitted.input_kind == "series" && has_frame_transforms(config);
  const int64_t channels = has_features && config.stacking == "1D" ? 1 : model.fitted.channels;
  // ModelZoo gives the frame's own size for the statistics that have windows.
  const bool has_windows = has_features && FrameChain(config, raw.frame_size).shape().size() > 1;
  const int64_t per_frame =
      has_features && !has_windows ? FrameChain(config, raw.frame_size).shape()[0] : raw.frame_size;
  const int64_t width = has_windows ? per_frame * raw.frames : model.input_size() / channels;
  macros.set("FE_VARIABLES", model.fitted.channels);
  macros.set("FE_FRAME_SIZE", raw.frame_size);
  macros.set("FE_HL", 1);
  macros.set("FE_FEATURE_SIZE_PER_FRAME", per_frame);
  macros.set("FE_STACKING_CHANNELS", channels);
  macros.set("FE_STACKING_FRAME_WIDTH", width);
  if (has_features) add_transform_macros(config, raw.frame_size, macros);
  if (has_features || config.task.reconstructs()) {
    macros.set("FE_OFFSET", config.offset);
    macros.number("FE_SCALE", config.scale);
  }
  if (!config.task.reconstructs()) return;
  macros.set("FE_MIN_FFT_BIN", config.min_bin);
  macros.set("FE_NUM_FRAME_CONCAT", raw.frames);
  macros.set("FE_FEATURE_SIZE", width);
  macros.set("FE_FRAME_SKIP", config.frame_skip);
  macros.set("FE_FFT_STAGES", fft_stages(raw.frame_size));
}

void add_plane_macros(const Exported& model, FirmwareMacros& macros) {
  const sdk::Shape& shape = model.input_shape();
  macros.set("FE_STACKING_CHANNELS", shape[0]);
  macros.set("FE_HL", model.input_size() / shape[0] / shape.back());
  macros.set("FE_STACKING_FRAME_WIDTH", shape.back());
}

void add_image_macros(const Exported& model, FirmwareMacros& macros) {
  const InferenceSettings& config = model.config;
  const sdk::Shape& shape = model.input_shape();
  add_plane_macros(model, macros);
  macros.set("IMG_CHANNELS", shape.at(0));
  macros.set("IMG_HEIGHT", shape.at(1));
  macros.set("IMG_WIDTH", shape.at(2));
  macros.set("IMG_NN_OUT_SIZE", model.output_size());
  macros.flag_for("GRAYSCALE", "IMG_GRAY");
  for (const std::string name : {"RGB", "RESIZE", "AUTOCONTRAST", "EQUALIZE", "INVERT"})
    macros.flag_for(name, "IMG_" + name);
  if (macros.flag_for("RESIZE_PAD", "IMG_RESIZE_PAD"))
    macros.set("IMG_PAD_VALUE", config.pad_value);
  if (macros.flag_for("CLAHE", "IMG_CLAHE")) {
    macros.real("IMG_CLAHE_CLIP_LIMIT", config.clahe_clip_limit);
    macros.set("IMG_CLAHE_TILE_H", config.clahe_tile_grid_size.front());
    macros.set("IMG_CLAHE_TILE_W", config.clahe_tile_grid_size.back());
  }
  if (macros.flag_for("SOBEL", "IMG_SOBEL")) macros.set("IMG_SOBEL_KSIZE", config.sobel_ksize);
  if (macros.flag_for("LAPLACIAN", "IMG_LAPLACIAN"))
    macros.set("IMG_LAPLACIAN_KSIZE", config.laplacian_ksize);
  if (macros.flag_for("BINARIZE", "IMG_BINARIZE"))
    macros.set("IMG_BINARY_THRESHOLD", config.binary_threshold);
  macros.flag("IMG_NORMALIZE");
  for (int64_t i = 0; i < shape[0]; ++i) {
    macros.real(fmt::format("IMG_MEAN_{}", i), config.image_mean[i % config.image_mean.size()]);
    macros.real(fmt::format("IMG_SCALE_{}", i), config.image_scale[i % config.image_scale.size()]);
  }
}

void add_audio_macros(const Exported& model, FirmwareMacros& macros) {
  const InferenceSettings& config = model.config;
  add_plane_macros(model, macros);
  macros.number("AUDIO_sampling_rate", config.sampling_rate);
  macros.set("AUDIO_DURATION_MS", config.audio_duration_ms);
  macros.set("AUDIO_NUM_SAMPLES", AudioFeatures(config).clip_length());
  macros.set("AUDIO_NUM_CLASSES", model.output_size());
  if (config.audio_feature == "RAW") return macros.flag("AUDIO_RAW");
  macros.flag("AUDIO_MFCC");
  macros.set("AUDIO_N_MFCC", config.n_mfcc);
  macros.set("AUDIO_N_MELS", config.n_mels);
  macros.set("AUDIO_FRAME_LENGTH_MS", config.frame_length_ms);
  macros.set("AUDIO_FRAME_STEP_MS", config.frame_step_ms);
}

// ModelZoo adds these when it compiles the model. TI's firmware rounds the input as it joins
// frames, so that needs the joining even for one frame.
void add_compiler_macros(const NpuForm& form, FirmwareMacros& macros) {
  if (form.has_whole_outputs) macros.flag("OUTPUT_INT");
  if (!form.starts_with_rounding) return;
  macros.flag("SKIP_NORMALIZE");
  if (macros.has("FE_CONCAT")) return;
  macros.flag("FE_CONCAT");
  macros.set("FE_NUM_FRAME_CONCAT", 1);
}

}  // namespace

std::string npu_input_config(const Exported& model, const NpuForm& form) {
  FirmwareMacros macros(model.config);
  if (model.fitted.input_kind == "image") {
    add_image_macros(model, macros);
  } else if (model.fitted.input_kind == "audio") {
    add_audio_macros(model, macros);
  } else {
    add_series_macros(model, macros);
  }
  macros.set("FE_NN_OUT_SIZE", model.output_size());
  if (model.config.task.reconstructs() && !model.calibration.empty())
    macros.real("RECONSTRUCTION_ERROR_THRESHOLD", model.calibration[0]);
  add_compiler_macros(form, macros);
  return fmt::format(kInputConfig, form.starts_with_rounding, form.has_whole_outputs,
                     host_version(), macros.text());
}

}  // namespace trainhost
