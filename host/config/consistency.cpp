#include "config/consistency.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "base/text.hpp"
#include "base/url.hpp"

namespace trainhost {
namespace {

// Where other keys say what the task is, the data need not.
void infer_task(Config& config) {
  const std::string key = "common.task_type";
  if (config.sampler == "balanced" || config.label_smoothing > 0 ||
      config.loss == "cross_entropy" || config.class_weights)
    config.choose(key, "classification");
  if (config.forecast_horizon > 1 || is_given(config.future_variables))
    config.choose(key, "forecasting");
  if (!config.normal_class.empty()) config.choose(key, "anomaly_detection");
  config.task = task_of(config.task_type);
}

bool is_modelzoo(const Config& config) {
  return !config.target_device.empty();
}

// Whether the config asks for something that only a validation split gives.
bool wants_validation(const Config& config) {
  const std::string monitor = lowercase(config.monitor);
  return config.conformal || (monitor != "auto" && monitor != "train_loss") ||
         config.early_stopping || config.early_stopping_patience > 0 ||
         config.keep_weights == "best" || config.validation_samples > 0 ||
         !config.stop_when.empty() || !config.stop_command.run.empty() ||
         config.auto_quantization.value_or(false);
}

void drop_idle_transforms(Config& config) {
  const bool only_float = is_modelzoo(config) && config.task.reconstructs();
  for (std::string& name : config.feat_ext_transform) {
    const bool is_statistic = name.ends_with("_FE") && name != "FFT_FE" && name != "RAW_FE";
    if (name == "FE_DECIMATE" || name == "FE_Q15" || name == "RANGE_NORMALIZE" ||
        (only_float &&
         (name.find("Q15") != std::string::npos || name == "ROUND_OFF" || is_statistic))) {
      config.unused["ModelZoo ignores them too"].push_back("the transform " + name);
      name = "CONCAT";  // which keeps the frames, and changes no value
    }
  }
  // ModelZoo's radar loader starts a window at every row.
  if (config.task_type == "radar_classification") {
    const std::string key = feature_key("stride_size");
    if (config.places.contains(key)) config.unused["ModelZoo ignores them too"].push_back(key);
    config.choose(key, "0.01");
    config.hop.reset();
    config.stride_size = 1 / static_cast<double>(config.frame_size);
  }
}

// Keys are judged by their values, since a resolved config has every key.
void list_idle_keys(Config& config) {
  const auto idle = [&](bool is_set, const std::string& key, const char* reason) {
    if (is_set) config.unused[reason].push_back(key);
  };
  idle(config.frame_skip != 1 && config.num_frame_concat == 1, feature_key("frame_skip"),
       "no frames are joined");
  idle(config.new_sr != 1 && !config.has_transform("Downsample"), feature_key("new_sr"),
       "there is no Downsample");
  if (!config.has_transform("RESIZE") && !config.has_transform("RESIZE_PAD")) {
    idle(config.image_height.has_value(), feature_key("image_height"), "there is no RESIZE");
    idle(config.image_width.has_value(), feature_key("image_width"), "there is no RESIZE");
  }
  if (config.windowed()) {
    idle(config.unequal_lengths != "error" && !config.is_open("dataset.unequal_lengths"),
         "dataset.unequal_lengths", "frames have one length");
    idle(config.sequence_length.has_value(), "dataset.sequence_length", "frames have one length");
  }
  if (config.model_file.empty()) {
    idle(config.model_inputs.has_value(), "model.inputs", "there is no model.path");
    idle(config.model_layout != "auto", "model.layout", "there is no model.path");
  }
  if (config.members || !config.model_file.empty()) {
    idle(config.front.has_value(), "model.front", "the model has no list of layers");
    idle(config.width != 1, "model.width", "the model has no list of layers");
  }
  idle(config.hop && !config.windowed(), feature_key("hop"), "there is no SimpleWindow");
  if (config.synthetic) {
    constexpr const char* kReason = "the data is generated";
    idle(!config.test_data.empty(), "testing.test_data", kReason);
    idle(!config.train_indices.empty(), "dataset.train_indices", kReason);
    idle(!config.validation_indices.empty(), "dataset.validation_indices", kReason);
    idle(!config.test_indices.empty(), "dataset.test_indices", kReason);
    idle(config.has_transform("Downsample"), "the transform Downsample", kReason);
    idle(is_given(config.variables), feature_key("variables"), kReason);
    idle(config.scale != 1 && !config.is_open(feature_key("scale")), feature_key("scale"), kReason);
  }
  if (is_given(config.target_variables) && !config.task.predicts_values()) {
    if (!is_modelzoo(config)) {
      config.reject(feature_key("target_variables"),
                    "this is for regression and forecasting; name a column of classes in "
                    "dataset.label_column");
    }
    idle(true, feature_key("target_variables"), "ModelZoo ignores them too");
  }
  if (is_given(config.label_column) && config.task.forecasts()) {
    config.reject("dataset.label_column",
                  "name what to forecast in " + feature_key("target_variables"));
  }
}

void check_loss(const Config& config) {
  const std::string loss = config.loss_op();
  const bool has_spread = loss == "gaussian_nll" || loss == "quantile";
  const bool suits =
      config.task.predicts_labels()
          ? loss == config.task.loss
          : !loss.ends_with("cross_entropy") && (!has_spread || config.task.predicts_values());
  if (!suits) {
    config.reject("training.loss", fmt::format("{} is no loss for {}; change one, or write auto",
                                               loss, config.task.name));
  }
  const std::vector<double>& levels = config.quantiles;
  if (levels.size() < 3 || std::ranges::count(levels, 0.5) == 0 || levels.front() == 0.5 ||
      levels.back() == 0.5 ||
      std::ranges::adjacent_find(levels, std::greater_equal()) != levels.end()) {
    config.reject("training.quantiles", "list rising levels around 0.5, such as [0.05, 0.5, 0.95]");
  }
  if (config.conformal && !config.task.predicts_values()) {
    config.reject("testing.conformal", "intervals are for regression and forecasting; remove it");
  }
  if (config.sampler == "balanced" && !config.task.classifies()) {
    config.reject("training.sampler", "balanced needs classes, one for each sample; write shuffle");
  }
}

void check_reading(const Config& config) {
  const bool has_classes = config.task.reads_labels();
  if (config.class_weights && (!config.task.classifies() || config.sampler != "shuffle")) {
    config.reject("training.class_weights",
                  "these are for a classification whose sampler is shuffle; remove one");
  }
  if (!config.label_pattern.empty() && (!has_classes || is_given(config.label_column))) {
    config.reject("dataset.label_pattern",
                  "this gives a file its class, in place of a label_column; remove one");
  }
  if (!config.label_map.empty() && config.task.predicts_values())
    config.reject("dataset.label_map", "this is for classes; remove it");
  if (config.folds == 1 || config.fold > std::max<int64_t>(config.folds, 1))
    config.reject("dataset.folds", "give 2 or more, and at least dataset.fold");
  const bool has_lists = !config.train_indices.empty() || !config.validation_indices.empty() ||
                         !config.test_indices.empty();
  if (config.folds > 0 && !config.split_rows.empty())
    config.reject("dataset.split_rows", "the folds divide the data; remove this");
  if (has_lists && (!config.group_pattern.empty() || names_some(config.group_column)))
    config.reject("dataset.train_indices", "the groups divide the data; remove one");
  if (!is_given(config.future_variables)) return;
  if (!config.task.forecasts() || config.has_transform("Downsample") ||
      config.frame_size < config.forecast_horizon) {
    config.reject(feature_key("future_variables"),
                  "these are for a forecast without Downsample, whose frame_size is at least its "
                  "horizon");
  }
}

void check_forecasting(const Config& config) {
  if (!config.windowed()) {
    config.reject(feature_key("data_proc_transforms"),
                  "forecasting needs [SimpleWindow], with the look-back as frame_size");
  }
  if (!config.feat_ext_transform.empty()) {
    config.reject(feature_key("feat_ext_transform"),
                  "forecasting takes the rows as they are; remove it");
  }
  if (config.normalize == "per_sample") {
    config.reject("dataset.normalize", "a forecast needs its window's level; write zscore");
  }
  if (config.augmenters) {
    config.reject("training.augment_config", "forecasting has no augmentation; remove it");
  }
}

// A step's label is its row's, so nothing may move or merge the rows of a frame.
void check_step_labels(const Config& config) {
  const auto forbid = [&](bool is_set, const std::string& key, const std::string& what) {
    if (!is_set) return;
    config.reject(key, what +
                           " would part the rows from their labels; remove it, or set "
                           "common.task_type: classification for a label a frame");
  };
  forbid(!config.feat_ext_transform.empty(), feature_key("feat_ext_transform"), "a transform");
  forbid(config.perturbation > 0, "training.perturbation", "its shifts in time");
  for (const char* name : {"Crop", "Resize", "Reverse", "Shift", "TimeStretch", "TimeWarp"}) {
    forbid(
        config.augmenters && std::ranges::count(config.augmenters->items, name, &Setting::key) > 0,
        "training.augment_config", name);
  }
  if (!config.windowed() && config.unequal_lengths != "error" &&
      !config.is_open("dataset.unequal_lengths")) {
    config.reject("dataset.unequal_lengths",
                  "labelled steps keep their places; cut the series into frames with SimpleWindow");
  }
}

void check_solver(const Config& config) {
  if (config.betas.size() != 2) config.reject("training.betas", "give two, such as [0.9, 0.999]");
  if (config.label_smoothing > 0 && !config.task.predicts_labels())
    config.reject("training.label_smoothing", "this is for classification; remove it");
  if (config.weight_bits != 8 && config.weight_bits != 4 && config.weight_bits != 2)
    config.reject("training.quantization_weight_bitwidth", "write 8, 4 or 2");
  const auto forbid = [&](bool is_set, const char* key) {
    if (!is_set || !config.is_lbfgs()) return;
    config.reject(key,
                  "lbfgs searches along the exact gradient, so it cannot have this; remove one");
  };
  forbid(config.grad_clip_norm > 0, "training.grad_clip_norm");
  forbid(config.grad_clip_value > 0, "training.grad_clip_value");
  forbid(config.ema_decay > 0, "training.ema_decay");
  forbid(config.perturbation > 0, "training.perturbation");
  forbid(config.class_weights.has_value(), "training.class_weights");
  forbid(config.lr_scales.has_value(), "training.lr_scales");
  forbid(config.native_amp, "training.native_amp");
  forbid(config.precision != "auto" && config.precision != "fp32", "training.precision");
}

// What gives the first weights in place of training, or before it.
void check_fitting(Config& config) {
  const std::string loss = config.loss_op();
  const bool is_plain = loss != "gaussian_nll" && loss != "quantile" && !config.task.reconstructs();
  const auto needs_plain_answers = [&](bool is_set, const char* key, bool takes_steps) {
    if (!is_set || (is_plain && (takes_steps || !config.task.labels_steps()))) return;
    config.reject(key,
                  fmt::format("this is not for {}; choose another model, or remove it",
                              is_plain || config.task.reconstructs() ? config.task.name : loss));
  };
  needs_plain_answers(config.is_ridge(), "training.optimizer", false);
  needs_plain_answers(config.teacher.has_value(), "training.teacher", false);
  needs_plain_answers(config.members.has_value(), "model.members", true);
  if (config.ensemble_size > 1 && (config.is_ridge() || config.members))
    config.reject("training.ensemble_size", "list such models in model.members, and remove this");
  if (config.is_ridge() && (config.members || config.teacher))
    config.reject("training.optimizer", "ridge fits one model to the labels; write adamw");
  if (config.members && (config.teacher || !config.init_from.empty()))
    config.reject("model.members",
                  "each member is trained anew; remove training.teacher and init_from");
  if (config.kernel_draws > 1 && !config.is_ridge())
    config.unused["the optimizer is not ridge"].emplace_back("training.kernel_draws");
}

void check_steering(const Config& config) {
  if (config.validate_every_steps > 0 && config.validate_every_epochs > 1)
    config.reject("training.validate_every_steps", "validate_every_epochs is also set; keep one");
  const auto needs_start = [&](bool is_set, const char* key) {
    if (is_set && config.init_from.empty())
      config.reject(key, "this needs training.init_from; set that, or remove this");
  };
  needs_start(config.init_rename.has_value(), "training.init_rename");
  needs_start(!config.init_skip.empty(), "training.init_skip");
  needs_start(config.replace_head && config.model_file.empty(), "training.replace_head");
  const std::string& server = config.mlflow_tracking_uri;
  constexpr const char* kServerKey = "train_logging.mlflow_tracking_uri";
  if (!server.empty() && !is_url(server))
    config.reject(kServerKey, "give a server's address, such as http://localhost:5000");
  if (server.find('@') != std::string::npos) {
    config.reject(kServerKey,
                  "a password here would be saved with the run; set MLFLOW_TRACKING_USERNAME and "
                  "MLFLOW_TRACKING_PASSWORD instead");
  }
}

void check_testing(Config& config) {
  config.skip_train = config.skip_train || !config.training_enabled;
  if (config.skip_train && config.model_path.empty()) {
    config.reject(config.training_enabled ? "testing.skip_train" : "training.enable",
                  "without training, testing.model_path must name the run to score");
  }
  if (!config.skip_train && !config.model_path.empty()) {
    config.reject("testing.model_path", "set testing.skip_train to score this run, or remove it");
  }
}

}  // namespace

void make_consistent(Config& config) {
  infer_task(config);
  config.dialect = resolve_dialect(is_modelzoo(config), config.task_type);
  config.wants_validation = wants_validation(config);
  config.perturbs = config.perturbation > 0;
  config.wants_folds = config.is_ridge() || config.members || config.teacher;
  config.has_own_model = !config.model_file.empty();
  drop_idle_transforms(config);
  list_idle_keys(config);
  check_loss(config);
  check_reading(config);
  if (config.task.forecasts()) check_forecasting(config);
  if (config.task.labels_steps()) check_step_labels(config);
  if (config.task.has_label_targets() && config.target_at == "mean")
    config.reject(feature_key("target_at"), "labels have no mean; write end");
  check_solver(config);
  check_fitting(config);
  check_steering(config);
  check_testing(config);
  if (config.synthetic && !config.task.reads_labels()) {
    config.reject("dataset.synthetic", "generated data has classes and no targets; give a path");
  }
  if (config.split_rows.size() > 3 || (!config.split_rows.empty() && config.split_rows[0] == 0)) {
    config.reject("dataset.split_rows",
                  "expected [training, validation, test], with some training");
  }
}

}  // namespace trainhost
