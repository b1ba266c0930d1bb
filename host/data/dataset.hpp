// The samples of a run: three indices of windows over one store, so overlaps are never copied.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/store.hpp"
#include "config/settings.hpp"
#include "data/encoding.hpp"
#include "data/lineage.hpp"
#include "data/provenance.hpp"
#include "data/scaling.hpp"

namespace trainhost {

struct Window {
  size_t offset = 0;  // of its first channel, in Dataset::values
  int64_t channel_stride = 0;
  // For anomaly detection, 0 is normal and 1 is not. Where steps have the labels, this is the first
  // step to score: those before it belong to the window before.
  int64_t label = 0;
  size_t target_offset = 0;  // in Dataset::targets
};

// What is learnt from the training data besides the weights, and stored with them.
struct Fitted {
  std::vector<std::string> labels;
  std::vector<std::string> channel_names;  // empty where the data has none
  std::vector<std::string> target_names;
  int64_t frame_size = 0;  // in rows: a whole series' length, where that is a sample
  std::string normalize;
  Scaling input_scaling;
  Scaling target_scaling;
  int64_t channels = 0;        // in the store, where the shape may join them
  std::string input_kind{};    // series, table, array, image or audio
  int64_t answer_columns = 0;  // of labels or targets, in a file of rows
  // What the baseline answers: the commonest class's index, or each target's normalised mean.
  std::vector<double> usual_answers{};
  Roles roles{};
  Encoding encoding{};
};

// A few samples before and after their preprocessing, for an export's golden vectors.
struct Examples {
  int64_t count = 0;
  std::vector<float> raw;     // [example][channel][row]
  std::vector<float> inputs;  // [example][sample_shape...]
};

struct SourceDigest {
  std::string name;
  std::string digest;  // of the numbers and labels that were read from it
};

// Images in a quarter of the memory that their floats would take.
struct Pixels {
  static constexpr int64_t kLevels = 256;

  Store<uint8_t> bytes;       // at the offsets that their floats would have
  std::vector<float> levels;  // [channel][byte]: what a model is given for it
};

// ranks/shared_data.cpp lists these fields too.
struct Dataset : Fitted {
  Task task = task_of("");
  Store<float> values;  // empty for images
  Pixels pixels;
  // Normalised. A forecast's are [step][target], and those of the row before come before them.
  // Several labels are a 0 or 1 for each. A step's label is its class, or -1 for none.
  Store<float> targets;
  sdk::Shape sample_shape;
  int64_t answers = 0;  // classes, labels, or the numbers in a sample's target
  int64_t hop = 0;      // in rows, between the starts of two frames
  std::vector<Window> training;
  size_t copy_count = 0;          // of the augmented copies, which end the training split
  std::vector<Lineage> lineages;  // of the training windows, where the config wants folds
  std::vector<Window> validation;
  std::vector<Window> test;
  bool had_anomalies = false;  // which were taken out of the training split
  ArrayKind arrays = ArrayKind::none;
  std::vector<SourceDigest> sources;  // the data's files, and then any backgrounds
  Examples examples;
  Provenance provenance;
  Survey survey;
  std::string split_by;
  std::vector<double> naive_errors;  // of a forecast: [series][target], normalised
  double load_seconds = 0;
  std::vector<std::pair<std::string, std::string>> choices;  // of the config's open keys

  // The training split without its augmented copies.
  std::span<const Window> original_training() const {
    return std::span(training).first(training.size() - copy_count);
  }
  // The same samples, for other splits of them. It borrows this one's stores.
  Dataset without_windows() const;
  // Copies windows into a batch: [sample][sample_shape...], and a label each.
  void gather(std::span<const Window> windows, float* inputs, int64_t* classes) const;
  // The channel that each of a sample's numbers comes from, or -1 where it is not normalised as
  // that.
  std::vector<int64_t> input_channels() const;
  // The largest magnitude in any sample, before per_sample's normalisation.
  float largest_magnitude() const;
  // The numbers that a sample has in `targets`.
  int64_t target_size() const {
    if (task.labels_steps()) return sample_shape.back();
    return target_names.empty() && !task.is_multilabel() ? 0 : answers;
  }
  std::span<const float> targets_of(const Window& window) const {
    return std::span(targets).subspan(window.target_offset, target_size());
  }
  // Gives the test split placeholders for its labels and targets, so that a scorer can predict.
  void blank_answers();
  // "7 classes", "96 steps of 7 targets"
  std::string describe_answers() const;
};

int64_t count_answers(const DataSettings& config, const Fitted& fitted,
                      const sdk::Shape& sample_shape);

// The data as it was read, with its open keys chosen. `trained` may be empty.
Corpus load_corpus(DataSettings& config, const Fitted& trained);
// The rest of load_dataset.
Dataset prepare_dataset(DataSettings& config, Corpus corpus, const Fitted* trained);

// With `trained`, nothing is fitted. Chooses the data's open keys, and lists them in `choices`.
Dataset load_dataset(DataSettings config, const Fitted* trained = nullptr);

}  // namespace trainhost
