// The transforms of one channel's frame, which run in a fixed order whatever the config's.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <cstdint>
#include <vector>

#include "config/settings.hpp"

namespace trainhost {

// Whether the config names any.
bool has_frame_transforms(const FeatureSettings& config);

class FrameChain {
 public:
  struct Signal;

  struct Step {
    std::string_view name;
    int64_t inputs = 0;  // values
    int64_t outputs = 0;
  };

  // Rejects transforms that do not fit each other, or frames of this size.
  FrameChain(const FeatureSettings& config, int64_t frame_size);

  // [features], or [windows, features] for the statistics that have windows.
  const sdk::Shape& shape() const { return shape_; }
  const std::vector<Step>& steps() const { return steps_; }
  // Whether a frame's features are the bins of its spectrum, in order.
  bool gives_spectra() const { return gives_spectra_; }
  std::vector<double> operator()(std::vector<double> frame) const;

 private:
  const FeatureSettings& config_;
  std::vector<void (*)(const FeatureSettings&, Signal&)> stages_;
  std::vector<Step> steps_;
  sdk::Shape shape_;
  bool gives_spectra_ = false;
};

}  // namespace trainhost
