// A model that slides over a long recording, and what it detects there.
#pragma once

#include <deque>
#include <span>
#include <string>
#include <vector>

#include "config/settings.hpp"
#include "data/features/audio.hpp"

namespace trainhost {

// The values of sound between two results, which is a whole number of hops between frames.
int64_t sound_stream_hop(const InferenceSettings& config);

// The results that a detection averages.
int64_t stream_smoothing(const InferenceSettings& config);
// Warns of a testing.stream_hop that has no effect, or that leaves sound unheard.
void warn_of_stream_hop(const InferenceSettings& config, bool is_sound);

// The clips of a long sound that a stream has results for.
class SlidingClips {
 public:
  // Rejects a sound that is shorter than a clip, or has other than `channels`.
  SlidingClips(const InferenceSettings& config, const std::filesystem::path& file,
               int64_t channels);

  int64_t count() const { return 1 + ((length() - features_.clip_length()) / hop_); }
  // These two are in seconds.
  double seconds() const { return static_cast<double>(length()) / config_.sampling_rate; }
  double end_of(int64_t clip) const;
  // Clips must come in their order, since the frames that two share are computed once.
  std::vector<float> features_of(int64_t clip);

 private:
  int64_t length() const { return std::ssize(sound_[0]); }

  const InferenceSettings& config_;
  AudioFeatures features_;
  int64_t hop_;
  std::vector<std::vector<double>> sound_;               // [channel][value]
  std::vector<std::deque<std::vector<double>>> powers_;  // [channel][frame][band]
  int64_t first_frame_ = 0;                              // of those
};

// Whether a class of this name is taken for one that stands for nothing of interest.
bool names_background(const std::string& label);
// For each label, whether it is no background. Rejects a background that the model does not have.
std::vector<bool> detectable_labels(const InferenceSettings& config,
                                    std::span<const std::string> labels);

// Smooths the probabilities of one result after another. th_detect in export/c/streams.c is the
// same, in the same floats.
class Detector {
 public:
  Detector(const InferenceSettings& config, std::span<const std::string> labels, double threshold);

  // Returns the label if this result is the first to detect it, and else -1.
  int64_t add(std::span<const double> probabilities);

 private:
  std::vector<bool> is_detectable_;
  int64_t smoothing_;
  float threshold_;
  std::vector<float> recent_;  // [result][label], as a ring
  int64_t results_ = 0;
  int64_t label_ = -1;
};

}  // namespace trainhost
