// A config's keys as typed fields, in sections. A function takes the section that it needs.
//
// Each key is one row of a file in keys/, which gives both its field here and its entry in the
// table of keys.hpp:
//
//   KEY(TYPE, FIELD, "section.name", READER, "default as YAML", "help"[, kFixed])
//
// READER is one of key_types.hpp. kFixed marks a key that a resumed run may not change.
#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <trainhost/data.hpp>
#include <trainhost/sdk/program.hpp>
#include <variant>
#include <vector>

#include "config/dialect.hpp"
#include "config/setting.hpp"
#include "config/task.hpp"

namespace trainhost {

struct GeneratedData {
  int64_t samples = 0;
  sdk::Shape shape;
  int64_t classes = 0;

  bool operator==(const GeneratedData&) const = default;
};

// A choice of columns: whichever the data suggests, the first so many, those at these indices, or
// those with these names, which may be none.
using ColumnChoice =
    std::variant<std::monostate, int64_t, std::vector<int64_t>, std::vector<std::string>>;

inline bool is_given(const ColumnChoice& choice) {
  return !std::holds_alternative<std::monostate>(choice);
}
inline bool names_some(const ColumnChoice& choice) {
  return is_given(choice) && choice != ColumnChoice(std::vector<std::string>());
}

// The class that each label becomes, or none for a label that is left out.
using LabelMap = std::map<std::string, std::optional<std::string>>;
// The shares of training, validation and test.
using SplitShares = std::array<double, 3>;

struct StopCommand {
  std::string run;
  std::filesystem::path folder;
};

// The input of the model that `predict` reads data for.
struct KnownInput {
  int64_t channels = 0;
  std::vector<std::string> channel_names;
  int64_t answer_columns = 0;  // that the training files had besides, and that these may have
  bool is_table = false;       // a row is a sample
  Task task = task_of("");

  bool operator==(const KnownInput&) const = default;
};

// A resolved config's values, each as one line of YAML, by "section.key".
using ConfigValues = std::map<std::string, std::string>;

inline constexpr std::string_view kFeatureSection = "data_processing_feature_extraction";
inline constexpr std::string_view kPluginSection = "plugins";
// What is under `plugins`, by the plugin's name: maps of at least one key, kept as they were
// written until that plugin is loaded.
using PluginSections = std::map<std::string, Setting>;
// "data_processing_feature_extraction.LEAF"
std::string feature_key(std::string_view leaf);

// The path that stands for data which the calling program holds in memory.
inline constexpr std::string_view kInMemory = "<memory>";

#define KEY(type, field, ...) type field{};

// What every section shares: the task, and where each key came from.
struct Settings {
  virtual ~Settings() = default;

#include "config/keys/shared.def"
  Task task = task_of("");
  Dialect dialect;

  std::filesystem::path file;
  // Every key with its value, as YAML: running it repeats the run.
  std::string resolved;
  // Where each key that the user or a preset gave was written.
  std::map<std::string, std::string> places;
  // The keys whose values are still to be chosen from the data. Their fields mean nothing yet.
  std::set<std::string> open_keys;
  // The values that were chosen for open keys.
  ConfigValues choices;

  bool is_open(const std::string& key) const { return open_keys.contains(key); }
  // Whether the user typed the key's value in this command, rather than having it in a file.
  bool is_typed(const std::string& key) const;
  // One section of `resolved`.
  std::string_view resolved_section(std::string_view section) const;
  // Gives a key of this object another value, as YAML, in its field and in `resolved`.
  void set(const std::string& key, const std::string& value);
  // Sets a key only if it is open.
  void choose(const std::string& key, const std::string& value);
  // Closes each open key that has a value here, as an earlier run or another process chose it.
  void adopt(const ConfigValues& values);
  // Throws "fan.yaml:12: KEY: PROBLEM".
  [[noreturn]] void reject(const std::string& key, const std::string& problem) const;

  bool operator==(const Settings&) const = default;
};

// How a file's bytes become cells.
struct FormatSettings : virtual Settings {
#include "config/keys/format.def"

  // Whether what the data holds may decide how it is read.
  bool infers() const { return reading != "plain"; }

  bool operator==(const FormatSettings&) const = default;
};

// How recordings become frames and features.
struct FeatureSettings : virtual Settings {
#include "config/keys/features.def"
  // What `image_num_channel: auto` came to in training. It holds only after the transforms.
  std::optional<int64_t> trained_image_channels;

  // Whether either list of transforms has it.
  bool has_transform(std::string_view name) const;
  bool windowed() const { return has_transform("SimpleWindow"); }
  // The hop, or else frame_size times stride_size, rounded down.
  int64_t stride_rows() const;
  // The rows of a file for each row that Downsample gives. 1 without it.
  double downsample_ratio() const;

  bool operator==(const FeatureSettings&) const = default;
};

// All that a data set depends on, so equal settings may share one.
struct DataSettings : FormatSettings, FeatureSettings {
#include "config/keys/data.def"
  // The data behind a path of kInMemory.
  const Data* memory = nullptr;
  // Whether a key of training or testing needs a validation split, and whether one needs series.
  bool wants_validation = false;
  bool perturbs = false;
  // Whether the training split will be divided into folds.
  bool wants_folds = false;
  // Whether model.path names a model, which gives the axes of an array their meaning.
  bool has_own_model = false;
  // For `evaluate` and `predict`: all of test_data is the test split, and there is no other.
  bool scores_only = false;
  // For `predict`: labels and targets are neither needed nor read.
  std::optional<KnownInput> predicts;
  // For `inspect`: the facts that training has no use for are gathered too.
  bool inspects = false;

  // Empty for a class that label_map leaves out.
  std::optional<std::string> mapped_label(const std::string& label) const;

  bool operator==(const DataSettings&) const = default;
};

// What a model's outputs mean.
struct LossSettings : virtual Settings {
  ~LossSettings() override = default;

#include "config/keys/loss.def"
  // What training.class_weights comes to for each class; empty for none.
  std::vector<double> weight_of_class;

  // The loss, where `auto` is the task's. Over steps, the cross-entropy is an op of its own.
  std::string loss_op() const {
    const bool is_usual = loss == "auto" || (loss == "cross_entropy" && task.labels_steps());
    return is_usual ? std::string(task.loss) : loss;
  }
};

// All that leads from raw data to a trained model's answers.
struct InferenceSettings : DataSettings, virtual LossSettings {
#include "config/keys/inference.def"
};

// What goes into the program that a plugin compiles: layers, loss and optimizer.
struct ModelSettings : virtual LossSettings {
#include "config/keys/model.def"

  // A table's inputs that are numbers, and no categories or flags; 0 for other data.
  int64_t numeric_inputs = 0;

  bool is_lbfgs() const { return optimizer == "lbfgs"; }
  bool is_ridge() const { return optimizer == "ridge"; }
};

// How the loop runs, and when it stops. All times are in seconds.
struct TrainingSettings : ModelSettings {
#include "config/keys/training.def"
  PluginSections plugin_sections;

  // The length of a run that nothing stops early.
  int64_t total_updates(int64_t updates_in_epoch) const;
};

struct QuantizationSettings : virtual Settings {
#include "config/keys/quantization.def"
};

struct TargetSettings : virtual Settings {
#include "config/keys/target.def"
};

struct LoggingSettings : virtual Settings {
#include "config/keys/logging.def"
};

struct SweepSettings : virtual Settings {
#include "config/keys/sweep.def"
};

// Every section. Only what loads, stores or runs a whole config takes this.
struct Config : InferenceSettings,
                TrainingSettings,
                QuantizationSettings,
                TargetSettings,
                LoggingSettings,
                SweepSettings {
#include "config/keys/folder.def"
  // Keys and values that were given and have no effect, by the reason.
  std::map<std::string, std::vector<std::string>> unused;
};

#undef KEY

}  // namespace trainhost
