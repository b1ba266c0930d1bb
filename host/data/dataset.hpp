// The samples of a run: three indices of windows over one store, so overlaps are never copied.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "config/config.hpp"

namespace trainhost {

struct Window {
  size_t offset = 0;  // of its first channel, in Dataset::values
  int64_t channel_stride = 0;
  int64_t label = 0;
};

struct Dataset {
  std::vector<float> values;
  sdk::Shape sample_shape;
  std::vector<std::string> labels;
  std::vector<std::string> channel_names;  // empty where the data has none
  std::vector<Window> training;
  std::vector<Window> validation;
  std::vector<Window> test;

  // Copies windows into a batch: [sample][sample_shape...], and a label each.
  void gather(std::span<const Window> windows, float* inputs, int64_t* targets) const;
};

// Rows between the starts of two frames.
int64_t frame_hop(const Config& config);

Dataset load_dataset(const Config& config);

}  // namespace trainhost
