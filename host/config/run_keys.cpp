// The keys that say where a run starts, when it stops, and what it tells.
#include "config/key_types.hpp"

namespace trainhost {

using namespace key_types;
using C = Config;

constexpr int64_t kMostSteps = kMillion * kMillion;

std::vector<Key> steering_keys() {
  return {
      {"training.monitor", text(&C::monitor), "auto",
       "What picks the best weights and stops early: train_loss, or any of the task's validation "
       "[metrics](tasks.md). A tie goes to the lower loss. auto is accuracy for classification and "
       "else loss, or train_loss without a validation split.",
       kFixed},
      {"training.keep_weights", chosen(choice(&C::keep_weights, {"best", "last"})), "auto",
       "The weights that the run delivers. auto is the best by the monitor, unless the validation "
       "split is [too small to judge by](defaults.md#stopping).",
       kFixed},
      {"training.validate_every_epochs",
       chosen(integer(&C::validate_every_epochs, 1, 100 * kMillion)), "auto",
       "Epochs between two validations. The run's last weights are always validated."},
      {"training.validate_every_steps", integer(&C::validate_every_steps, 0, kMostSteps), "0",
       "If not 0, updates between two validations, in place of the epochs."},
      {"training.validation_samples", integer(&C::validation_samples, 0, kMostSteps), "0",
       "If not 0, validate on this many samples, drawn once by the seed.", kFixed},
      {"training.early_stopping", chosen(on_off(&C::early_stopping)), "auto",
       "Stop when the monitor stops improving. auto does where the best weights are kept."},
      {"training.early_stopping_patience",
       chosen(integer(&C::early_stopping_patience, 1, kMillion)), "auto",
       "Stop after this many validations in a row without a gain."},
      {"training.early_stopping_min_delta", real(&C::early_stopping_min_delta, kNotNegative), "0",
       "A gain must be more than this."},
      {"training.max_steps", integer(&C::max_steps, 0, kMostSteps), "0",
       "If not 0, stop after this many updates, unless the epochs end first."},
      {"training.max_time", duration(&C::max_time), "0",
       "If not 0, stop after this much training and validation, counted across resumes."},
      {"training.stop_when", texts(&C::stop_when), "[]",
       "[Rules](training.md#stopping) such as `accuracy >= 0.99 and epoch >= 5`; any one stops."},
      {"training.stop_command", stop_command(), "",
       "A shell command that gets each validation's record as JSON, and may print `stop`. It "
       "[needs your say](training.md#programs-that-a-config-names)."},
      {"training.stop_command_timeout", duration(&C::stop_command_timeout), "60",
       "A command that takes longer is killed, and training goes on. 0 is no limit."},
      {"training.checkpoint_interval", auto_or_duration(&C::checkpoint_interval), "auto",
       "Between two checkpoints. auto is 100 times what the last one took, from 5 seconds to 10 "
       "minutes."},
      {"training.init_from", path(&C::init_from), "",
       "[Start from](training.md#transfer-learning) a run folder's best weights, or from a "
       "safetensors file."},
      {"training.init_rename", keys_and_values(&C::init_rename, "{THEIR NAME: OUR NAME}"), "",
       "Replaces the start of that file's names."},
      {"training.init_skip", texts(&C::init_skip), "[]",
       "Layers that are not taken from that file, and its tensors that the model has no use for."},
      {"training.replace_head", on_off(&C::replace_head), "false",
       "The last layer with weights starts anew, as other classes need."},
      {"training.freeze", texts(&C::freeze), "[]",
       "[Layers](training.md#naming-layers) that do not learn.", kFixed},
      {"training.freeze_statistics", on_off(&C::freeze_statistics), "true",
       "A frozen batch norm also keeps its running statistics, and trains with them.", kFixed},
      {"training.lr_scales", keys_and_values(&C::lr_scales, "{LAYERS: FACTOR}"), "",
       "Multiplies some layers' rate. Of two that name a layer, the later counts.", kFixed}};
}

std::vector<Key> logging_keys() {
  return {
      {"train_logging.verbosity", choice(&C::verbosity, {"quiet", "normal", "debug"}), "normal",
       "quiet prints only warnings and errors. run.log always has everything."},
      {"train_logging.log_every_epochs", chosen(integer(&C::log_every_epochs, 1, 100 * kMillion)),
       "auto", "Epochs between two printed lines. metrics.jsonl has every epoch."},
      {"train_logging.log_every_steps", integer(&C::log_every_steps, 0, kMostSteps), "0",
       "If not 0, also record and print the training loss after every so many updates."},
      {"train_logging.track_performance_metrics", on_off(&C::track_performance_metrics), "false",
       "Add [throughput](watching.md#throughput) to every record."},
      {"train_logging.report", on_off(&C::report), "true", "Write and refresh report.html."},
      {"train_logging.tensorboard", on_off(&C::tensorboard), "true",
       "Write a TensorBoard event file."},
      {"train_logging.mlflow_tracking_uri", text(&C::mlflow_tracking_uri), "",
       "An [MLflow](watching.md#mlflow) server, in place of MLFLOW_TRACKING_URI."},
      {"train_logging.mlflow_experiment", text(&C::mlflow_experiment), "",
       "In place of MLFLOW_EXPERIMENT_NAME or MLFLOW_EXPERIMENT_ID, or else `trainhost`."},
      {"train_logging.mlflow_timeout", duration(&C::mlflow_timeout), "5",
       "The most that a finished run waits for the server."}};
}

std::vector<Key> sweep_keys() {
  return {{"sweep.parameters",
           keys_and_values(&C::sweep_parameters, "{KEY: [values] or {min, max, scale}}"), "",
           "What [`trainhost sweep`](sweeps.md) varies."},
          {"sweep.method", choice(&C::sweep_method, {"grid", "random", "tpe", "bayesian"}), "grid",
           "bayesian is another name for tpe."},
          {"sweep.trials", auto_or_integer(&C::sweep_trials, 1, 10'000), "auto",
           "auto is the whole grid, or else 20."},
          {"sweep.metric", text(&C::sweep_metric), "auto",
           "The validation metric that ranks the trials. auto is a `training.monitor` that is no "
           "loss; or else accuracy for classification, and rmse for the rest."}};
}

}  // namespace trainhost
