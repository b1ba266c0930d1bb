// A run's settings, typed and checked. keys.hpp declares each key and its default.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "config/setting.hpp"

namespace trainhost {

enum class Task : uint8_t { classification, regression, forecasting, anomaly_detection };

std::string_view task_name(Task task);
// Of a value of common.task_type.
Task task_of(const std::string& type);

struct GeneratedData {
  int64_t samples = 0;
  sdk::Shape shape;
  int64_t classes = 0;
};

// Whichever the data suggests, the first so many, those at these indices, or those with these
// names, which may be none.
using ColumnChoice =
    std::variant<std::monostate, int64_t, std::vector<int64_t>, std::vector<std::string>>;

inline bool is_given(const ColumnChoice& choice) {
  return !std::holds_alternative<std::monostate>(choice);
}

inline bool names_some(const ColumnChoice& choice) {
  return is_given(choice) && choice != ColumnChoice(std::vector<std::string>());
}

inline constexpr std::string_view kFeatureSection = "data_processing_feature_extraction";

// "data_processing_feature_extraction.LEAF"
std::string feature_key(std::string_view leaf);

struct DatasetSettings {
  std::string dataset_name;
  std::filesystem::path input_data_path;  // or a URL
  std::optional<GeneratedData> synthetic;
  std::string data_dir;
  std::string format;
  std::string reading;
  std::vector<std::string> exclude;
  std::string encoding;
  std::string sheet;
  std::optional<int64_t> skip_rows;
  std::optional<int64_t> header_row;  // -1 for none
  std::string separator;
  std::string decimal_mark;
  std::string date_order;
  bool channels_last = false;
  ColumnChoice label_column;
  ColumnChoice time_column;
  ColumnChoice series_column;
  ColumnChoice group_column;
  ColumnChoice ignore_columns;
  ColumnChoice category_columns;
  std::string label_pattern;
  std::string group_pattern;
  std::map<std::string, std::optional<std::string>> label_map;
  std::string missing;
  std::vector<std::string> missing_values;
  std::optional<double> max_gap;
  std::string normal_class;
  std::array<double, 3> split_factor{};  // training, validation, test
  std::vector<int64_t> split_rows;
  std::string split_type;
  std::string split_order;
  std::filesystem::path train_indices;
  std::filesystem::path validation_indices;
  std::filesystem::path test_indices;
  int64_t folds = 0;
  int64_t fold = 0;
  std::string duplicates;
  std::string normalize;
  std::string unequal_lengths;
  std::optional<int64_t> sequence_length;
  bool cache = false;
};

struct SeriesSettings {
  std::string feature_extraction_name;
  std::vector<std::string> data_proc_transforms;
  std::vector<std::string> feat_ext_transform;
  ColumnChoice variables;
  ColumnChoice target_variables;
  int64_t frame_size = 0;
  double stride_size = 0;
  std::optional<int64_t> hop;
  std::string target_at;
  int64_t forecast_horizon = 0;
  ColumnChoice future_variables;
  std::vector<std::string> calendar_features;
  int64_t season = 0;
  double sampling_rate = 0;
  double new_sr = 0;
  std::string resampling;
  double scale = 0;
  int64_t offset = 0;
  std::optional<int64_t> feature_size_per_frame;
  int64_t num_frame_concat = 0;
  int64_t frame_skip = 0;
  int64_t min_bin = 0;
  bool normalize_bin = false;
  int64_t analysis_bandwidth = 0;
  bool dc_remove = false;
  std::string stacking;
  int64_t q15_scale_factor = 0;
  double log_mul = 0;
  double log_base = 0;
  double log_threshold = 0;
  int64_t window_count = 0;
  int64_t chunk_size = 0;
  int64_t fft_size = 0;
  std::optional<Setting> gain_variations;
  int64_t augment_copies = 0;
};

struct ImageSettings {
  std::optional<int64_t> image_height;
  std::optional<int64_t> image_width;
  std::optional<int64_t> image_num_channel;
  std::vector<double> image_mean;
  std::vector<double> image_scale;
  int64_t pad_value = 0;
  int64_t binary_threshold = 0;
  double clahe_clip_limit = 0;
  std::vector<int64_t> clahe_tile_grid_size;
  std::string sobel_mode;
  int64_t sobel_ksize = 0;
  int64_t laplacian_ksize = 0;
  std::vector<std::string> augmentation_transform;
  double horizontal_flip_prob = 0;
  double vertical_flip_prob = 0;
  double random_rotation_deg = 0;
  double color_jitter_brightness = 0;
  double color_jitter_contrast = 0;
  double color_jitter_saturation = 0;
  double color_jitter_hue = 0;
};

struct AudioSettings {
  std::string audio_feature;
  int64_t audio_duration_ms = 0;
  bool normalize_audio = false;
  bool mono = false;
  int64_t n_mfcc = 0;
  int64_t n_mels = 0;
  int64_t frame_length_ms = 0;
  int64_t frame_step_ms = 0;
};

struct TrainingSettings {
  bool training_enabled = false;
  std::string model_name;
  int64_t ensemble_size = 0;
  int64_t seed = 0;
  int64_t training_epochs = 0;
  std::optional<int64_t> batch_size;  // empty for the largest that fits
  std::string sampler;
  std::optional<Setting> class_weights;  // none, or a word or a map
  std::optional<Setting> augmenters;
  double perturbation = 0;
  std::string batch_statistics;
  std::string loss;
  double huber_delta = 0;
  std::vector<double> quantiles;
  double label_smoothing = 0;
  double lambda_reg = 0;
  std::string optimizer;
  double learning_rate = 0;
  double momentum = 0;
  std::vector<double> betas;
  double rmsprop_alpha = 0;
  std::optional<double> optimizer_eps;
  int64_t lbfgs_history = 0;
  double weight_decay = 0;
  double ema_decay = 0;
  std::string lr_scheduler;
  int64_t warmup_epochs = 0;
  double warmup_factor = 0;
  int64_t lr_step_size = 0;
  double lr_gamma = 0;
  int64_t lr_patience = 0;
  double lr_min = 0;
  int64_t gradient_accumulation_steps = 0;
  double grad_clip_norm = 0;
  double grad_clip_value = 0;

  int64_t num_gpus = 0;
  double rank_timeout = 0;
  std::optional<int64_t> num_threads;
  std::optional<int64_t> num_workers;
  std::optional<bool> compile_model;
  std::string compile_backend;
  std::string compile_mode;
  bool native_amp = false;
  std::string precision;
  std::optional<uint64_t> memory_limit;
};

struct SteeringSettings {
  std::string monitor;
  std::string keep_weights;
  int64_t validate_every_epochs = 0;
  int64_t validate_every_steps = 0;
  int64_t validation_samples = 0;
  bool early_stopping = false;
  int64_t early_stopping_patience = 0;
  double early_stopping_min_delta = 0;
  int64_t max_steps = 0;
  double max_time = 0;  // all times are in seconds
  std::vector<std::string> stop_when;
  std::string stop_command;
  std::filesystem::path stop_command_folder;
  double stop_command_timeout = 0;
  std::optional<double> checkpoint_interval;
  std::filesystem::path init_from;
  std::optional<Setting> init_rename;
  std::vector<std::string> init_skip;
  bool replace_head = false;
  std::vector<std::string> freeze;
  bool freeze_statistics = false;
  std::optional<Setting> lr_scales;
};

struct QuantizationSettings {
  int64_t quantization = 0;
  std::string quantization_method;
  int64_t weight_bits = 0;
  int64_t activation_bits = 0;
  std::optional<int64_t> quantization_epochs;
  std::optional<double> quantization_learning_rate;
  std::optional<bool> auto_quantization;  // empty for to_fit
  double tolerance_classification = 0;
  double tolerance_regression = 0;
  double tolerance_forecasting = 0;
  double tolerance_anomaly = 0;
  std::optional<bool> output_int;
};

struct TargetSettings {
  std::string target_device;
  std::optional<uint64_t> target_flash;
  std::optional<uint64_t> target_ram;
  std::string target_cpu;
  std::string target_compiler;
  bool target_check = false;
};

// The input of the model that `predict` reads data for.
struct KnownInput {
  int64_t channels = 0;
  std::vector<std::string> channel_names;
  int64_t answer_columns = 0;  // that the training files had besides, and that these may have
  bool is_table = false;       // a row is a sample
  Task task = Task::classification;
};

struct LoggingSettings {
  std::string verbosity;
  int64_t log_every_epochs = 0;
  int64_t log_every_steps = 0;
  bool track_performance_metrics = false;
  bool report = false;
  bool tensorboard = false;
  std::string mlflow_tracking_uri;
  std::string mlflow_experiment;
  double mlflow_timeout = 0;
};

struct SweepSettings {
  std::optional<Setting> sweep_parameters;
  std::string sweep_method;
  std::optional<int64_t> sweep_trials;
  std::string sweep_metric;
};

struct TestingSettings {
  bool test_enabled = false;
  std::filesystem::path test_data;
  std::filesystem::path future_data;
  bool skip_train = false;
  std::filesystem::path model_path;
  double interval_level = 0;
  bool conformal = false;
  std::string anomaly_score;
  std::string anomaly_unit;
  double threshold_sigmas = 0;
  double threshold_quantile = 0;
  double threshold_factor = 0;
};

// A resolved config's values, each as one line of YAML, by "section.key".
using ConfigValues = std::map<std::string, std::string>;

struct Config : DatasetSettings,
                SeriesSettings,
                ImageSettings,
                AudioSettings,
                TrainingSettings,
                SteeringSettings,
                QuantizationSettings,
                TargetSettings,
                TestingSettings,
                LoggingSettings,
                SweepSettings {
  std::filesystem::path file;
  std::string task_type;
  Task task = Task::classification;
  std::string run_name;
  std::filesystem::path projects_path;
  std::optional<Setting> layers;
  std::optional<Setting> blocks;
  // For `evaluate` and `predict`: all of test_data is the test split, and there is no other.
  bool scores_only = false;
  // For `predict`: labels and targets are neither needed nor read.
  std::optional<KnownInput> predicts;
  // What training.class_weights comes to for each class; empty for none.
  std::vector<double> weight_of_class;
  // For `inspect`: the facts that training has no use for are gathered too.
  bool inspects = false;
  // What `image_num_channel: auto` came to in training. It holds only after the transforms.
  std::optional<int64_t> trained_image_channels;

  // Every key with its value, as YAML: running it repeats the run.
  std::string resolved;
  // Where each key that the user or a preset gave was written.
  std::map<std::string, std::string> places;
  // Keys and values that were given and have no effect, by the reason.
  std::map<std::string, std::vector<std::string>> unused;

  // The keys whose values are still to be chosen from the data. Their fields mean nothing yet.
  std::set<std::string> open_keys;
  // What such keys have come to.
  ConfigValues choices;

  bool is_open(const std::string& key) const { return open_keys.contains(key); }
  // Whether the user typed the key's value in this command, rather than having it in a file.
  bool is_typed(const std::string& key) const;
  // A config that names a target device was written for ModelZoo, and is read as ModelZoo would.
  bool is_modelzoo() const { return !target_device.empty(); }
  // Whether what the data holds may decide how it is read.
  bool infers() const { return reading != "plain"; }
  // Empty for a class that label_map leaves out.
  std::optional<std::string> mapped_label(const std::string& label) const;
  // Whether either list of transforms has it.
  bool has_transform(std::string_view name) const;
  bool windowed() const { return has_transform("SimpleWindow"); }
  // The hop, or else frame_size times stride_size, rounded down.
  int64_t stride_rows() const;
  // The rows of a file for each row that Downsample gives. 1 without it.
  double downsample_ratio() const;
  // The loss, where `auto` is the task's.
  std::string loss_op() const;
  bool is_lbfgs() const { return optimizer == "lbfgs"; }
  // Unless something stops it early.
  int64_t total_updates(int64_t updates_in_epoch) const;

  // One section of `resolved`.
  std::string_view resolved_section(std::string_view section) const;

  // Gives a key another value, as YAML, in its field and in `resolved`.
  void set(const std::string& key, const std::string& value);
  // The same, but only for a key that is open.
  void choose(const std::string& key, const std::string& value);
  // Closes each open key that has a value here, as an earlier run or another process chose it.
  void adopt(const ConfigValues& values);

  // Throws "fan.yaml:12: KEY: PROBLEM".
  [[noreturn]] void reject(const std::string& key, const std::string& problem) const;
};

// `overrides` are "section.key=VALUE". Relative paths are taken from the file's folder, and those
// in overrides from the working directory. Warns once of all that is unused.
Config load_config(const std::filesystem::path& file, std::span<const std::string> overrides);

// For `inspect`: `file` is a config that need not name a model, or else the data itself.
Config load_data_config(const std::filesystem::path& file, std::span<const std::string> overrides);

// `name` is for messages.
ConfigValues config_values(const std::string& resolved, const std::string& name);

struct KeyChange {
  std::string key;
  std::string before;  // "unset" where there is no value
  std::string after;
};

// Without the keys that trainhost has gained since `before` was written.
std::vector<KeyChange> changed_keys(const ConfigValues& before, const ConfigValues& after);

}  // namespace trainhost
