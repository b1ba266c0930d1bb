// A model that slides over a long recording, and the events that it detects there.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "config/settings.hpp"

namespace trainhost {

// The values of sound between two results, which is a whole number of hops between frames.
int64_t sound_stream_hop(const InferenceSettings& config);

// For each label, whether it is no background. Rejects a background that the model does not have.
std::vector<bool> detectable_labels(const InferenceSettings& config,
                                    std::span<const std::string> labels);

// Smooths the probabilities of one result after another. th_detect in export/c/streams.c is the
// same, in the same floats.
class Detector {
 public:
  Detector(const InferenceSettings& config, std::span<const std::string> labels);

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
