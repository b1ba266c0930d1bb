#include "formats/sound.hpp"

#include "base/installation.hpp"
#include "config/config.hpp"
#include "formats/archive.hpp"
#include "formats/modules.hpp"

namespace trainhost {
namespace {

constexpr const char* kSoundModule = "libtrainhost_sound.so";

modules::Recorded decode_sound(const std::filesystem::path& file, const std::string& name,
                               uint64_t most_values) {
  static auto* const decode = module_function<decltype(modules::trainhost_read_sound)>(
      kSoundModule, "trainhost_read_sound");
  modules::Recorded sound;
  std::string failure;
  decode(file, most_values, sound, failure);
  if (!failure.empty())
    reject("{}: cannot be read as sound ({}); save it again as WAV, or remove it", name, failure);
  return sound;
}

}  // namespace

int64_t rate_of_sound(const std::filesystem::path& file, const std::string& name) {
  return decode_sound(file, name, 0).rate;
}

Sound read_sound(const std::filesystem::path& file, const std::string& name,
                 std::optional<double> rate) {
  // Some recorders count the header into the size of the sound.
  constexpr uint64_t kLargestHeader = 128;
  constexpr double kMostUpsampling = 64;
  modules::Recorded recorded = decode_sound(file, name, most_values_in(file));
  if (recorded.missing_bytes > kLargestHeader)
    reject("{}: is cut short by {} bytes of sound; copy it again", name, recorded.missing_bytes);
  if (recorded.values.empty()) reject("{}: holds no sound; remove it", name);
  const size_t channels = recorded.channels;
  for (size_t i = 0; i < recorded.values.size(); ++i)
    checked_float(recorded.values[i],
                  [&] { return fmt::format("{}: sample {}", name, i / channels); });
  const auto own_rate = static_cast<double>(recorded.rate);
  Sound sound{{}, rate.value_or(own_rate)};
  if (sound.rate > kMostUpsampling * own_rate) {
    reject("{}: its rate is under a {}th of {}; correct one", name, kMostUpsampling,
           feature_key("sampling_rate"));
  }
  if (sound.rate != own_rate) {
    static auto* const resample = module_function<decltype(modules::trainhost_resample_sound)>(
        kSoundModule, "trainhost_resample_sound");
    std::string failure;
    resample(recorded, sound.rate, failure);
    if (!failure.empty())
      reject("{}: cannot be resampled ({}); correct {}", name, failure,
             feature_key("sampling_rate"));
  }
  const size_t length = recorded.values.size() / channels;
  sound.series.channels = recorded.channels;
  sound.series.length = static_cast<int64_t>(length);
  sound.series.values.resize(recorded.values.size());
  for (size_t step = 0; step < length; ++step) {
    for (size_t channel = 0; channel < channels; ++channel)
      sound.series.values[(channel * length) + step] = recorded.values[(step * channels) + channel];
  }
  return sound;
}

}  // namespace trainhost
