// A run's settings, typed and checked. keys.cpp declares each key and its default.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "config/setting.hpp"

namespace trainhost {

struct GeneratedData {
  int64_t samples = 0;
  sdk::Shape shape;
  int64_t classes = 0;
};

// All of them, the first so many, those at these indices, or those with these names.
using ColumnChoice =
    std::variant<std::monostate, int64_t, std::vector<int64_t>, std::vector<std::string>>;

struct Config {
  std::filesystem::path file;

  std::string task_type;
  std::string run_name;
  std::filesystem::path projects_path;

  std::string dataset_name;
  std::filesystem::path input_data_path;
  std::optional<GeneratedData> synthetic;
  std::array<double, 3> split_factor{};  // training, validation, test
  std::string split_type;
  std::string separator;
  std::string decimal_mark;

  bool windowed = false;
  int64_t frame_size = 0;
  double stride_size = 0;
  ColumnChoice variables;

  std::optional<Setting> layers;
  std::string model_name;

  int64_t seed = 0;
  int64_t training_epochs = 0;
  std::optional<int64_t> batch_size;  // empty for auto
  std::string sampler;
  std::string loss;
  std::string optimizer;
  double learning_rate = 0;
  double momentum = 0;
  double weight_decay = 0;
  std::string lr_scheduler;
  int64_t gradient_accumulation_steps = 0;
  double grad_clip_norm = 0;
  double grad_clip_value = 0;
  std::string monitor;
  bool early_stopping = false;
  int64_t early_stopping_patience = 0;
  double early_stopping_min_delta = 0;

  int64_t num_gpus = 0;
  std::optional<int64_t> num_threads;
  std::optional<bool> compile_model;
  std::string compile_backend;
  std::string compile_mode;
  bool native_amp = false;
  std::string precision;
  std::optional<uint64_t> memory_limit;

  bool test_enabled = false;
  std::filesystem::path test_data;

  // Every key with its value, as YAML: running it repeats the run.
  std::string resolved;
  // Where each key that the user gave was written.
  std::map<std::string, std::string> places;

  // Replaces a key's `auto` in `resolved` with the value that it came to.
  void settle(const std::string& leaf, const std::string& value);
  // Throws "fan.yaml:12: KEY: PROBLEM".
  [[noreturn]] void reject(const std::string& key, const std::string& problem) const;
};

// `overrides` are "section.key=VALUE". Relative paths are taken from the file's folder, and those
// in overrides from the working directory.
Config load_config(const std::filesystem::path& file, std::span<const std::string> overrides);

}  // namespace trainhost
