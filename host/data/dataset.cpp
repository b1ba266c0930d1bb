#include "data/dataset.hpp"

#include <algorithm>
#include <cmath>

#include "base/clock.hpp"
#include "base/failure.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "data/backgrounds.hpp"
#include "data/choices.hpp"
#include "data/clip_copies.hpp"
#include "data/examples.hpp"
#include "data/extraction.hpp"
#include "data/features/audio.hpp"
#include "data/features/frame_chain.hpp"
#include "data/identity.hpp"
#include "data/label_counts.hpp"
#include "data/lengths.hpp"
#include "data/overloads.hpp"
#include "data/pixels.hpp"
#include "data/reading.hpp"
#include "data/windows.hpp"
#include "formats/series.hpp"

namespace trainhost {
namespace {

void check_options(const DataSettings& config, const Corpus& corpus) {
  if ((config.task.classifies() || config.task.labels_steps()) && corpus.labels.size() < 2) {
    reject("{}: all the data is of one class, {}; classification needs two or more{}",
           corpus.sources.front(), quote(corpus.labels.front()),
           corpus.is_table ? ", so name the column that holds them with dataset.label_column" : "");
  }
  if (config.task.labels_steps() && !is_framed(config) && !config.scores_only &&
      corpus.recordings.size() == 1) {
    config.reject(feature_key("data_proc_transforms"),
                  "one recording must be cut into frames; write [SimpleWindow], with a frame_size");
  }
  const auto needs_series = [&](bool asked, const std::string& key, const char* what) {
    if (!asked || corpus.fixed_shape.empty()) return;
    config.reject(
        key, fmt::format("{} series, but these samples have shape {}; remove it{}", what,
                         sdk::describe(corpus.fixed_shape),
                         corpus.is_table ? ", or cut the rows into frames with SimpleWindow" : ""));
  };
  needs_series(config.windowed(), feature_key("data_proc_transforms"), "SimpleWindow cuts");
  needs_series(
      config.has_transform("Downsample") && config.resampling != "plain" && !config.synthetic,
      feature_key("data_proc_transforms"), "Downsample is for");
  needs_series(config.perturbs, "training.perturbation", "this is for");
  needs_series(has_frame_transforms(config), feature_key("feat_ext_transform"), "this is for");
  needs_series(config.augmenters && !corpus.has_clips, "training.augment_config",
               "this is for clips and");
  needs_series(config.gain_variations && !config.gain_variations->items.empty(),
               feature_key("gain_variations"), "this is for");
  if (!corpus.has_pixels &&
      (config.image_mean != std::vector{0.0} || config.image_scale != std::vector{1.0})) {
    logger().warn(
        "image_mean and image_scale have no effect, since {} is no image file; see "
        "dataset.normalize",
        corpus.sources.front());
  }
  if (!is_framed(config) && config.split_type == "within_files") {
    config.reject("dataset.split_type", "within_files needs SimpleWindow in data_proc_transforms");
  }
  if (!is_framed(config) && config.frame_size != 1) {
    config.reject(feature_key("frame_size"),
                  "this needs `data_proc_transforms: [SimpleWindow]` beside it");
  }
  if (config.anomaly_unit == "row" &&
      (!config.windowed() || has_frame_transforms(config) || config.offset > 0)) {
    config.reject("testing.anomaly_unit",
                  "row needs SimpleWindow, with no feature transform and no offset");
  }
}

void check_classes(const DataSettings& config, const Dataset& dataset) {
  const std::array splits{&dataset.training, &dataset.validation, &dataset.test};
  for (size_t split = 0; split < splits.size(); ++split) {
    const std::vector<int64_t> counts = count_labels(dataset, *splits[split]);
    const auto missing = std::ranges::find(counts, 0);
    if (missing == counts.end() || splits[split]->empty()) continue;
    const std::string label = quote(dataset.labels[missing - counts.begin()]);
    if (config.task.is_multilabel()) {
      logger().warn("no sample of the {} split has {} of the labels, such as {}; add data",
                    kSplitNames[split], std::ranges::count(counts, 0), label);
      continue;
    }
    if (split == 0 && !config.skip_train) {
      if (is_framed(config) && config.task.classifies())
        config.reject(feature_key("frame_size"),
                      "no training file of class " + label + " is a frame long; lower it" +
                          (dataset.roles.answers.empty() ? "" : kForStepLabels));
      config.reject(config.split_rows.empty() ? "dataset.split_factor" : "dataset.split_rows",
                    "no training sample is of class " + label +
                        "; give training more, or leave "
                        "the class out with dataset.label_map");
    }
    logger().warn("the {} split lacks {} of the classes, such as {}; add data{}",
                  kSplitNames[split], std::ranges::count(counts, 0), label,
                  is_framed(config) ? ", or set dataset.split_type: within_files" : "");
  }
}

sdk::Shape sample_shape_of(const DataSettings& config, const Corpus& corpus, const Framing& framing,
                           sdk::Shape frame) {
  const bool is_stacked = config.stacking == "1D" && has_frame_transforms(config);
  frame[0] *= framing.joined * (is_stacked ? corpus.channels : 1);
  frame.insert(frame.begin(), is_stacked ? 1 : corpus.channels);
  return frame;
}

void normalize_inputs(const DataSettings& config, const Corpus& corpus,
                      std::span<const Piece> training, std::span<const FrameRun> frame_runs,
                      Dataset& dataset) {
  const bool has_features = has_frame_transforms(config);
  std::vector<Rows> fitted;
  std::vector<Rows> all;
  if (!has_features) {
    fitted.reserve(training.size());
    for (const Piece& piece : training) {
      const Recording& recording = corpus.recordings[piece.recording];
      fitted.push_back({recording.offset + piece.first, piece.end - piece.first, recording.length});
    }
    if (corpus.is_table)
      all.push_back({0, std::ssize(dataset.values) / corpus.channels, 1, corpus.channels});
    for (const Recording& each : corpus.is_table ? std::span<const Recording>() : corpus.recordings)
      all.push_back({each.offset, each.length, each.length});
  }
  for (const FrameRun& frame_run : frame_runs) {
    const bool is_original = frame_run.kind == FrameRun::Kind::original;
    if (is_original && !has_features) continue;
    all.push_back({frame_run.offset, frame_run.channel_stride, frame_run.channel_stride});
    if (is_original && frame_run.split == 0) fitted.push_back(all.back());
  }
  if (dataset.had_anomalies) {
    fitted.clear();
    const int64_t length =
        corpus.is_table ? 1 : sdk::element_count(dataset.sample_shape) / dataset.channels;
    for (const Window& window : dataset.original_training())
      fitted.push_back({window.offset, length, window.channel_stride});
  }
  if (dataset.input_scaling.offset.empty()) {
    dataset.input_scaling = fit_scaling(dataset.normalize, dataset.values, dataset.channels, fitted)
                                .shifted(corpus.input_origins, 1);
    for (size_t i = 0; i < dataset.encoding.size(); ++i) {
      if (dataset.encoding[i].is_number()) continue;
      dataset.input_scaling.offset[i] = 0;
      dataset.input_scaling.scale[i] = 1;
    }
  }
  if (std::ssize(dataset.input_scaling.offset) != dataset.channels) {
    config.reject("testing.model_path",
                  fmt::format("this model takes {} channels, but the data has {}",
                              dataset.input_scaling.offset.size(), dataset.channels));
  }
  if (!dataset.pixels.bytes.empty()) {
    const Rows levels{0, Pixels::kLevels, Pixels::kLevels};
    dataset.input_scaling.apply(dataset.pixels.levels, {&levels, 1});
  } else {
    dataset.input_scaling.shifted(corpus.input_origins, -1).apply(dataset.values, all);
  }
}

void normalize_targets(const Corpus& corpus, std::span<const Piece> training, Dataset& dataset) {
  const int64_t count = std::ssize(dataset.target_names);
  std::vector<Rows> fitted;
  if (dataset.task.regresses()) {
    for (const Window& window : dataset.training)
      fitted.push_back({window.target_offset, 1, 1, count});
  } else {
    for (const Piece& piece : training) {
      const size_t start = corpus.recordings[piece.recording].target_offset + (piece.first * count);
      fitted.push_back({start, piece.end - piece.first, 1, count});
    }
  }
  if (std::ssize(dataset.target_scaling.offset) != count) {
    dataset.target_scaling = fit_scaling(dataset.normalize, dataset.targets, count, fitted)
                                 .shifted(corpus.target_origins, 1);
  }
  const Rows all{0, std::ssize(dataset.targets) / count, 1, count};
  dataset.target_scaling.shifted(corpus.target_origins, -1).apply(dataset.targets, {&all, 1});
}

void describe_input(const DataSettings& config, const Corpus& corpus, Fitted& fitted) {
  fitted.channels = corpus.channels;
  fitted.input_kind = corpus.fixed_shape.empty() ? "series" : "array";
  if (corpus.is_table) fitted.input_kind = "table";
  if (corpus.has_pixels) fitted.input_kind = "image";
  if (wants_audio_features(config)) fitted.input_kind = "audio";
  const bool has_label =
      is_given(config.label_column) ||
      (config.task.classifies() && (corpus.has_runs || corpus.fixed_shape.size() == 1));
  fitted.answer_columns =
      config.task.regresses() ? std::ssize(corpus.target_names) : int64_t{has_label};
}

// The baseline's answers: from the training split, or from the test for a stored run that has not
// kept them.
std::vector<double> usual_answers(const Dataset& dataset) {
  const std::vector<Window>& windows = dataset.training.empty() ? dataset.test : dataset.training;
  if (dataset.task.classifies() || dataset.task.labels_steps()) {
    const std::vector<int64_t> counts = count_labels(dataset, windows);
    return {static_cast<double>(std::ranges::max_element(counts) - counts.begin())};
  }
  std::vector<double> means(dataset.task.regresses() ? dataset.answers : 0);
  for (size_t i = 0; i < means.size(); ++i) {
    for (const Window& window : windows) means[i] += dataset.targets_of(window)[i];
    means[i] /= static_cast<double>(windows.size());
  }
  return means;
}

Corpus read_or_generate(DataSettings& config, const Fitted& trained) {
  choose_before_reading(config);
  if (config.synthetic) return generate_corpus(*config.synthetic, config);
  try {
    return read_corpus(config, trained);
  } catch (const NotAClass&) {
    if (!config.is_open("common.task_type")) throw;
  }
  config.choose("common.task_type", "regression");
  return read_corpus(config, trained);
}

// Shifts the frames so that the last forecast is from the last rows.
void end_at_last_rows(const Framing& framing, std::vector<Piece>& pieces) {
  for (Piece& piece : pieces)
    piece.first = std::max<int64_t>(0, piece.end - framing.size) % framing.hop;
}

// Learns it from the training rows, unless the model is trained already.
void encode_table(const DataSettings& config, std::span<const Piece> training, bool is_trained,
                  Corpus& corpus, Dataset& dataset) {
  Encoding& encoding = dataset.encoding;
  if (!is_trained && !corpus.roles.columns.empty()) {
    encoding = fit_encoding(corpus, training);
    if (config.missing == "error" && !expands(encoding) && corpus.input_origins.empty())
      encoding.clear();
  }
  if (encoding.empty()) {
    if (std::ranges::none_of(corpus.values, [](float value) { return std::isnan(value); })) return;
    reject("{}: has missing cells, and this model has no values for those; fill them in",
           corpus.sources.front());
  }
  if (dataset.normalize == "per_sample" && expands(encoding)) {
    config.reject("dataset.normalize",
                  "per_sample is for columns of one kind, without missing cells; write zscore");
  }
  encode_values(encoding, corpus);
  corpus.fixed_shape = {encoded_width(encoding)};
}

void reject_starved(const DataSettings& config, const Corpus& corpus, size_t split) {
  const bool has_groups = corpus.recordings[0].group != 0;
  const char* units = has_groups ? "groups" : (corpus.is_table ? "rows" : "files");
  const char* other_way = is_framed(config) ? ", or set dataset.split_type: within_files" : "";
  config.reject(
      config.folds > 0 ? "dataset.folds" : "dataset.split_factor",
      fmt::format("too few {} for a {} split; {}, or add data{}", units, kSplitNames[split],
                  config.folds > 0 ? "use fewer folds" : "set its share to 0",
                  has_groups ? ", or set dataset.group_column: none" : other_way));
}

void keep_provenance(Corpus& corpus, Provenance& provenance) {
  // The validation split's come before the test's, and each are usually in order.
  Store<Origin>& origins = provenance.origins;
  Origin* middle = std::ranges::is_sorted_until(origins, {}, &Origin::offset);
  if (!std::ranges::is_sorted(middle, origins.end(), {}, &Origin::offset))
    std::ranges::sort(middle, origins.end(), {}, &Origin::offset);
  std::ranges::inplace_merge(origins, middle, {}, &Origin::offset);
  provenance.texts = corpus.texts.take_texts();
  provenance.facts = std::move(corpus.facts);
  provenance.truths = std::move(corpus.truths);
}

}  // namespace

void Dataset::gather(std::span<const Window> windows, float* inputs, int64_t* classes) const {
  const int64_t size = sdk::element_count(sample_shape);
  const int64_t length = size / channels;
  const bool standardizes = normalize == "per_sample";
  const int64_t unit = length == 1 ? size : length;
  const bool encodes = expands(encoding);
  for (const Window& window : windows) {
    if (encodes) {
      encode_row(encoding, input_scaling, &values[window.offset], inputs);
    } else if (!pixels.bytes.empty()) {
      expand_image(pixels, window.offset, std::span(inputs, size));
    } else if (window.channel_stride == length) {
      std::copy_n(&values[window.offset], size, inputs);
    } else {
      for (int64_t channel = 0; channel < channels; ++channel) {
        std::copy_n(&values[window.offset + (channel * window.channel_stride)], length,
                    inputs + (channel * length));
      }
    }
    for (int64_t start = 0; standardizes && start < size; start += unit)
      standardize(std::span(inputs + start, unit));
    inputs += size;
    *classes++ = window.label;
  }
}

Dataset Dataset::without_windows() const {
  Dataset other;
  static_cast<Fitted&>(other) = *this;
  other.task = task;
  other.values = values.borrowed();
  other.pixels = {pixels.bytes.borrowed(), pixels.levels};
  other.targets = targets.borrowed();
  other.sample_shape = sample_shape;
  other.answers = answers;
  other.hop = hop;
  other.split_by = split_by;
  other.naive_errors = naive_errors;
  return other;
}

std::vector<int64_t> Dataset::input_channels() const {
  std::vector<int64_t> all = channels_of_inputs(encoding);
  for (size_t i = all.size(); i-- > 0;) {
    if (!encoding[all[i]].is_number() || (i > 0 && all[i] == all[i - 1])) all[i] = -1;
  }
  const int64_t size = sdk::element_count(sample_shape);
  for (int64_t i = 0; encoding.empty() && i < size; ++i) all.push_back(i / (size / channels));
  return all;
}

float Dataset::largest_magnitude() const {
  float largest = 0;
  const auto note = [&](std::span<const float> some) {
    for (const float value : some) largest = std::max(largest, std::abs(value));
  };
  if (!expands(encoding)) note(values);
  for (size_t i = 0; expands(encoding) && i < encoding.size(); ++i) {
    for (size_t at = i; encoding[i].is_number() && at < values.size(); at += encoding.size())
      note({&values[at], 1});
  }
  std::vector<float> image(sdk::element_count(sample_shape));
  for (size_t offset = 0; offset < pixels.bytes.size(); offset += image.size()) {
    expand_image(pixels, offset, image);
    note(image);
  }
  return largest;
}

void Dataset::blank_answers() {
  targets = Store<float>(target_names.size() + target_size());
  for (Window& window : test) {
    window.target_offset = target_names.size();
    if (!task.labels_steps()) window.label = 0;
  }
}

std::string Dataset::describe_answers() const {
  if (task.classifies()) return fmt::format("{} classes", answers);
  if (task.is_multilabel()) return counted(answers, "label") + ", of which a sample may have any";
  if (task.labels_steps()) return fmt::format("{} classes at each step", answers);
  if (task.reconstructs()) return "an autoencoder";
  const int64_t count = std::ssize(target_names);
  std::string text =
      count == 1 ? "the target " + quote(target_names[0]) : fmt::format("{} targets", count);
  return answers == count ? text : fmt::format("{} steps of {}", answers / count, text);
}

int64_t count_answers(const DataSettings& config, const Fitted& fitted,
                      const sdk::Shape& sample_shape) {
  if (config.task.predicts_labels()) return std::ssize(fitted.labels);
  if (config.task.reconstructs()) return sdk::element_count(sample_shape);
  return std::ssize(fitted.target_names) * (config.task.forecasts() ? config.forecast_horizon : 1);
}

Corpus load_corpus(DataSettings& config, const Fitted& trained) {
  Corpus corpus = read_or_generate(config, trained);
  reject_overloads(corpus);
  choose_from_corpus(config, corpus);
  return corpus;
}

Dataset load_dataset(DataSettings config, const Fitted* trained) {
  const Clock::time_point start = Clock::now();
  Corpus corpus = load_corpus(config, trained != nullptr ? *trained : Fitted());
  Dataset dataset = prepare_dataset(config, std::move(corpus), trained);
  dataset.load_seconds = seconds_since(start);
  return dataset;
}

Dataset prepare_dataset(DataSettings& config, Corpus corpus, const Fitted* trained) {
  Dataset dataset;
  if (trained != nullptr) static_cast<Fitted&>(dataset) = *trained;
  if (trained == nullptr) dataset.normalize = config.normalize;
  check_options(config, corpus);
  dataset.sources = digest_sources(corpus);
  if (config.scores_only && corpus.channels != dataset.channels) {
    reject("{}: has {} channels, but the model takes {}; give it data like its training data",
           corpus.sources.front(), corpus.channels, dataset.channels);
  }
  describe_input(config, corpus, dataset);
  ExamplePicker picker;
  Division division = split_corpus(config, corpus);
  const LineageFinder lineages(config, corpus, division);
  Pieces& pieces = division.pieces;
  dataset.split_by = division.way;
  if (!config.scores_only) dataset.provenance.placements = place_pieces(config, corpus, pieces);
  if (corpus.is_table) encode_table(config, pieces[0], trained != nullptr, corpus, dataset);
  if (!corpus.fixed_shape.empty()) picker.pick_samples(config, corpus);
  const size_t originals = pieces[0].size();
  choose_copies(config, corpus, originals);
  const Backgrounds backgrounds = read_backgrounds(config, corpus, pieces);
  std::ranges::copy(backgrounds.sources, std::back_inserter(dataset.sources));
  if (corpus.has_pixels) dataset.pixels = finish_images(config, corpus, pieces[0]);
  if (corpus.has_clips) add_clip_copies(config, backgrounds, corpus, pieces[0]);
  dataset.copy_count = pieces[0].size() - originals;

  Framing framing = framing_of(config);
  if (!is_framed(config)) {
    const auto length = trained == nullptr ? std::nullopt : std::optional(trained->frame_size);
    framing.size = framing.hop = equalize_lengths(config, length, corpus, pieces);
  }
  std::vector<FrameRun> frame_runs;
  dataset.sample_shape = corpus.fixed_shape;
  if (corpus.fixed_shape.empty()) {
    if (config.predicts && config.predicts->task.forecasts()) end_at_last_rows(framing, pieces[2]);
    frame_runs = cut_frame_runs(config, corpus, pieces, framing);
    picker.pick_frames(config, corpus, framing, frame_runs);
    choose_log_threshold(config, corpus, framing, frame_runs);
    dataset.sample_shape = sample_shape_of(
        config, corpus, framing, extract_frames(config, framing, backgrounds, corpus, frame_runs));
    index_windows(config, corpus, framing, frame_runs, dataset);
    dataset.lineages = lineages.of_frames(framing, frame_runs);
  } else {
    index_samples(config, corpus, pieces, dataset);
    dataset.lineages = lineages.of_samples(dataset.training.size());
    // As for series, the normalisation is fitted without the copies.
    if (corpus.has_clips) pieces[0].resize(originals);
  }

  dataset.task = config.task;
  dataset.arrays = corpus.arrays;
  dataset.values = std::move(corpus.values);
  if (!config.predicts) dataset.labels = corpus.labels;
  dataset.channel_names = corpus.channel_names;
  if (config.task.predicts_values()) dataset.target_names = corpus.target_names;

  dataset.answers = count_answers(config, dataset, dataset.sample_shape);
  dataset.frame_size = framing.size;
  dataset.hop = framing.hop;
  if (config.task.predicts_labels() && !config.scores_only) check_classes(config, dataset);
  if (division.starved) reject_starved(config, corpus, *division.starved);
  if (dataset.normalize == "per_sample" && sdk::element_count(dataset.sample_shape) == 1) {
    config.reject("dataset.normalize",
                  "per_sample turns a sample of one number into 0; write zscore");
  }
  if (dataset.normalize == "zscore" || dataset.normalize == "minmax") {
    normalize_inputs(config, corpus, pieces[0], frame_runs, dataset);
    if (!dataset.target_names.empty() && !config.predicts)
      normalize_targets(corpus, pieces[0], dataset);
  }
  if (!dataset.pixels.bytes.empty()) dataset.values = {};
  if (config.task.forecasts())
    dataset.naive_errors = naive_errors(corpus, pieces, dataset.targets, config.season);
  dataset.roles = std::move(corpus.roles);
  dataset.survey = std::move(corpus.survey);
  keep_provenance(corpus, dataset.provenance);
  if (dataset.usual_answers.empty()) dataset.usual_answers = usual_answers(dataset);
  dataset.choices.assign(config.choices.begin(), config.choices.end());
  dataset.examples = picker.finish(config, dataset, frame_runs);
  dataset.values.finish_writing();
  dataset.pixels.bytes.finish_writing();
  dataset.targets.finish_writing();
  return dataset;
}

}  // namespace trainhost
