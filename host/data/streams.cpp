#include "data/streams.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "base/suggestion.hpp"
#include "base/text.hpp"

namespace trainhost {

int64_t sound_stream_hop(const InferenceSettings& config) {
  constexpr double kUsualSeconds = 0.1;
  constexpr double kMostValues = 1 << 30;
  const int64_t hop = AudioFeatures(config).hop();
  const double values = config.stream_hop.value_or(kUsualSeconds) * config.sampling_rate;
  if (values > kMostValues) config.reject("testing.stream_hop", "this is too long; write 100ms");
  return hop * std::max<int64_t>(1, std::llround(values / static_cast<double>(hop)));
}

int64_t stream_smoothing(const InferenceSettings& config) {
  if (config.stream_smoothing || !wants_audio_features(config))
    return config.stream_smoothing.value_or(3);
  // A word must lie whole in all of the clips that are averaged.
  const double results = 0.3 * static_cast<double>(AudioFeatures(config).clip_length()) /
                         static_cast<double>(sound_stream_hop(config));
  return std::clamp<int64_t>(static_cast<int64_t>(results + 1e-9), 1, 256);
}

void warn_of_stream_hop(const InferenceSettings& config, bool is_sound) {
  if (!config.stream_hop) return;
  if (!is_sound) {
    logger().warn("testing.stream_hop is for sound; a series has a result at each {}",
                  feature_key("hop"));
  } else if (*config.stream_hop * 1000 > static_cast<double>(config.audio_duration_ms)) {
    logger().warn(
        "testing.stream_hop is {}, so the sound between two clips of {} ms is never heard",
        format_duration(*config.stream_hop), config.audio_duration_ms);
  }
}

SlidingClips::SlidingClips(const InferenceSettings& config, const std::filesystem::path& file,
                           int64_t channels)
    : config_(config), features_(config), hop_(sound_stream_hop(config)), powers_(channels) {
  const Sound sound = features_.read(file, file.string());
  const double values =
      static_cast<double>(sound.series.length) * config.sampling_rate / sound.rate;
  sound_ = features_.clip_of(sound, std::llround(values));
  if (std::ssize(sound_) != channels)
    reject("{}: has {}, and the model takes {}; give it sound like its training data",
           file.string(), counted(std::ssize(sound_), "channel"), channels);
  if (length() < features_.clip_length()) {
    reject("{}: lasts {}, and a stream's first result comes after {} ms; give a longer recording",
           file.string(), format_duration(seconds()), config.audio_duration_ms);
  }
}

double SlidingClips::end_of(int64_t clip) const {
  return static_cast<double>((clip * hop_) + features_.clip_length()) / config_.sampling_rate;
}

std::vector<float> SlidingClips::features_of(int64_t clip) {
  std::vector<std::vector<double>> values;
  double peak = 0;
  for (const std::vector<double>& channel : sound_) {
    const auto own = std::span(channel).subspan(clip * hop_, features_.clip_length());
    for (const double value : values.emplace_back(own.begin(), own.end()))
      peak = std::max(peak, std::abs(value));
  }
  if (config_.audio_feature == "RAW") return features_.features_of(std::move(values), {});
  const double gain = config_.normalize_audio && peak > 0 ? 1 / (peak * peak) : 1;
  const int64_t first = clip * hop_ / features_.hop();
  const int64_t dropped = first - std::exchange(first_frame_, first);
  std::vector<float> features;
  for (size_t channel = 0; channel < values.size(); ++channel) {
    std::deque<std::vector<double>>& frames = powers_[channel];
    frames.erase(frames.begin(), frames.begin() + std::min<int64_t>(dropped, std::ssize(frames)));
    while (std::ssize(frames) < features_.shape()[0])
      frames.push_back(features_.band_powers(values[channel], std::ssize(frames)));
    std::vector<double> powers;
    for (const std::vector<double>& frame : frames) {
      for (const double power : frame) powers.push_back(power * gain);
    }
    features_.add_cepstra(std::move(powers), {}, features);
  }
  return features;
}

bool names_background(const std::string& label) {
  static const std::set<std::string> names{"background", "backgroundnoise", "noise", "silence"};
  std::string word = lowercase(label);
  std::erase_if(word, [](char letter) { return letter == '_' || letter == '-' || letter == ' '; });
  return names.contains(word);
}

std::vector<bool> detectable_labels(const InferenceSettings& config,
                                    std::span<const std::string> labels) {
  std::vector<bool> is_detectable(labels.size(), true);
  if (config.background_labels == std::vector<std::string>{"auto"}) {
    for (size_t i = 0; i < labels.size(); ++i) is_detectable[i] = !names_background(labels[i]);
    return is_detectable;
  }
  for (const std::string& background : config.background_labels) {
    const auto found = std::ranges::find(labels, background);
    if (found == labels.end()) {
      config.reject("testing.background_labels", "the data has no class " + quote(background) +
                                                     "; " + suggest(background, labels));
    }
    is_detectable[found - labels.begin()] = false;
  }
  return is_detectable;
}

Detector::Detector(const InferenceSettings& config, std::span<const std::string> labels,
                   double threshold)
    : is_detectable_(detectable_labels(config, labels)),
      smoothing_(stream_smoothing(config)),
      threshold_(static_cast<float>(threshold)),
      recent_(labels.size() * smoothing_) {}

int64_t Detector::add(std::span<const double> probabilities) {
  const int64_t labels = std::ssize(is_detectable_);
  const int64_t slot = results_++ % smoothing_;
  std::vector<float> means(labels);
  for (int64_t label = 0; label < labels; ++label) {
    recent_[(slot * labels) + label] = static_cast<float>(probabilities[label]);
    for (int64_t i = 0; i < smoothing_; ++i) means[label] += recent_[(i * labels) + label];
    means[label] /= static_cast<float>(smoothing_);
  }
  const int64_t before = label_;
  const int64_t best = std::ranges::max_element(means) - means.begin();
  if (means[best] >= threshold_) {
    label_ = is_detectable_[best] ? best : -1;
  } else if (before >= 0 && means[before] < threshold_ / 2) {
    label_ = -1;
  }
  return label_ == before ? -1 : label_;
}

}  // namespace trainhost
