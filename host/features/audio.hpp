// A sound clip as one sample, computed as torchaudio computes it.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <vector>

#include "config/config.hpp"
#include "formats/wav.hpp"

namespace trainhost {

bool wants_audio_features(const Config& config);

class AudioFeatures {
 public:
  explicit AudioFeatures(const Config& config);

  // Of a channel: [frames, coefficients], or for RAW [1, values].
  const sdk::Shape& shape() const { return shape_; }
  // [channel][shape...]
  std::vector<float> operator()(const Sound& sound) const;

 private:
  struct Band {
    size_t first_bin = 0;
    std::vector<double> weights;
  };

  std::vector<Band> mel_bands() const;
  void add_mfcc(const std::vector<double>& clip, std::vector<float>& features) const;

  const Config& config_;
  int64_t clip_length_;
  int64_t frame_length_;
  int64_t hop_;
  sdk::Shape shape_;
  std::vector<double> window_;
  std::vector<Band> bands_;
  std::vector<double> cosines_;  // [coefficient][band]
};

}  // namespace trainhost
