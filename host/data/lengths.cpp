#include "data/lengths.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "data/features/interpolation.hpp"

namespace trainhost {
namespace {

constexpr double kMostPaddedValues = 0x1p33;

void reject_unequal(const DataSettings& config, const Corpus& corpus) {
  if (config.sequence_length) {
    config.reject("dataset.sequence_length", "this needs unequal_lengths: pad, trim or resample");
  }
  const Recording& first = corpus.recordings[0];
  for (const Recording& recording : corpus.recordings) {
    if (recording.length == first.length) continue;
    reject(
        "{}: has {} rows, but {} has {}; cut both into frames with `{}: [SimpleWindow]` and "
        "frame_size, or set dataset.unequal_lengths to pad, trim or resample",
        corpus.name_of(recording), recording.length, corpus.name_of(first), first.length,
        feature_key("data_proc_transforms"));
  }
}

}  // namespace

int64_t equalize_lengths(const DataSettings& config, std::optional<int64_t> trained_length,
                         Corpus& corpus, Pieces& pieces) {
  if (config.unequal_lengths == "error" || !corpus.fixed_shape.empty()) {
    reject_unequal(config, corpus);
    return corpus.recordings[0].length;
  }
  const auto [shortest, longest] =
      std::ranges::minmax(pieces[config.scores_only ? 2 : 0], {}, &Piece::end);
  const int64_t length = trained_length.value_or(config.sequence_length.value_or(
      config.unequal_lengths == "trim" ? shortest.end : longest.end));
  if (static_cast<double>(length) *
          static_cast<double>(corpus.channels * corpus.recordings.size()) >
      kMostPaddedValues) {
    config.reject("dataset.sequence_length",
                  fmt::format("series of {} would need over 32 GiB; set it lower", length));
  }
  const bool resamples = config.unequal_lengths == "resample";
  int64_t unexpected = 0;  // cut by pad, or padded by trim
  Store<float> values;
  values.reserve(corpus.recordings.size() * corpus.channels * length);
  for (Recording& recording : corpus.recordings) {
    const std::span<const float> own = corpus.values_of(recording);
    if (config.unequal_lengths == "pad" ? recording.length > length : recording.length < length)
      ++unexpected;
    recording.offset = values.size();
    for (auto start = own.begin(); start != own.end(); start += recording.length) {
      std::vector<double> channel(start, start + recording.length);
      if (resamples) channel = stretched(channel, length);
      channel.resize(length);
      for (const double value : channel) values.push_back(static_cast<float>(value));
    }
    recording.length = length;
  }
  corpus.values = std::move(values);
  for (std::vector<Piece>& split : pieces) {
    for (Piece& piece : split) piece.end = length;
  }
  if (!resamples && unexpected > 0) {
    logger().warn("{} series are {} to {} rows; dataset.sequence_length sets that length",
                  unexpected, config.unequal_lengths == "pad" ? "cut" : "padded", length);
  }
  return length;
}

}  // namespace trainhost
