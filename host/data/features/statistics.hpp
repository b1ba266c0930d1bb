// ModelZoo's statistics of a frame, made for passive infrared sensors. docs/features.md defines
// them.
#pragma once

#include <span>
#include <vector>

#include "config/settings.hpp"

namespace trainhost::statistics {

using Values = std::vector<double>;

// A row for each of the config's window_count windows.
Values kurtoses(const FeatureSettings& config, std::span<const double> frame);
Values pir(const FeatureSettings& config, std::span<const double> frame);
Values pir_q15(const FeatureSettings& config, std::span<const double> frame);

Values spectral_entropy(const FeatureSettings& config, std::span<const double> frame);
Values zero_crossings(const FeatureSettings& config, std::span<const double> frame);
Values dominant_frequencies(const FeatureSettings& config, std::span<const double> frame);
Values slope_changes(const FeatureSettings& config, std::span<const double> frame);

}  // namespace trainhost::statistics
