#include "data/features/statistics.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "data/features/fft.hpp"
#include "data/features/q15.hpp"

namespace trainhost::statistics {
namespace {

using Span = std::span<const double>;

constexpr int64_t kPooledBins = 16;
// The fixed-point features' stand-in for a fraction.
constexpr double kThousand = 1000;

void append(Values& values, const Values& more) {
  values.insert(values.end(), more.begin(), more.end());
}

int sign(double value) {
  return static_cast<int>(value > 0) - static_cast<int>(value < 0);
}

Values differences(Span values) {
  Values result;
  for (size_t i = 1; i < values.size(); ++i) result.push_back(values[i] - values[i - 1]);
  return result;
}

double sign_changes(Span values) {
  double count = 0;
  for (size_t i = 1; i < values.size(); ++i)
    count += sign(values[i]) != sign(values[i - 1]) ? 1 : 0;
  return count;
}

// `describe` gives one window's row.
Values for_each_window(const FeatureSettings& config, Span frame, const auto& describe) {
  Values padded(4 + frame.size() + 3);
  std::ranges::copy(frame, padded.begin() + 4);
  const int64_t hop = config.stride_rows();
  const int64_t length = std::ssize(padded) - (config.window_count * hop);
  if (length < std::max<int64_t>(2, config.chunk_size)) {
    config.reject(feature_key("window_count"),
                  fmt::format("{} windows {} apart leave {} values for each, too few for a chunk "
                              "of {}; lower it, or stride_size",
                              config.window_count, hop, length, config.chunk_size));
  }
  Values rows;
  for (int64_t i = 0; i < config.window_count; ++i) {
    append(rows, describe(Span(padded).subspan(i * hop, length)));
  }
  return rows;
}

// Excess kurtosis, corrected for bias where there are enough values.
double kurtosis(Span values) {
  const auto n = static_cast<double>(values.size());
  const double mean = std::reduce(values.begin(), values.end()) / n;
  double second = 0;
  double fourth = 0;
  for (const double value : values) {
    const double square = (value - mean) * (value - mean);
    second += square / n;
    fourth += square * square / n;
  }
  if (second < 1e-24) return 0;
  const double ratio = fourth / (second * second);
  if (n <= 3) return ratio - 3;
  return ((((n * n) - 1) * ratio) - (3 * (n - 1) * (n - 1))) / ((n - 2) * (n - 3));
}

Values chunk_kurtoses(const FeatureSettings& config, Span window) {
  Values result;
  for (; std::ssize(window) >= config.chunk_size; window = window.subspan(config.chunk_size)) {
    result.push_back(kurtosis(window.first(config.chunk_size)));
  }
  return result;
}

Values half_spectrum(const FeatureSettings& config, Span values) {
  if (config.fft_size < 4) config.reject(feature_key("fft_size"), "the statistics need 4 or more");
  const Spectrum spectrum = fourier_transform(values, config.fft_size);
  Values result((config.fft_size / 2) + 1);
  for (size_t i = 0; i < result.size(); ++i) result[i] = std::sqrt(std::norm(spectrum[i]));
  return result;
}

Values tiled(const FeatureSettings& config, Span window) {
  if (config.fft_size % (2 * kPooledBins) != 0) {
    config.reject(feature_key("fft_size"), "the PIR transforms need a multiple of 32");
  }
  Values result(config.fft_size);
  for (size_t i = 0; i < result.size(); ++i) result[i] = window[i % window.size()];
  return result;
}

// The means of equal groups of the bins after the first.
Values pooled(Span bins) {
  const size_t width = (bins.size() - 1) / kPooledBins;
  Values result(kPooledBins);
  for (size_t i = 1; i < bins.size(); ++i) result[(i - 1) / width] += bins[i];
  for (double& sum : result) sum /= static_cast<double>(width);
  return result;
}

// Steps of 1 or less are noise.
double clear_slope_changes(Span window) {
  const Values steps = differences(window);
  int direction = sign(steps[0]);
  double count = 0;
  for (const double step : Span(steps).subspan(1)) {
    if (std::abs(step) <= 1 || sign(step) == direction) continue;
    direction = sign(step);
    ++count;
  }
  return count;
}

Values fixed_point_row(const FeatureSettings& config, Span window) {
  constexpr double kGain = 128;
  Values scaled = tiled(config, window);
  for (double& value : scaled) value *= kGain;
  Values bins = q15::magnitudes(Span(q15::real_fft(scaled)).first(config.fft_size + 2));
  for (double& bin : bins) bin = q15::narrowed(bin * kGain);
  bins[0] = 0;

  Values row = pooled(bins);
  for (double& mean : row) mean = std::nearbyint(mean);
  row.resize(row.size() + 4);  // where the float row has its kurtoses
  row.push_back(kThousand * sign_changes(window));
  row.push_back(kThousand * clear_slope_changes(window));
  size_t first = 0;
  size_t second = 0;
  for (size_t i = 1; i < bins.size(); ++i) {
    if (bins[i] > bins[first]) {
      second = std::exchange(first, i);
    } else if (bins[i] > bins[second]) {
      second = i;
    }
  }
  for (const size_t bin : {first, second}) {
    row.push_back(kThousand * std::floor(static_cast<double>(bin) * config.sampling_rate /
                                         static_cast<double>(2 * bins.size())));
  }
  row.push_back(0);  // and its entropy
  return row;
}

}  // namespace

Values kurtoses(const FeatureSettings& config, Span frame) {
  return for_each_window(config, frame, [&](Span each) { return chunk_kurtoses(config, each); });
}

Values pir(const FeatureSettings& config, Span frame) {
  return for_each_window(config, frame, [&](Span window) {
    Values row = pooled(half_spectrum(config, tiled(config, window)));
    for (const auto describe :
         {chunk_kurtoses, zero_crossings, slope_changes, dominant_frequencies, spectral_entropy}) {
      append(row, describe(config, window));
    }
    return row;
  });
}

Values pir_q15(const FeatureSettings& config, Span frame) {
  if (!q15::is_fft_size(config.fft_size)) {
    config.reject(feature_key("fft_size"), "PIR_FE_Q15 needs a power of two from 32 to 8192");
  }
  Values centred(frame.begin(), frame.end());
  for (double& value : centred) value -= 128;  // the middle of an 8-bit converter's range
  return for_each_window(config, centred, [&](Span each) { return fixed_point_row(config, each); });
}

Values spectral_entropy(const FeatureSettings& config, Span frame) {
  const Values bins = half_spectrum(config, frame);
  const double total = std::inner_product(bins.begin(), bins.end(), bins.begin(), 0.0);
  double entropy = 0;
  for (const double bin : bins) {
    const double share = bin * bin / total;
    if (share > 0) entropy -= share * std::log(share);
  }
  return {entropy};
}

Values zero_crossings(const FeatureSettings& /*config*/, Span frame) {
  return {sign_changes(frame) / static_cast<double>(frame.size())};
}

Values dominant_frequencies(const FeatureSettings& config, Span frame) {
  const Values bins = half_spectrum(config, frame);
  std::vector<size_t> order(bins.size() - 1);
  std::iota(order.begin(), order.end(), 1);
  std::ranges::stable_sort(order, {}, [&](size_t bin) { return bins[bin]; });
  const double spacing = config.sampling_rate / 2 / static_cast<double>(order.size());
  return {spacing * static_cast<double>(order[order.size() - 2]),
          spacing * static_cast<double>(order.back())};
}

Values slope_changes(const FeatureSettings& /*config*/, Span frame) {
  const Values steps = differences(frame);
  return {steps.empty() ? 0 : sign_changes(steps) / static_cast<double>(steps.size())};
}

}  // namespace trainhost::statistics
