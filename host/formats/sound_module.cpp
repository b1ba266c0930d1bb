// libtrainhost_sound: sound files through libsndfile, and other rates through soxr.
#include <sndfile.h>
#include <soxr.h>

#include <array>
#include <cmath>
#include <cstdio>
#include <memory>
#include <mutex>

#include "formats/modules.hpp"

namespace trainhost::modules {
namespace {

// libsndfile reads what there is, and only its log says "data : 800 (should be 756)".
uint64_t missing_bytes(SNDFILE* file) {
  std::array<char, 4096> log{};
  sf_command(file, SFC_GET_LOG_INFO, log.data(), log.size() - 1);
  const std::string_view text(log.data());
  const size_t start = text.find("\ndata : ");
  if (start == std::string_view::npos) return 0;
  char* rest = nullptr;
  const uint64_t promised = std::strtoull(log.data() + start + 8, &rest, 10);
  constexpr std::string_view kCorrection = " (should be ";
  // A program that wrote to a pipe could not go back to fill in the size.
  if (!std::string_view(rest).starts_with(kCorrection) || promised >= 0x7FFF0000) return 0;
  return promised -
         std::min<uint64_t>(promised, std::strtoull(rest + kCorrection.size(), nullptr, 10));
}

}  // namespace

void trainhost_read_sound(const std::string& path, uint64_t most_values, Recorded& sound,
                          std::string& failure) {
  SF_INFO facts{};
  std::unique_ptr<SNDFILE, decltype(&sf_close)> file(nullptr, sf_close);
  {
    static std::mutex mutex;  // the reason for a failed opening is a global
    const std::scoped_lock lock(mutex);
    file.reset(sf_open(path.c_str(), SFM_READ, &facts));
    if (!file) failure = sf_strerror(nullptr);
  }
  if (!file) return;
  sound = {facts.samplerate, facts.channels, missing_bytes(file.get()), {}};
  constexpr sf_count_t kStepsAtOnce = 4096;
  for (sf_count_t steps = kStepsAtOnce; most_values > 0 && steps == kStepsAtOnce;) {
    const size_t size = sound.values.size();
    if (size > most_values) {
      failure = "it expands to over " + std::to_string(most_values) + " values";
      return;
    }
    sound.values.resize(size + (kStepsAtOnce * facts.channels));
    steps = sf_readf_float(file.get(), &sound.values[size], kStepsAtOnce);
    sound.values.resize(size + (steps * facts.channels));
  }
  if (sf_error(file.get()) != SF_ERR_NO_ERROR) failure = sf_strerror(file.get());
}

void trainhost_resample_sound(Recorded& sound, double rate, std::string& failure) {
  const size_t steps = sound.values.size() / sound.channels;
  const auto from = static_cast<double>(sound.rate);
  const auto length =
      static_cast<size_t>(std::ceil((static_cast<double>(steps) * rate / from) - 1e-9));
  std::vector<float> values(length * sound.channels);
  const soxr_error_t error =
      soxr_oneshot(from, rate, sound.channels, sound.values.data(), steps, nullptr, values.data(),
                   length, nullptr, nullptr, nullptr, nullptr);
  if (error != nullptr) failure = error;
  sound.values = std::move(values);
}

}  // namespace trainhost::modules
