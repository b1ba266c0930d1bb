#include "data/features/audio.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "data/features/fft.hpp"

namespace trainhost {
namespace {

using std::numbers::pi;
using Values = std::vector<double>;

int64_t values_in(int64_t milliseconds, const FeatureSettings& config) {
  return static_cast<int64_t>(config.sampling_rate * static_cast<double>(milliseconds) / 1000);
}

// The first `length` values at another rate, as torchaudio and so ModelZoo make them: by a
// Hann-windowed sinc of six zero crossings a side.
Values resampled(Values values, double from, double to, int64_t length) {
  if (from == to) {
    values.resize(length);
    return values;
  }
  constexpr double kCrossings = 6;
  const double cutoff = 0.99 * std::min(from, to) / from;
  const auto count = static_cast<double>(values.size());
  Values result(length);
  for (int64_t i = 0; i < length; ++i) {
    const double centre = static_cast<double>(i) * from / to;
    if (centre >= count) break;
    const auto first =
        static_cast<size_t>(std::max(0.0, std::ceil(centre - (kCrossings / cutoff))));
    const auto last = static_cast<size_t>(std::min(count - 1, centre + (kCrossings / cutoff)));
    for (size_t j = first; j <= last; ++j) {
      const double angle = pi * cutoff * (static_cast<double>(j) - centre);
      const double window = std::cos(angle / (2 * kCrossings));
      result[i] +=
          values[j] * cutoff * window * window * (angle == 0 ? 1 : std::sin(angle) / angle);
    }
  }
  return result;
}

}  // namespace

bool wants_audio_features(const FeatureSettings& config) {
  return config.dialect.makes_audio_features || config.has_transform("MFCC");
}

AudioFeatures::AudioFeatures(const FeatureSettings& config)
    : config_(config),
      clip_length_(values_in(config.audio_duration_ms, config)),
      frame_length_(values_in(config.frame_length_ms, config)),
      hop_(values_in(config.frame_step_ms, config)),
      shape_{1, clip_length_} {
  if (hop_ < 1 || frame_length_ < 2 || clip_length_ < 1 || config.sampling_rate > 1e6) {
    config.reject(feature_key("sampling_rate"), "give the rate for the clips, such as 16000");
  }
  if (config.audio_feature == "RAW") return;
  if (frame_length_ > clip_length_) {
    config.reject(feature_key("frame_length_ms"), "must be at most audio_duration_ms");
  }
  if (config.n_mfcc > config.n_mels) config.reject(feature_key("n_mfcc"), "must be at most n_mels");
  shape_ = {1 + ((clip_length_ - frame_length_) / hop_), config.n_mfcc};
  for (int64_t i = 0; i < frame_length_; ++i) {
    const double turns = static_cast<double>(i) / static_cast<double>(frame_length_);
    window_.push_back((1 - std::cos(2 * pi * turns)) / 2);
  }
  bands_ = mel_bands();
  const auto bands = static_cast<double>(config.n_mels);
  for (int64_t k = 0; k < config.n_mfcc; ++k) {
    for (int64_t band = 0; band < config.n_mels; ++band) {
      cosines_.push_back(std::sqrt((k == 0 ? 1 : 2) / bands) *
                         std::cos(pi * static_cast<double>(k * ((2 * band) + 1)) / (2 * bands)));
    }
  }
}

// Triangles that are evenly spaced on HTK's mel scale.
std::vector<AudioFeatures::Band> AudioFeatures::mel_bands() const {
  const double highest = std::floor(config_.sampling_rate / 2);
  const auto corner = [&](int64_t index) {
    const double share = static_cast<double>(index) / static_cast<double>(config_.n_mels + 1);
    return 700 * (std::pow(1 + (highest / 700), share) - 1);
  };
  const int64_t last_bin = frame_length_ / 2;
  std::vector<Band> bands(config_.n_mels);
  for (int64_t i = 0; i < config_.n_mels; ++i) {
    const double low = corner(i);
    const double peak = corner(i + 1);
    const double high = corner(i + 2);
    for (int64_t bin = 0; bin <= last_bin; ++bin) {
      const double hertz = highest * static_cast<double>(bin) / static_cast<double>(last_bin);
      const double weight = std::min((hertz - low) / (peak - low), (high - hertz) / (high - peak));
      if (weight <= 0) continue;
      if (bands[i].weights.empty()) bands[i].first_bin = bin;
      bands[i].weights.push_back(weight);
    }
  }
  return bands;
}

Values AudioFeatures::band_powers(const Values& clip, int64_t frame) const {
  Values values(frame_length_);
  for (int64_t i = 0; i < frame_length_; ++i) values[i] = window_[i] * clip[(frame * hop_) + i];
  const Spectrum spectrum = fourier_transform(values, values.size());
  Values powers;
  for (const Band& band : bands_) {
    double& power = powers.emplace_back();
    for (size_t i = 0; i < band.weights.size(); ++i)
      power += band.weights[i] * std::norm(spectrum[band.first_bin + i]);
  }
  return powers;
}

void AudioFeatures::add_cepstra(Values powers, const Masks& masks,
                                std::vector<float>& features) const {
  Values levels = std::move(powers);  // in decibels
  for (double& level : levels) level = 10 * std::log10(std::max(level, 1e-10));
  const double floor = std::ranges::max(levels) - 80;
  for (double& level : levels) level = std::max(level, floor);
  const int64_t bands = config_.n_mels;
  masks.apply(levels, bands, 0, shape_[0]);
  for (auto own = levels.begin(); own != levels.end(); own += bands) {
    for (auto row = cosines_.begin(); row != cosines_.end(); row += bands) {
      features.push_back(static_cast<float>(std::inner_product(own, own + bands, row, 0.0)));
    }
  }
}

std::vector<float> AudioFeatures::operator()(const Sound& sound) const {
  return features_of(clip_of(sound), {});
}

Sound AudioFeatures::read(const std::filesystem::path& file, const std::string& name) const {
  const bool keeps_rate = config_.resampling == "plain";
  return read_sound(file, name, keeps_rate ? std::nullopt : std::optional(config_.sampling_rate));
}

std::vector<Values> AudioFeatures::clip_of(const Sound& sound, int64_t length) const {
  const Series& series = sound.series;
  std::vector<Values> clips(config_.mono ? 1 : series.channels, Values(series.length));
  const double share = config_.mono ? 1 / static_cast<double>(series.channels) : 1;
  for (int64_t channel = 0; channel < series.channels; ++channel) {
    for (int64_t i = 0; i < series.length; ++i) {
      clips[config_.mono ? 0 : channel][i] += share * series.values[(channel * series.length) + i];
    }
  }
  for (Values& clip : clips)
    clip = resampled(std::move(clip), sound.rate, config_.sampling_rate, length);
  return clips;
}

std::vector<float> AudioFeatures::features_of(std::vector<Values> clip, const Masks& masks) const {
  double peak = 0;
  for (const Values& channel : clip) {
    for (const double value : channel) peak = std::max(peak, std::abs(value));
  }
  std::vector<float> features;
  for (Values& channel : clip) {
    for (double& value : channel) value /= config_.normalize_audio && peak > 0 ? peak : 1;
    if (config_.audio_feature == "RAW") {
      features.insert(features.end(), channel.begin(), channel.end());
      continue;
    }
    Values powers;
    for (int64_t frame = 0; frame < shape_[0]; ++frame)
      std::ranges::copy(band_powers(channel, frame), std::back_inserter(powers));
    add_cepstra(std::move(powers), masks, features);
  }
  return features;
}

}  // namespace trainhost
