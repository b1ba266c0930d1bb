// A run's model, read back from its folder for `predict`, `evaluate` and `export`.
#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "config/config.hpp"
#include "store/run_folder.hpp"
#include "store/weights_file.hpp"

namespace trainhost {

void save_examples(const RunFolder& folder, const Examples& examples);

// The data's name in messages.
std::string describe_data(const Data& data);

class StoredRun {
 public:
  // The quantized model, if the run has one and `wants_float` is false.
  StoredRun(const std::filesystem::path& run, bool wants_float,
            std::span<const std::string> overrides);
  StoredRun(const StoredRun&) = delete;
  StoredRun& operator=(const StoredRun&) = delete;
  ~StoredRun() = default;

  // All of `data` is the test split, prepared as the training data was. Without `has_answers`,
  // its labels and targets are placeholders.
  Dataset load(const Data& data, bool has_answers);
  Examples examples() const;
  // Says which weights these are, and warns if they lack a calibration that the config asks for.
  void announce() const;

  RunFolder folder;
  Config config;
  WeightsFile model;
  Network network;
};

}  // namespace trainhost
