// A sound clip as one sample, computed as torchaudio computes it.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <vector>

#include "config/settings.hpp"
#include "data/features/masks.hpp"
#include "formats/sound.hpp"

namespace trainhost {

bool wants_audio_features(const FeatureSettings& config);

class AudioFeatures {
 public:
  explicit AudioFeatures(const FeatureSettings& config);

  // The shape of one channel's features: [frames, coefficients], or for RAW [1, values].
  const sdk::Shape& shape() const { return shape_; }
  int64_t clip_length() const { return clip_length_; }
  // [channel][shape...]
  std::vector<float> operator()(const Sound& sound) const;

  // The steps from a file to its features, between which a copy is augmented. A clip is
  // [channel][clip_length]: mixed, resampled and cut or padded, but not yet scaled to its peak.
  Sound read(const std::filesystem::path& file, const std::string& name) const;
  std::vector<std::vector<double>> clip_of(const Sound& sound) const {
    return clip_of(sound, clip_length_);
  }
  std::vector<std::vector<double>> clip_of(const Sound& sound, int64_t length) const;
  std::vector<float> features_of(std::vector<std::vector<double>> clip, const Masks& masks) const;

  // The two steps of one channel's MFCCs: a frame's power in each band, and the rest from those of
  // all frames, which are [frame][band].
  std::vector<double> band_powers(const std::vector<double>& clip, int64_t frame) const;
  void add_cepstra(std::vector<double> powers, const Masks& masks,
                   std::vector<float>& features) const;

  // The tables of an MFCC, for an export.
  struct Band {
    size_t first_bin = 0;
    std::vector<double> weights;
  };
  int64_t hop() const { return hop_; }
  const std::vector<double>& window() const { return window_; }
  const std::vector<Band>& bands() const { return bands_; }
  const std::vector<double>& cosines() const { return cosines_; }

 private:
  std::vector<Band> mel_bands() const;

  const FeatureSettings& config_;
  int64_t clip_length_;
  int64_t frame_length_;
  int64_t hop_;
  sdk::Shape shape_;
  std::vector<double> window_;
  std::vector<Band> bands_;
  std::vector<double> cosines_;  // [coefficient][band]
};

}  // namespace trainhost
