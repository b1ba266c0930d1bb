// The augmenters that stand for what a signal meets in the field.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/suggestion.hpp"
#include "base/text.hpp"
#include "data/features/augmenter_kinds.hpp"
#include "data/features/noise.hpp"
#include "data/features/time_stretch.hpp"

namespace trainhost {
namespace {

using Values = std::vector<double>;

constexpr Bounds kDecibels{-200, 200};
// A mounting, a gain or a lost band does not change from one frame of a sample to the next.
constexpr int64_t kSteadySamples = 8;

// Rows [first, end).
struct Extent {
  int64_t first = 0;
  int64_t end = 0;
};

// A clip's sound lies between the zeros that pad it. A series fills its frame.
Extent extent_of(const Frame& frame, bool is_clip) {
  const auto is_silent = [&](int64_t row) {
    return is_clip && std::ranges::all_of(frame, [&](const Values& own) { return own[row] == 0; });
  };
  Extent extent{0, std::ssize(frame[0])};
  while (extent.end > 0 && is_silent(extent.end - 1)) --extent.end;
  while (extent.first < extent.end && is_silent(extent.first)) ++extent.first;
  return extent;
}

double mean_level(std::span<const double> values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

double power_around_mean(std::span<const double> values) {
  // The mean of equal values may be rounded, which would leave a power to be scaled up.
  if (std::ranges::adjacent_find(values, std::not_equal_to()) == values.end()) return 0;
  const double mean = mean_level(values);
  double sum = 0;
  for (const double value : values) sum += (value - mean) * (value - mean);
  return sum / static_cast<double>(values.size());
}

// Adds `noise` without its mean, at exactly `snr_db` below the channel's signal.
void mix_in(AugmentedCopy& copy, size_t channel, const Values& noise, double snr_db) {
  const double power = power_around_mean(noise);
  if (power == 0) return;
  const double factor = std::sqrt(copy.powers[channel] / power) * std::pow(10, -snr_db / 20);
  const double mean = mean_level(noise);
  for (size_t row = 0; row < noise.size(); ++row)
    copy.frame[channel][row] += factor * (noise[row] - mean);
}

Augmenter noise_at_ratio(const AugmenterArguments& arguments) {
  return [ratio = arguments.ranged("snr_db", 10, 40, kDecibels),
          color = arguments.word("color", {"white", "pink", "brown", "blue"})](AugmentedCopy& copy,
                                                                               Random& random) {
    static const std::map<std::string, double> slopes{
        {"white", 0}, {"pink", -1}, {"brown", -2}, {"blue", 1}};
    const double snr_db = ratio(random);
    const double slope = slopes.at(color(random));
    for (size_t channel = 0; channel < copy.frame.size(); ++channel)
      mix_in(copy, channel, colored_noise(copy.frame[channel].size(), slope, random), snr_db);
  };
}

Augmenter mix_background(const AugmenterArguments& arguments) {
  return [ratio = arguments.ranged("snr_db", 5, 30, kDecibels), all = arguments.form.backgrounds](
             AugmentedCopy& copy, Random& random) {
    const double snr_db = ratio(random);
    const Series& background = all[random.below(all.size())];
    const size_t length = background.length;
    Values part(copy.frame[0].size());
    // Only a recording that is too short is looped, since its seam is a click.
    const size_t start = random.below(length >= part.size() ? length - part.size() + 1 : length);
    for (size_t channel = 0; channel < copy.frame.size(); ++channel) {
      const float* values = &background.values[channel % background.channels * length];
      for (size_t row = 0; row < part.size(); ++row) part[row] = values[(start + row) % length];
      mix_in(copy, channel, part, snr_db);
    }
  };
}

Augmenter change_gain(const AugmenterArguments& arguments) {
  return [decibels = arguments.ranged("db", -6, 6, kDecibels),
          apart = arguments.on("per_channel", false)](AugmentedCopy& copy, Random& random) {
    double factor = 1;
    for (size_t channel = 0; channel < copy.frame.size(); ++channel) {
      if (channel == 0 || apart) factor = std::pow(10, decibels(random) / 20);
      for (double& value : copy.frame[channel]) value *= factor;
      copy.powers[channel] *= factor * factor;
    }
  };
}

// Later by `rows`, or earlier if that is negative.
void delay(Frame& frame, int64_t rows, const std::string& fill) {
  const bool wraps = fill == "wrap";
  const bool holds = fill == "edge";
  for (Values& channel : frame) {
    const Values before = channel;
    const int64_t length = std::ssize(before);
    for (int64_t row = 0; row < length; ++row) {
      const int64_t from = wraps ? (((row - rows) % length) + length) % length : row - rows;
      const int64_t nearest = std::clamp<int64_t>(from, 0, length - 1);
      channel[row] = from == nearest || holds ? before[nearest] : 0;
    }
  }
}

Augmenter shift_in_time(const AugmenterArguments& arguments) {
  const bool is_clip = arguments.form.is_clip();
  std::vector<std::string> fills{"edge", "zero", "wrap"};
  if (is_clip) std::swap(fills[0], fills[1]);
  const bool anywhere = arguments.on("anywhere", is_clip);
  if (anywhere && !is_clip)
    arguments.setting.reject("anywhere is for clips, since a series fills its frame; remove it");
  return [anywhere, share = arguments.real("max_shift", 0.1, {0, 1}),
          fill = arguments.word("fill", fills)](AugmentedCopy& copy, Random& random) {
    const int64_t length = std::ssize(copy.frame[0]);
    const int64_t most = std::llround(share(random) * static_cast<double>(length));
    const Extent sound = extent_of(copy.frame, anywhere);
    // The sound leaves the window only as far as the room within it falls short of the shifts.
    const int64_t room = length - (sound.end - sound.first);
    const int64_t overhang = std::max<int64_t>(0, most - (room / 2));
    const int64_t start = static_cast<int64_t>(random.below(room + (2 * overhang) + 1)) - overhang;
    delay(copy.frame, start - sound.first, fill(random));
  };
}

Augmenter stretch_in_time(const AugmenterArguments& arguments) {
  // A grain of twice this holds two periods of a deep voice.
  constexpr double kHopSeconds = 0.015;
  const bool is_clip = arguments.form.is_clip();
  const bool keeps_pitch = arguments.on("keep_pitch", false);
  if (keeps_pitch && !is_clip) arguments.setting.reject("keep_pitch is for clips; remove it");
  const int64_t hop = std::max<int64_t>(1, std::llround(kHopSeconds * arguments.form.clip_rate));
  return [=, rate = arguments.ranged("rate", 0.9, 1.1, {0.25, 4})](AugmentedCopy& copy,
                                                                   Random& random) {
    const auto [first, end] = extent_of(copy.frame, is_clip);
    // A short clip starts its window, and must not grow out of it there.
    const bool is_whole = end - first == std::ssize(copy.frame[0]);
    const double anchor = is_whole ? static_cast<double>(end - 1) / 2 : static_cast<double>(first);
    copy.frame = keeps_pitch ? change_tempo(copy.frame, rate(random), anchor, hop)
                             : change_speed(copy.frame, rate(random), anchor);
  };
}

using Axes = std::array<size_t, 3>;
using Rotation = std::array<std::array<double, 3>, 3>;

size_t channel_called(const Setting& name, const CopyForm& form) {
  const auto found = std::ranges::find(form.channel_names, name.as_text());
  if (found != form.channel_names.end()) return found - form.channel_names.begin();
  if (!parse_real(name.text) && !form.channel_names.empty()) {
    name.reject("the data has no channel " + quote(name.text) + "; " +
                suggest(name.text, form.channel_names));
  }
  return name.as_integer(0, form.channels - 1);
}

std::vector<Axes> read_axes(const Setting& setting, const CopyForm& form) {
  std::vector<Axes> all;
  const Setting* given = setting.find("axes");
  if (given == nullptr) {
    if (form.channels % 3 != 0) {
      setting.reject(fmt::format("the data has {}; name each x, y and z, as in axes: [[0, 1, 2]]",
                                 counted(form.channels, "channel")));
    }
    for (size_t x = 0; std::cmp_less(x, form.channels); x += 3) all.push_back({x, x + 1, x + 2});
    return all;
  }
  const bool is_nested = !given->as_list().empty() && given->items[0].kind == Setting::Kind::list;
  std::vector<bool> is_taken(form.channels);
  for (const Setting& triple : is_nested ? std::span(given->items) : std::span(given, 1)) {
    if (triple.as_list().size() != 3) triple.reject("name three channels, such as [0, 1, 2]");
    Axes& axes = all.emplace_back();
    for (size_t i = 0; i < axes.size(); ++i) {
      axes[i] = channel_called(triple.items[i], form);
      if (is_taken[axes[i]]) triple.items[i].reject("this channel is listed twice; remove one");
      is_taken[axes[i]] = true;
    }
  }
  return all;
}

// Rodrigues' formula, about an axis that is drawn evenly from the sphere.
Rotation random_rotation(double angle, Random& random) {
  const double z = random.uniform(-1, 1);
  const double longitude = random.uniform(0, 2 * std::numbers::pi);
  const double x = std::sqrt(1 - (z * z)) * std::cos(longitude);
  const double y = std::sqrt(1 - (z * z)) * std::sin(longitude);
  const std::array axis{x, y, z};
  const Rotation cross{{{0, -z, y}, {z, 0, -x}, {-y, x, 0}}};
  Rotation rotation{};
  for (size_t i = 0; i < 3; ++i) {
    for (size_t j = 0; j < 3; ++j)
      rotation[i][j] =
          (std::sin(angle) * cross[i][j]) + ((1 - std::cos(angle)) * axis[i] * axis[j]);
    rotation[i][i] += std::cos(angle);
  }
  return rotation;
}

// The sensors of one device turn together.
Augmenter rotate_axes(const AugmenterArguments& arguments) {
  if (arguments.form.is_clip())
    arguments.setting.reject("this turns a sensor's three axes, which a clip lacks; remove it");
  return [all = read_axes(arguments.setting, arguments.form),
          most = arguments.real("max_degrees", 15, {0, 180})](AugmentedCopy& copy, Random& random) {
    const double degrees = random.uniform(0, most(random));
    const Rotation rotation = random_rotation(degrees * std::numbers::pi / 180, random);
    Frame& frame = copy.frame;
    for (const Axes& axes : all) {
      for (size_t row = 0; row < frame[0].size(); ++row) {
        const std::array before{frame[axes[0]][row], frame[axes[1]][row], frame[axes[2]][row]};
        for (size_t i = 0; i < 3; ++i)
          frame[axes[i]][row] =
              std::inner_product(before.begin(), before.end(), rotation[i].begin(), 0.0);
      }
      for (const size_t channel : axes) copy.powers[channel] = power_around_mean(frame[channel]);
    }
  };
}

Draw<std::vector<Stripe>> read_stripes(const AugmenterArguments& arguments) {
  return [most = arguments.real("max_width", 0.1, {0, 1}),
          count = arguments.count("count", 1, 100)](Random& random) {
    std::vector<Stripe> stripes(count(random));
    for (Stripe& stripe : stripes) {
      const double width = random.uniform(0, most(random));
      const double first = random.uniform(0, 1 - width);
      stripe = {first, first + width};
    }
    return stripes;
  };
}

Augmenter mask_frequencies(const AugmenterArguments& arguments) {
  if (!arguments.form.has_spectra) {
    arguments.setting.reject(
        "this needs spectra: MFCC, or FFT_FE or FFT_Q15 without a statistic; add those, or remove "
        "it");
  }
  return [stripes = read_stripes(arguments)](AugmentedCopy& copy, Random& random) {
    copy.masks.frequencies = stripes(random);
  };
}

// A sample's time is its frames where it has several, and else its rows.
Augmenter mask_times(const AugmenterArguments& arguments) {
  const CopyForm& form = arguments.form;
  const bool has_frames = form.is_clip() ? form.has_spectra : form.joined > 1;
  return [has_frames, stripes = read_stripes(arguments)](AugmentedCopy& copy, Random& random) {
    Masks masks{stripes(random), {}};
    if (has_frames) {
      copy.masks.times = std::move(masks.times);
      return;
    }
    for (Values& channel : copy.frame) masks.apply(channel, 1, 0, std::ssize(channel));
  };
}

// The first rows of a sound that hold at most `share` of both its energy and its duration. The
// duration leaves out a hundredth of the energy at each end, where a recording has only its noise.
int64_t rows_of_scrap(const Frame& frame, double share) {
  Values reached(frame[0].size());  // the energy up to each row
  for (const Values& channel : frame) {
    for (size_t row = 0; row < reached.size(); ++row) reached[row] += channel[row] * channel[row];
  }
  std::partial_sum(reached.begin(), reached.end(), reached.begin());
  const auto row_at = [&](double part) {
    return static_cast<double>(std::ranges::lower_bound(reached, part * reached.back()) -
                               reached.begin());
  };
  return std::llround(std::min(row_at(share), std::lerp(row_at(0.01), row_at(0.99), share)));
}

// What a sliding window holds as a sound comes in at its end, or leaves at its start.
void leave_scrap(Frame& frame, double share, bool is_leaving) {
  if (is_leaving) std::ranges::for_each(frame, std::ranges::reverse);
  delay(frame, std::ssize(frame[0]) - rows_of_scrap(frame, share), "zero");
  if (is_leaving) std::ranges::for_each(frame, std::ranges::reverse);
}

// Labels that are drawn evenly teach what an even spread of probability would, with any loss.
Augmenter make_blank(const AugmenterArguments& arguments) {
  const std::span<const std::string> classes = arguments.form.classes;
  if (!arguments.form.is_clip() || classes.empty())
    arguments.setting.reject("this is for the classification of clips; remove it");
  std::optional<int64_t> label;
  if (const Setting* given = arguments.setting.find("label")) {
    const auto found = std::ranges::find(classes, given->as_text());
    if (found == classes.end())
      given->reject("the data has no class " + quote(given->text) + "; " +
                    suggest(given->text, classes));
    label = found - classes.begin();
  }
  return [label, count = classes.size(), most = arguments.real("max_scrap", 0.3, {0, 1})](
             AugmentedCopy& copy, Random& random) {
    copy.label = label.value_or(random.below(count));
    const double share = random.below(2) == 0 ? 0 : random.uniform(0, most(random));
    leave_scrap(copy.frame, share, random.below(2) == 0);
  };
}

template <Augmenter (*kRead)(const AugmenterArguments&)>
CopyChange whole_copy(const AugmenterArguments& arguments) {
  return [change = kRead(arguments)](AugmentedCopy& copy, uint64_t stream) {
    Random own(stream, Random::Purpose::augmentation, 0);
    change(copy, own);
  };
}

}  // namespace

AugmenterKinds field_augmenters() {
  return {{"Background", {whole_copy<mix_background>, {"path", "snr_db"}}},
          {"Blank", {whole_copy<make_blank>, {"max_scrap", "label"}, 0, 0.1}},
          {"FrequencyMask", {whole_copy<mask_frequencies>, {"max_width", "count"}, kSteadySamples}},
          {"Gain", {whole_copy<change_gain>, {"db", "per_channel"}, kSteadySamples}},
          {"Noise", {whole_copy<noise_at_ratio>, {"snr_db", "color"}}},
          {"Rotate", {whole_copy<rotate_axes>, {"max_degrees", "axes"}, kSteadySamples}},
          {"Shift", {whole_copy<shift_in_time>, {"max_shift", "fill", "anywhere"}}},
          {"TimeMask", {whole_copy<mask_times>, {"max_width", "count"}, 1}},
          {"TimeStretch", {whole_copy<stretch_in_time>, {"rate", "keep_pitch"}}}};
}

std::vector<double> signal_powers(const Frame& frame, bool is_clip) {
  const Extent sound = extent_of(frame, is_clip);
  std::vector<double> powers;
  powers.reserve(frame.size());
  for (const Values& channel : frame)
    powers.push_back(
        power_around_mean(std::span(channel).subspan(sound.first, sound.end - sound.first)));
  return powers;
}

}  // namespace trainhost
