// tsaug's augmenters, each of which changes one channel at a time.
#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>

#include "base/text.hpp"
#include "data/features/augmenter_kinds.hpp"
#include "data/features/interpolation.hpp"

namespace trainhost {
namespace {

using Values = std::vector<double>;
using Change = std::function<void(Values&, Random&)>;

double range_of(const Values& values) {
  const auto [low, high] = std::ranges::minmax(values);
  return high - low;
}

// How noise or drift joins a value.
std::function<void(Values&, const Values&, Random&)> disturbance(
    const AugmenterArguments& arguments) {
  return [kind = arguments.word("kind", {"additive", "multiplicative"}),
          normalizes = arguments.on("normalize", true)](Values& values, const Values& amounts,
                                                        Random& random) {
    const bool adds = kind(random) == "additive";
    const double unit = normalizes ? range_of(values) : 1;
    for (size_t i = 0; i < values.size(); ++i) values[i] += amounts[i] * (adds ? unit : values[i]);
  };
}

Change add_noise(const AugmenterArguments& arguments) {
  return [loc = arguments.real("loc", 0, {-1e30, 1e30}),
          scale = arguments.real("scale", 0.1, {0, 1e30}),
          distribution = arguments.word("distr", {"gaussian", "laplace", "uniform"}),
          disturb = disturbance(arguments)](Values& values, Random& random) {
    const std::string shape = distribution(random);
    const double mean = loc(random);
    const double deviation = scale(random);
    const auto standard = [&] {
      if (shape == "gaussian") return random.normal();
      if (shape == "uniform") return std::numbers::sqrt3 * random.uniform(-1, 1);
      const double size = -std::log(1 - random.uniform()) / std::numbers::sqrt2;
      return random.below(2) == 0 ? size : -size;
    };
    Values noise(values.size());
    for (double& amount : noise) amount = mean + (deviation * standard());
    disturb(values, noise, random);
  };
}

Change convolve(const AugmenterArguments& arguments) {
  return [window = arguments.word("window", {"hann", "hamming", "boxcar"}),
          size = arguments.count("size", 7, arguments.form.rows)](Values& values, Random& random) {
    static const std::map<std::string, double> levels{
        {"hann", 0.5}, {"hamming", 0.54}, {"boxcar", 1}};
    const double level = levels.at(window(random));
    Values weights(size(random), 1);
    for (size_t i = 0; weights.size() > 2 && i < weights.size(); ++i) {
      const double turns = static_cast<double>(i) / static_cast<double>(weights.size() - 1);
      weights[i] = level - ((1 - level) * std::cos(2 * std::numbers::pi * turns));
    }
    const double total = std::reduce(weights.begin(), weights.end());
    Values result(values.size());
    const int64_t length = std::ssize(values);
    for (int64_t row = 0; row < length; ++row) {
      for (int64_t i = 0; i < std::ssize(weights); ++i) {
        const int64_t at = std::clamp<int64_t>(row + i - (std::ssize(weights) / 2), 0, length - 1);
        result[row] += weights[i] * values[at] / total;
      }
    }
    values = std::move(result);
  };
}

Draw<size_t> required_size(const AugmenterArguments& arguments) {
  if (arguments.setting.find("size") == nullptr) arguments.setting.reject("needs a size, in rows");
  return arguments.count("size", 1, arguments.form.rows);
}

Change crop(const AugmenterArguments& arguments) {
  const Setting* resize = arguments.setting.find("resize");
  if (resize != nullptr && resize->as_integer(1, 1 << 30) != arguments.form.rows) {
    resize->reject("a crop is stretched back to frame_size; remove this");
  }
  return [size = required_size(arguments)](Values& values, Random& random) {
    const size_t kept = size(random);
    const size_t start = random.below(values.size() - kept + 1);
    values = stretched(std::span(values).subspan(start, kept), values.size());
  };
}

Change drift(const AugmenterArguments& arguments) {
  return [most = arguments.real("max_drift", 0.5, {0, 1e30}),
          points = arguments.count("n_drift_points", 3, 1000),
          disturb = disturbance(arguments)](Values& values, Random& random) {
    Values walk(points(random) + 2);
    for (size_t i = 1; i < walk.size(); ++i) walk[i] = walk[i - 1] + random.normal();
    const double factor =
        most(random) / std::abs(std::ranges::max(walk, {}, [](double x) { return std::abs(x); }));
    for (double& point : walk) point *= factor;
    disturb(values, stretched(walk, values.size()), random);
  };
}

Change dropout(const AugmenterArguments& arguments) {
  const Setting* given = arguments.setting.find("fill");
  const bool is_word =
      given == nullptr || given->is("ffill") || given->is("bfill") || given->is("mean");
  const std::string fill = given == nullptr ? "ffill" : lowercase(trimmed(given->text));
  const double constant = is_word ? 0 : given->as_real({-1e30, 1e30});
  return [=, share = arguments.real("p", 0.05, {0, 1}),
          size = arguments.count("size", 1, arguments.form.rows)](Values& values, Random& random) {
    const size_t width = size(random);
    const double chance = share(random) / static_cast<double>(width);
    const double mean =
        std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
    if (fill == "bfill") std::ranges::reverse(values);
    for (size_t row = 1; row + width <= values.size(); ++row) {
      if (random.uniform() >= chance) continue;
      const double known = fill == "mean" ? mean : values[row - 1];
      std::ranges::fill(std::span(values).subspan(row, width), is_word ? known : constant);
    }
    if (fill == "bfill") std::ranges::reverse(values);
  };
}

Change pool(const AugmenterArguments& arguments) {
  return [kind = arguments.word("kind", {"ave", "max", "min"}),
          size = arguments.count("size", 2, arguments.form.rows)](Values& values, Random& random) {
    const std::string how = kind(random);
    const size_t width = size(random);
    for (size_t start = 0; start < values.size(); start += width) {
      const auto part = std::span(values).subspan(start, std::min(width, values.size() - start));
      double pooled = std::reduce(part.begin(), part.end()) / static_cast<double>(part.size());
      if (how != "ave") pooled = how == "max" ? std::ranges::max(part) : std::ranges::min(part);
      std::ranges::fill(part, pooled);
    }
  };
}

Change quantize(const AugmenterArguments& arguments) {
  return [count = arguments.count("n_levels", 10, 1 << 24),
          how = arguments.word("how", {"uniform", "quantile"})](Values& values, Random& random) {
    const auto levels = static_cast<double>(count(random));
    Values sorted = values;
    std::ranges::sort(sorted);
    if (sorted.front() == sorted.back()) return;
    const bool evenly = how(random) == "uniform";
    const auto last = static_cast<double>(sorted.size() - 1);
    for (double& value : values) {
      const auto rank =
          static_cast<double>(std::ranges::lower_bound(sorted, value) - sorted.begin());
      const double share =
          evenly ? (value - sorted.front()) / (sorted.back() - sorted.front()) : rank / last;
      const double middle = (std::min(std::floor(share * levels), levels - 1) + 0.5) / levels;
      value = evenly ? std::lerp(sorted.front(), sorted.back(), middle)
                     : interpolate(sorted, middle * last);
    }
  };
}

Change resize(const AugmenterArguments& arguments) {
  return [size = required_size(arguments)](Values& values, Random& random) {
    values = stretched(stretched(values, size(random)), values.size());
  };
}

Change reverse(const AugmenterArguments& /*arguments*/) {
  return [](Values& values, Random& /*random*/) { std::ranges::reverse(values); };
}

Change time_warp(const AugmenterArguments& arguments) {
  return [changes = arguments.count("n_speed_change", 3, 1000),
          most = arguments.real("max_speed_ratio", 3, {1, 1e6})](Values& values, Random& random) {
    const double ratio = most(random);
    Values times(changes(random) + 2);
    for (size_t i = 1; i < times.size(); ++i) times[i] = times[i - 1] + random.uniform(1, ratio);
    const double factor = static_cast<double>(values.size() - 1) / times.back();
    Values result = stretched(times, values.size());
    for (double& value : result) value = interpolate(values, value * factor);
    values = std::move(result);
  };
}

// `kApart` is the default of per_channel. Channels that are not apart get the same draws.
template <Change (*kRead)(const AugmenterArguments&), bool kApart = false>
CopyChange each_channel(const AugmenterArguments& arguments) {
  return [change = kRead(arguments), apart = arguments.on("per_channel", kApart)](
             AugmentedCopy& copy, uint64_t stream) {
    for (size_t channel = 0; channel < copy.frame.size(); ++channel) {
      Random own(stream, Random::Purpose::augmentation, apart ? channel : 0);
      change(copy.frame[channel], own);
    }
  };
}

}  // namespace

AugmenterKinds tsaug_augmenters() {
  AugmenterKinds kinds{
      {"AddNoise", {each_channel<add_noise, true>, {"loc", "scale", "distr", "kind", "normalize"}}},
      {"Convolve", {each_channel<convolve>, {"window", "size"}}},
      {"Crop", {each_channel<crop>, {"size", "resize"}}},
      {"Drift", {each_channel<drift, true>, {"max_drift", "n_drift_points", "kind", "normalize"}}},
      {"Dropout", {each_channel<dropout>, {"p", "size", "fill"}}},
      {"Pool", {each_channel<pool>, {"kind", "size"}}},
      {"Quantize", {each_channel<quantize>, {"n_levels", "how"}}},
      {"Resize", {each_channel<resize>, {"size"}}},
      {"Reverse", {each_channel<reverse>, {}}},
      {"TimeWarp", {each_channel<time_warp>, {"n_speed_change", "max_speed_ratio"}}}};
  for (auto& [name, kind] : kinds) kind.arguments.emplace_back("per_channel");
  return kinds;
}

}  // namespace trainhost
