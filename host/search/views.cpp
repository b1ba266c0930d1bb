#include "search/views.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/clock.hpp"
#include "base/digest.hpp"
#include "base/failure.hpp"
#include "base/log.hpp"
#include "data/features/frame_chain.hpp"
#include "search/answers.hpp"
#include "search/framings.hpp"
#include "train/evaluation.hpp"

namespace trainhost {
namespace {

// So many values are read in about a tenth of a second.
constexpr double kValuesForASecond = 300'000;
constexpr double kPixelsForAValue = 8;  // that are decoded in the time of reading one
constexpr int64_t kShortestForSpectra = 32;

// The folds take the place of a validation split, unless the config asks for one.
ConfigValues split_keys(const Config& config, const Corpus& corpus) {
  const std::string key = "dataset.split_factor";
  if (!config.is_open(key) || config.wants_validation || !config.split_rows.empty()) return {};
  const bool is_tested = !config.spare_test || config.folds > 0 ||
                         std::ranges::count(corpus.recordings, Place::test, &Recording::place) > 0;
  return {{key, is_tested ? "[1, 0, 0]" : propose_shares(config, corpus)}};
}

// `corpus` may have been read with just these keys but for the split's.
void add_view(const Brief& brief, const ConfigValues& keys, const ConfigValues& choices,
              std::optional<Corpus> corpus, Clock::time_point start, std::deque<View>& views) {
  Config config = brief.config_with(keys);
  config.adopt(choices);
  config.wants_folds = true;
  if (!corpus) corpus = load_corpus(config, {});
  Dataset dataset = prepare_dataset(config, std::move(*corpus), nullptr);
  dataset.load_seconds = seconds_since(start);
  // The winner's run is not to be the first to refuse these keys.
  const HeldOut for_the_winner(config, config, dataset);
  if (Folds(dataset, config.conformal).count == 0) {
    config.reject(
        "dataset.input_data_path",
        fmt::format("there is too little training data to hold any out; add {}",
                    config.task.forecasts()       ? "rows, or shorten forecast_horizon"
                    : dataset.split_by == "group" ? "groups, or set dataset.group_column: none"
                                                  : "some"));
  }
  views.emplace_back(keys, std::move(config), std::move(dataset));
}

}  // namespace

View::View(ConfigValues own_keys, Config own_config, Dataset data)
    : keys(std::move(own_keys)),
      config(std::move(own_config)),
      dataset(std::make_shared<Dataset>(std::move(data))),
      ground(config, *dataset),
      truths(held_truths(*dataset, ground.folds)) {}

std::string View::describe() const {
  std::vector<std::string> parts;
  if (keys.contains(feature_key("frame_size")))
    parts.push_back(fmt::format("frames of {}", dataset->frame_size));
  if (keys.contains(feature_key("image_width")))
    parts.push_back(fmt::format("images of {} by {}", keys.at(feature_key("image_width")),
                                keys.at(feature_key("image_height"))));
  else if (keys.contains(feature_key("feat_ext_transform")))
    parts.emplace_back("spectra");
  return fmt::to_string(fmt::join(parts, ", "));
}

std::string View::kind() const {
  if (dataset->task.labels_steps()) return "steps";
  if (dataset->task.forecasts()) return "forecasts";
  if (dataset->input_kind == "audio") return "sounds";
  const size_t rank = dataset->sample_shape.size();
  return rank == 1 ? "tables" : (rank == 2 ? "series" : "images");
}

std::string data_digest(const std::deque<View>& views) {
  Digest digest;
  for (const View& view : views) {
    digest.add(view.describe());
    for (const SourceDigest& source : view.dataset->sources) digest.add(source.digest);
  }
  return digest.hex();
}

Demand measure_demand(const PreparedMember& member, const View& view, const Target& target) {
  return demand_of({member.config, member.config, *view.dataset}, member.model, member.config,
                   target);
}

std::deque<View> load_views(const Brief& brief, double seconds) {
  const Clock::time_point start = Clock::now();
  const ImageSizes images = propose_image_sizes(brief);
  Config read = images.keys.empty() ? brief.config : brief.config_with(images.keys.front());
  std::optional<Corpus> corpus = load_corpus(read, {});
  std::vector<ConfigValues> framings =
      images.keys.empty() ? propose_framings(brief, read, *corpus) : images.keys;
  const ConfigValues split = split_keys(brief.config, *corpus);
  const double values =
      std::max(static_cast<double>(corpus->values.size()), images.pixels / kPixelsForAValue);
  if (images.keys.empty() && !framings.front().empty()) corpus.reset();
  for (ConfigValues& keys : framings) keys.insert(split.begin(), split.end());

  std::deque<View> views;
  const std::vector<std::string> said = take_warnings();
  for (std::optional<Failure> refusal; views.empty();) {
    try {
      const ConfigValues choices = corpus ? read.choices : ConfigValues();
      const auto add = [&] {
        add_view(brief, framings.front(), choices, std::exchange(corpus, {}), start, views);
      };
      for (const std::string& warning : quietly(add)) {
        if (std::ranges::count(said, warning) == 0) logger().warn("{}", warning);
      }
    } catch (const Failure& failure) {
      if (!refusal) refusal = failure;
      framings.erase(framings.begin());
      if (framings.empty() || failure.code() != ExitCode::bad_input) throw Failure(*refusal);
    }
  }
  const View& first = views.front();
  if (brief.is_for_chip() && first.kind() == "series" && first.dataset->input_kind == "series" &&
      first.config.feat_ext_transform.empty() && first.dataset->frame_size >= kShortestForSpectra) {
    ConfigValues spectra = framings.front();
    spectra[feature_key("feat_ext_transform")] =
        "[WINDOWING, RAW_FE, FFT_FE, FFT_POS_HALF, ABS, LOG_DB]";
    spectra[feature_key("dc_remove")] = "true";
    spectra["dataset.cache"] = "false";
    framings.insert(framings.begin() + std::min<ptrdiff_t>(2, std::ssize(framings)), spectra);
  }
  for (size_t i = 1;
       i < framings.size() && static_cast<double>(i) * values <= seconds * kValuesForASecond; ++i) {
    try {
      quietly([&] { add_view(brief, framings[i], {}, std::nullopt, Clock::now(), views); });
    } catch (const Failure& failure) {
      // Bad input means that the data does not allow this view.
      if (failure.code() != ExitCode::bad_input) throw;
    }
  }
  return views;
}

}  // namespace trainhost
