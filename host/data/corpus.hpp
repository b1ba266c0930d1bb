// Recordings as they were read, before any split or window.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/store.hpp"
#include "config/settings.hpp"
#include "data/data_file.hpp"
#include "data/roles.hpp"
#include "data/survey.hpp"
#include "formats/series.hpp"

namespace trainhost {

// A file, an unbroken stretch of its rows, or one of the samples in a file.
struct Recording {
  size_t offset = 0;   // into Corpus::values, where it is [channel][length]
  int64_t length = 0;  // time steps; 1 for features, and height * width for an image
  int64_t label = 0;   // for anomaly detection, 0 is normal and 1 is not
  size_t source = 0;   // into Corpus::sources
  int64_t row = -1;    // within its file, if that holds several
  size_t target_offset = 0;
  Place place = Place::open;
  bool is_stretch = false;  // then `row` is its first
  uint32_t series = 0;      // the stretches of one series have the same number
  uint32_t key = 0;         // among Corpus::texts: its series' name, or its identifier
  uint32_t group = 0;       // likewise
  uint32_t fact_count = 0;  // in Corpus::facts, of its rows before any Downsample and those after
  size_t fact = 0;
};

// Whether the data came from arrays, whose axes have no names: as one series' rows, or as whole
// samples.
enum class ArrayKind : uint8_t { none, rows, samples };

struct Corpus {
  Store<float> values;
  std::vector<Recording> recordings;
  std::vector<std::string> sources;
  std::vector<std::string> paths;  // of the sources' files; empty for generated data
  std::vector<std::string> labels;
  int64_t channels = 0;
  std::vector<std::string> channel_names;  // empty where the data has none
  sdk::Shape fixed_shape;                  // of features or an image; empty for series
  bool is_table = false;                   // each recording was a row
  bool has_runs = false;                   // each was a run of a table's rows
  bool has_pixels = false;                 // from 0 to 255

  bool has_deep_pixels = false;  // some are not whole numbers
  bool has_clips = false;        // each recording is a sound file's audio features
  ArrayKind arrays = ArrayKind::none;

  Roles roles;
  Survey survey;
  std::vector<TextIndex> categories;  // of each channel; a value is a category's code
  // What is subtracted from each channel and target, so that a float holds a counter's low digits.
  // Empty where that is nothing.
  std::vector<double> input_origins;
  std::vector<double> target_origins;
  TextIndex texts;
  Store<RowFact> facts;
  // For `predict`: [fact][answer], in the data's units, or a class among `texts`. NaN if unknown.
  Store<double> truths;

  // A recording's are [target], or [length][target]. For anomaly detection, they flag its rows.
  Store<float> targets;
  std::vector<std::string> target_names;
  bool has_row_targets = false;

  // A recording's name in messages: "fan/a.csv" or "fan.npz [12]".
  std::string name_of(const Recording& recording) const;
  std::span<const float> values_of(const Recording& recording) const;
  // The facts of one of a recording's rows, before any Downsample.
  RowFact fact_of(const Recording& recording, int64_t row) const;
  ColumnKind kind_of(int64_t channel) const;
};

// Whether series are cut into frames, rather than taken whole.
bool is_framed(const FeatureSettings& config);

// For anomaly detection, every class but the first is anomalous.
Corpus generate_corpus(const GeneratedData& request, const Settings& config);

}  // namespace trainhost
