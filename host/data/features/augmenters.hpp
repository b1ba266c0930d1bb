// Random changes to a frame or a clip. docs/features.md has their names and arguments.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/random.hpp"
#include "config/setting.hpp"
#include "data/features/masks.hpp"
#include "formats/series.hpp"

namespace trainhost {

// [channel][row]
using Frame = std::vector<std::vector<double>>;

// What the augmenters are given. The spans must outlive them.
struct CopyForm {
  int64_t channels = 0;
  int64_t rows = 0;
  int64_t joined = 1;    // frames in a sample
  double clip_rate = 0;  // rows a second; 0 for a series
  bool has_spectra = false;
  std::span<const std::string> channel_names{};
  std::span<const std::string> classes{};  // empty unless the task is a classification
  std::span<const Series> backgrounds{};

  bool is_clip() const { return clip_rate > 0; }
};

// A frame or a clip on its way through the augmenters. It keeps its shape.
struct AugmentedCopy {
  Frame frame;
  // The frames that are joined into samples share some draws, which follow from these two.
  uint64_t run_seed = 0;
  int64_t index = 0;  // in its frame run

  std::vector<double> powers{};    // of each channel's signal, without the noise that is added
  Masks masks{};                   // for whoever makes its spectra
  std::optional<int64_t> label{};  // in place of the original's
};

using Augmenter = std::function<void(AugmentedCopy&, Random&)>;

// One function that applies all of `augmenters`, in their order. Rejects those that do not suit
// the form, and their wrong arguments.
Augmenter read_augmenters(const Setting& augmenters, const CopyForm& form);

}  // namespace trainhost
