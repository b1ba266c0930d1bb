#include "data/features/frame_chain.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "data/features/fft.hpp"
#include "data/features/q15.hpp"
#include "data/features/statistics.hpp"

namespace trainhost {

struct FrameChain::Signal {
  int64_t frame_size = 0;
  std::vector<double> values;
  std::vector<double> imaginary;  // from FFT_FE until ABS

  void apply(const auto& function) {
    for (double& value : values) value = function(value);
    for (double& value : imaginary) value = function(value);
  }
};

namespace {

using Signal = FrameChain::Signal;

void hann_window(const FeatureSettings& /*config*/, Signal& signal) {
  if (signal.frame_size == 1) return;
  thread_local std::vector<double> window;
  if (std::ssize(window) != signal.frame_size) {
    window.resize(signal.frame_size);
    const double step = 2 * std::numbers::pi / static_cast<double>(signal.frame_size - 1);
    for (size_t i = 0; i < window.size(); ++i) {
      window[i] = (1 - std::cos(step * static_cast<double>(i))) / 2;
    }
  }
  std::ranges::transform(signal.values, window, signal.values.begin(), std::multiplies());
}

void remove_mean(const FeatureSettings& config, Signal& signal) {
  if (!config.dc_remove) return;
  const double mean = std::reduce(signal.values.begin(), signal.values.end()) /
                      static_cast<double>(signal.frame_size);
  signal.apply([&](double x) { return x - mean; });
}

void to_q15(const FeatureSettings& /*config*/, Signal& signal) {
  signal.apply([](double x) { return q15::saturated(std::nearbyint(32768 * x)); });
}

void fft_q15(const FeatureSettings& config, Signal& signal) {
  if (!q15::is_fft_size(signal.frame_size)) {
    config.reject(feature_key("frame_size"), "FFT_Q15 needs a power of two from 32 to 8192");
  }
  signal.values = q15::real_fft(signal.values);
}

void shift_q15(const FeatureSettings& config, Signal& signal) {
  const double factor = std::exp2(config.q15_scale_factor);
  signal.apply([&](double x) { return q15::saturated(std::floor(q15::narrowed(x) * factor)); });
}

void magnitude_q15(const FeatureSettings& /*config*/, Signal& signal) {
  signal.values.resize(std::min<int64_t>(std::ssize(signal.values), signal.frame_size + 2));
  signal.values = q15::magnitudes(signal.values);
}

void fft(const FeatureSettings& config, Signal& signal) {
  if (!config.has_transform("ABS")) {
    config.reject(feature_key("feat_ext_transform"), "FFT_FE gives complex numbers; add ABS");
  }
  const Spectrum spectrum = fourier_transform(signal.values, signal.values.size());
  signal.imaginary.resize(spectrum.size());
  for (size_t i = 0; i < spectrum.size(); ++i) {
    signal.values[i] = spectrum[i].real();
    signal.imaginary[i] = spectrum[i].imag();
  }
}

void divide_by_length(const FeatureSettings& /*config*/, Signal& signal) {
  signal.apply([&](double x) { return x / static_cast<double>(signal.frame_size); });
}

void round_off(const FeatureSettings& /*config*/, Signal& signal) {
  signal.apply([](double x) { return std::nearbyint(x); });
}

void positive_half(const FeatureSettings& config, Signal& signal) {
  const int64_t kept = (signal.frame_size / 2) + std::max<int64_t>(config.min_bin, 1);
  signal.values.resize(std::min<int64_t>(kept, std::ssize(signal.values)));
}

void magnitude(const FeatureSettings& /*config*/, Signal& signal) {
  signal.imaginary.resize(signal.values.size());
  std::ranges::transform(signal.values, signal.imaginary, signal.values.begin(),
                         [](double re, double im) { return std::sqrt((re * re) + (im * im)); });
  signal.imaginary.clear();
}

template <auto kDescribe>
void statistic(const FeatureSettings& config, Signal& signal) {
  signal.values = kDescribe(config, signal.values);
}

void drop_first(const FeatureSettings& /*config*/, Signal& signal) {
  signal.values.erase(signal.values.begin());
}

// A bin that reaches past the values is still divided by its full width, as in ModelZoo.
void bins(const FeatureSettings& config, Signal& signal) {
  const int64_t count = config.feature_size_per_frame.value_or(0);
  const int64_t most = signal.frame_size / 2 / config.analysis_bandwidth;
  if (count == 0 || count > most) {
    config.reject(feature_key("feature_size_per_frame"),
                  fmt::format("binning frames of {} needs a number of bins, at most {}",
                              signal.frame_size, most));
  }
  const int64_t width = most / count;
  std::vector<double> sums(count);
  const int64_t end =
      std::min<int64_t>(std::ssize(signal.values), config.min_bin + (count * width));
  if (end <= config.min_bin) {
    config.reject(feature_key("min_bin"),
                  fmt::format("there are only {} values to bin; lower it", signal.values.size()));
  }
  for (int64_t i = config.min_bin; i < end; ++i) {
    sums[(i - config.min_bin) / width] += signal.values[i];
  }
  signal.values = std::move(sums);
  if (config.normalize_bin) signal.apply([&](double x) { return x / static_cast<double>(width); });
}

void bins_q15(const FeatureSettings& config, Signal& signal) {
  bins(config, signal);
  signal.apply([](double x) { return q15::saturated(std::floor(x)); });
}

void logarithm(const FeatureSettings& config, Signal& signal) {
  const double factor = config.log_mul / std::log(config.log_base);
  signal.apply([&](double x) { return factor * std::log(config.log_threshold + x); });
}

enum class Gives : uint8_t { signal, statistic, windows };

struct Stage {
  std::string_view name;
  void (*run)(const FeatureSettings&, Signal&);
  Gives gives = Gives::signal;
};

constexpr std::array kStages{
    Stage{"WINDOWING", hann_window},
    Stage{"RAW_FE", remove_mean},
    Stage{"TO_Q15", to_q15},
    Stage{"FFT_Q15", fft_q15},
    Stage{"Q15_SCALE", shift_q15},
    Stage{"Q15_MAG", magnitude_q15},
    Stage{"FFT_FE", fft},
    Stage{"NORMALIZE", divide_by_length},
    Stage{"ROUND_OFF", round_off},
    Stage{"FFT_POS_HALF", positive_half},
    Stage{"ABS", magnitude},
    Stage{"KURT_FE", statistic<statistics::kurtoses>, Gives::windows},
    Stage{"ENT_FE", statistic<statistics::spectral_entropy>, Gives::statistic},
    Stage{"ZCR_FE", statistic<statistics::zero_crossings>, Gives::statistic},
    Stage{"DOM_FE", statistic<statistics::dominant_frequencies>, Gives::statistic},
    Stage{"SLOPE_FE", statistic<statistics::slope_changes>, Gives::statistic},
    Stage{"PIR_FE", statistic<statistics::pir>, Gives::windows},
    Stage{"PIR_FE_Q15", statistic<statistics::pir_q15>, Gives::windows},
    Stage{"DC_REMOVE", drop_first},
    Stage{"BIN_Q15", bins_q15},
    Stage{"BINNING", bins},
    Stage{"LOG_DB", logarithm}};

}  // namespace

bool has_frame_transforms(const FeatureSettings& config) {
  return config.has_transform("CONCAT") || std::ranges::any_of(kStages, [&](const Stage& stage) {
           return config.has_transform(stage.name);
         });
}

FrameChain::FrameChain(const FeatureSettings& config, int64_t frame_size)
    : config_(config), shape_{frame_size} {
  Signal trial{frame_size, std::vector<double>(frame_size), {}};
  const auto statistics = std::ranges::count_if(kStages, [&](const Stage& stage) {
    return stage.gives != Gives::signal && config.has_transform(stage.name);
  });
  if (statistics > 1) {
    config.reject(feature_key("feat_ext_transform"),
                  "a second statistic would be of the first one's result; keep one, or use PIR_FE, "
                  "which has them all");
  }
  gives_spectra_ =
      statistics == 0 && (config.has_transform("FFT_FE") || config.has_transform("FFT_Q15"));
  for (const Stage& stage : kStages) {
    if (!config.has_transform(stage.name)) continue;
    stages_.push_back(stage.run);
    const int64_t before = std::ssize(trial.values);
    stage.run(config, trial);
    const int64_t size = std::ssize(trial.values);
    steps_.push_back({stage.name, before, size});
    if (size == 0) {
      config.reject(
          feature_key("feat_ext_transform"),
          fmt::format("{} leaves nothing of a frame of {}; remove it, or raise frame_size",
                      stage.name, frame_size));
    }
    if (size != sdk::element_count(shape_)) shape_ = {size};
    if (stage.gives == Gives::windows) shape_ = {config.window_count, size / config.window_count};
  }
}

std::vector<double> FrameChain::operator()(std::vector<double> frame) const {
  Signal signal{std::ssize(frame), std::move(frame), {}};
  for (const auto stage : stages_) stage(config_, signal);
  return std::move(signal.values);
}

}  // namespace trainhost
