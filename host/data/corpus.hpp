// Labelled recordings as they were read, before any split or window.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "config/config.hpp"

namespace trainhost {

// A file, or a row of an array.
struct Recording {
  size_t offset = 0;   // into Corpus::values, where it is [channel][length]
  int64_t length = 0;  // time steps; 1 for features, and height * width for an image
  int64_t label = 0;
  size_t source = 0;  // into Corpus::sources
  int64_t row = -1;   // within an array
};

struct Corpus {
  std::vector<float> values;
  std::vector<Recording> recordings;
  std::vector<std::string> sources;
  std::vector<std::string> labels;
  int64_t channels = 0;
  std::vector<std::string> channel_names;  // empty where the data has none
  sdk::Shape fixed_shape;                  // of features or an image; empty for series

  // For messages: "fan/a.csv" or "fan.npz x[12]".
  std::string name_of(const Recording& recording) const;
  std::span<const float> values_of(const Recording& recording) const;
};

// Reads whatever is at `path`, which the config's `key` gave.
Corpus load_corpus(const std::filesystem::path& path, const std::string& key, const Config& config,
                   const std::vector<std::string>& channel_order = {});

// The readers behind it. Named columns are put in `channel_order`, or else in the first file's.
Corpus read_class_folders(const std::filesystem::path& folder, const Config& config,
                          const std::vector<std::string>& channel_order);
Corpus read_npz(const std::filesystem::path& file, const Config& config);

Corpus generate_corpus(const GeneratedData& request, uint64_t seed);

// Adds `more`, which must have the same channels and no new class.
void append_corpus(Corpus& corpus, const Corpus& more);

}  // namespace trainhost
