#include "data/streams.hpp"

#include <algorithm>
#include <cmath>

#include "base/suggestion.hpp"
#include "base/text.hpp"
#include "data/features/audio.hpp"

namespace trainhost {

int64_t sound_stream_hop(const InferenceSettings& config) {
  constexpr double kUsualSeconds = 0.1;
  constexpr double kMostValues = 1 << 30;
  const int64_t hop = AudioFeatures(config).hop();
  const double values = config.stream_hop.value_or(kUsualSeconds) * config.sampling_rate;
  if (values > kMostValues) config.reject("testing.stream_hop", "this is too long; write 100ms");
  return hop * std::max<int64_t>(1, std::llround(values / static_cast<double>(hop)));
}

std::vector<bool> detectable_labels(const InferenceSettings& config,
                                    std::span<const std::string> labels) {
  std::vector<bool> is_detectable(labels.size(), true);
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

Detector::Detector(const InferenceSettings& config, std::span<const std::string> labels)
    : is_detectable_(detectable_labels(config, labels)),
      smoothing_(config.stream_smoothing),
      threshold_(static_cast<float>(config.stream_threshold)),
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
