#include "data/choices.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/log.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "config/yaml.hpp"
#include "data/features/audio.hpp"
#include "data/features/frame_chain.hpp"
#include "data/streams.hpp"
#include "formats/series.hpp"

namespace trainhost {
namespace {

constexpr const char* kTaskKey = "common.task_type";
constexpr const char* kAugmentKey = "training.augment_config";

bool may_train(const Recording& recording) {
  return !is_held_out(recording.place);
}

// With a test split of its own, the data spares a validation split only what that needs.
std::string usual_shares(const DataSettings& config, const Corpus& corpus) {
  if (config.folds > 0) return "[0.8, 0.2, 0]";
  const bool has_test = !config.spare_test ||
                        std::ranges::count(corpus.recordings, Place::test, &Recording::place) > 0;
  if (!has_test || config.wants_validation || config.task.reconstructs() || is_framed(config))
    return config.spare_test ? "[0.6, 0.3, 0.1]" : "[0.7, 0.3, 0]";
  const int64_t samples = std::ranges::count_if(corpus.recordings, may_train);
  if (samples >= 11 * kEnoughToJudge) return "[0.9, 0.1, 0]";
  // A dense network learns a small table by heart, unless something stops it.
  return corpus.is_table && samples >= 11 * kEnoughToJudge / 2 ? "[0.8, 0.2, 0]" : "[1, 0, 0]";
}

// TO_Q15 takes values within 1, and FFT_Q15 without it whole numbers of 16 bits.
void fit_into_q15(DataSettings& config, Corpus& corpus) {
  const std::string key = feature_key("scale");
  const bool converts = config.has_transform("TO_Q15");
  if (config.synthetic || config.scores_only || config.skip_train ||
      !(converts || config.has_transform("FFT_Q15")))
    return;
  const double limit = converts ? 1 : 32768;
  const bool centres = config.has_transform("RAW_FE") && config.dc_remove;
  double peak = 0;
  double beyond = 0;
  double count = 0;
  for (const Recording& recording : corpus.recordings) {
    if (!may_train(recording)) continue;
    for (int64_t channel = 0; channel < corpus.channels; ++channel) {
      const auto rows =
          corpus.values_of(recording).subspan(channel * recording.length, recording.length);
      const auto [low, high] = std::ranges::minmax(rows);
      const double centre = centres ? (double{low} + high) / 2 : 0;
      for (const float value : rows) {
        peak = std::max(peak, std::abs(value - centre));
        beyond += std::abs(value - centre) > limit ? 1 : 0;
        ++count;
      }
    }
  }
  if (peak == 0 || (peak <= limit && peak > limit / 256)) return;
  const double factor = std::exp2(std::ceil(std::log2(peak / limit)));
  if (config.is_open(key)) {
    config.choose(key, yaml_real(factor));
    for (float& value : corpus.values) value = static_cast<float>(value / factor);
    return;
  }
  const bool vanishes = peak <= limit / 32768;
  if (beyond == 0 && !vanishes) return;
  const std::string problem = fmt::format(
      "the data reaches {:g} after it, but {} takes values {}, so {}; write {:g}", peak,
      converts ? "TO_Q15" : "FFT_Q15", converts ? "within 1" : "of 16 bits, as whole numbers",
      vanishes ? "all become zeros"
               : fmt::format("{:.2g}% of them {}", 100 * beyond / count,
                             converts ? "are clipped" : "wrap around"),
      config.scale * factor);
  if (vanishes || beyond > count / 2) config.reject(key, problem);
  logger().warn("{}: {}", key, problem);
}

double usual_stride(const DataSettings& config, const Corpus& corpus) {
  constexpr int64_t kEnoughFrames = 50'000;
  if (!config.windowed()) return 0.01;  // which only the PIR statistics read
  const double row = 1 / static_cast<double>(config.frame_size);
  if (config.task.forecasts() || config.anomaly_unit == "row") return row;
  const double quarter = std::max(row, 0.25);
  // Each row has a target of its own to learn from, and a frame without features is only a view.
  if (!config.task.regresses() || has_frame_transforms(config)) return quarter;
  int64_t rows = 0;
  for (const Recording& recording : corpus.recordings) rows += recording.length;
  const int64_t hop = 1 + (rows / kEnoughFrames);
  return std::min(quarter, row * static_cast<double>(hop));
}

// ", label: NAME" for a class that stands for no sound of interest, where the data has one.
std::string label_of_blanks(const Corpus& corpus) {
  const auto found = std::ranges::find_if(corpus.labels, names_background);
  return found == corpus.labels.end() ? "" : ", label: " + yaml_text(*found);
}

// For a model that listens through a sliding window, where a word may stand anywhere or be absent.
// Some copies keep their place or their silence, since the clips that are scored have both.
std::string usual_augmenters(const DataSettings& config, const Corpus& corpus) {
  if (!corpus.has_clips || !config.task.classifies() || !config.dialect.augments_clips ||
      config.scores_only || config.skip_train)
    return "none";
  return fmt::format(
      "{{TimeStretch: {{rate: {{min: 0.85, max: 1.15}}}}, Shift: {{max_shift: 0.1, prob: 0.8}}, "
      "Blank: {{prob: 0.1{}}}, "
      "Noise: {{snr_db: {{min: 5, max: 50}}, color: [white, pink, brown], prob: 0.8}}{}}}",
      label_of_blanks(corpus), config.normalize_audio ? "" : ", Gain: {db: {min: -6, max: 6}}");
}

}  // namespace

void choose_before_reading(DataSettings& config) {
  config.choose(feature_key("resampling"), "filtered");
  config.choose("dataset.duplicates", "drop");
  config.choose("dataset.reading", "inferred");
  config.choose("dataset.missing", config.infers() ? "fill" : "error");
  config.choose(feature_key("target_at"), "end");
  if (config.is_open(feature_key("scale"))) config.scale = 1;
  if (config.synthetic) config.choose(feature_key("sampling_rate"), "1");
}

void choose_sampling_rate(DataSettings& config, std::span<const DataFile> files) {
  const std::string key = feature_key("sampling_rate");
  if (config.is_open(key)) {
    std::vector<int64_t> rates(files.size());
    parallel_for(files.size(), config.num_threads, [&](size_t i) {
      if (files[i].format == Format::sound && !is_held_out(files[i].place))
        rates[i] = rate_of_sound(files[i].path, files[i].name);
    });
    std::erase(rates, 0);
    // Speech needs no more, and a microcontroller has no room for more.
    if (wants_audio_features(config)) rates.push_back(16000);
    config.choose(key, std::to_string(rates.empty() ? 1 : std::ranges::min(rates)));
  }
  if (config.has_transform("Downsample") && config.new_sr > config.sampling_rate)
    config.reject(feature_key("new_sr"), "Downsample needs it to be at most sampling_rate");
}

void choose_from_corpus(DataSettings& config, Corpus& corpus) {
  config.choose(kTaskKey, "classification");
  config.choose(kAugmentKey, usual_augmenters(config, corpus));
  const bool copies_clips = corpus.has_clips && config.augmenters && config.dialect.augments_clips;
  if (!copies_clips) config.choose(feature_key("augment_copies"), "1");
  config.choose("dataset.split_factor", usual_shares(config, corpus));
  config.choose(feature_key("stride_size"), yaml_real(usual_stride(config, corpus)));
  config.choose("dataset.channels_last", "false");
  const bool has_season = config.task.forecasts() && !config.has_transform("Downsample");
  config.choose(feature_key("season"),
                std::to_string(has_season ? corpus.roles.cadence.usual_season() : 1));
  const bool is_scaled =
      config.image_mean != std::vector{0.0} || config.image_scale != std::vector{1.0};
  config.choose("dataset.normalize", corpus.has_pixels && is_scaled ? "none" : "zscore");
  // A file of labelled series holds whole samples; a folder's recordings may want frames.
  const auto differs = [&](const Recording& each) {
    return each.length != corpus.recordings[0].length;
  };
  const bool resamples = !is_framed(config) && !config.task.labels_steps() &&
                         corpus.recordings[0].row >= 0 && !corpus.recordings[0].is_stretch &&
                         std::ranges::any_of(corpus.recordings, differs);
  config.choose("dataset.unequal_lengths", resamples ? "resample" : "error");
  fit_into_q15(config, corpus);
  config.choose(feature_key("scale"), "1");
  if (!config.has_transform("LOG_DB")) config.choose(feature_key("log_threshold"), "1.0e-100");
}

void choose_copies(DataSettings& config, const Corpus& corpus, size_t originals) {
  constexpr int64_t kEnoughCopies = 10'000;
  constexpr int64_t kMostOfAClip = 16;
  constexpr int64_t kMostCopiedValues = int64_t{1} << 26;  // 256 MiB, which raw sound soon reaches
  const std::string key = feature_key("augment_copies");
  if (!config.is_open(key)) return;
  const int64_t clips = std::max<int64_t>(static_cast<int64_t>(originals), 1);
  const int64_t wanted = (kEnoughCopies + clips - 1) / clips;
  const int64_t room = kMostCopiedValues / (clips * sdk::element_count(corpus.fixed_shape));
  config.choose(key, std::to_string(std::clamp<int64_t>(std::min(wanted, room), 1, kMostOfAClip)));
}

void choose_log_threshold(DataSettings& config, const Corpus& corpus, const Framing& framing,
                          std::span<const FrameRun> frame_runs) {
  constexpr size_t kMostRuns = 256;
  constexpr int64_t kFramesOfARun = 16;
  const std::string key = feature_key("log_threshold");
  if (!config.is_open(key)) return;
  FeatureSettings linear = config;
  std::ranges::replace(linear.feat_ext_transform, std::string("LOG_DB"), std::string("CONCAT"));
  const FrameChain chain(linear, framing.size);
  std::vector<double> sizes;  // each frame's median, in each channel
  const size_t training = std::ranges::count(frame_runs, 0, &FrameRun::split);
  for (size_t i = 0; i < training; i += 1 + (training / kMostRuns)) {
    const FrameRun& frame_run = frame_runs[i];
    const Recording& recording = corpus.recordings[frame_run.recording];
    for (int64_t frame = 0; frame < frame_run.frames;
         frame += 1 + (frame_run.frames / kFramesOfARun)) {
      for (int64_t channel = 0; channel < corpus.channels; ++channel) {
        const auto rows = corpus.values_of(recording).subspan(
            (channel * recording.length) + frame_run.first + (frame * framing.hop), framing.size);
        // A sensor at rest says nothing of a signal's size.
        if (std::ranges::count(rows, rows[0]) == std::ssize(rows)) continue;
        std::vector<double> values = chain({rows.begin(), rows.end()});
        std::ranges::sort(values);
        if (const double median = values[values.size() / 2]; median > 0) sizes.push_back(median);
      }
    }
  }
  std::ranges::sort(sizes);
  // The level comes from the quieter frames, so that the floor hides none of their spectrum.
  const double usual = sizes.empty() ? 1 : sizes[sizes.size() / 10];
  config.choose(key, fmt::format("1.0e{:+}", std::lround(std::log10(usual)) - 3));
}

}  // namespace trainhost
