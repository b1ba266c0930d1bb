// The keys that say what is trained, how, and how it is scored.
#include "config/key_types.hpp"

namespace trainhost {

using namespace key_types;
using C = Config;

std::vector<Key> training_keys() {
  return {
      {"model.layers", layers(), "", "Your own model, in place of `training.model_name`."},
      {"model.blocks", keys_and_values(&C::blocks, "{NAME: {arguments, layers}}"), "",
       "Your own reusable [blocks](models.md#blocks)."},

      {"training.enable", on_off(&C::training_enabled), "true",
       "false means `testing.skip_train`."},
      {"training.model_name", text(&C::model_name), "", "One of `trainhost models`."},
      {"training.ensemble_size", integer(&C::ensemble_size, 1, 64), "1",
       "Copies of the model that train side by side from different weights, and predict together."},
      {"training.seed", integer(&C::seed, 0, 4'294'967'295), "42",
       "Decides the first weights, the sample order, dropout, augmentation and generated data.",
       kFixed},
      {"training.training_epochs", chosen(integer(&C::training_epochs, 0, 100 * kMillion)), "auto",
       "Passes over the training split. 0 scores and saves the first weights. auto counts "
       "[updates](defaults.md#the-recipe)."},
      {"training.batch_size", chosen(auto_or_integer(&C::batch_size, 1, kMillion), "by_data"),
       "by_data",
       "Samples in a batch. A short last batch is kept. by_data [grows with the "
       "data](defaults.md#the-recipe). auto is the largest that fits in memory "
       "with 15% to spare, up to the whole training split."},
      {"training.sampler", choice(&C::sampler, {"shuffle", "balanced", "sequential"}), "shuffle",
       "The order of an epoch's samples. balanced draws as many, with replacement, from every "
       "class equally often.",
       kFixed},
      {"training.class_weights", chosen(weights_of_classes()), "auto",
       "How much a class's samples [count](training.md#class-weights). auto is rare where one "
       "class has over 80% of the samples.",
       kFixed},
      {"training.augment_config", augmenters(), "",
       "[Augmenters](features.md#augmentation) for copies of the training frames.", kFixed},
      {"training.perturbation", chosen(real(&C::perturbation, {0, 2})), "auto",
       "How much each training series is [shifted, warped and scaled](features.md#perturbation), "
       "afresh in each epoch. auto is for few labelled series.",
       kFixed},
      {"training.batch_statistics", chosen(choice(&C::batch_statistics, {"measured", "running"})),
       "auto",
       "What batch norm uses when a model is scored or saved: [statistics "
       "measured](training.md#batch-statistics) at those weights, or PyTorch's running averages. "
       "auto is measured."},
      {"training.loss",
       choice(&C::loss,
              {"auto", "cross_entropy", "mse", "mae", "huber", "gaussian_nll", "quantile"}),
       "auto", "auto is cross_entropy for classification, huber for forecasting, and else mse.",
       kFixed},
      {"training.huber_delta", real(&C::huber_delta, {0, 1e30, true}), "1",
       "The error at which huber turns linear."},
      {"training.quantiles", reals(&C::quantiles, {0, 1, true, true}),
       "[0.05, 0.25, 0.5, 0.75, 0.95]",
       "The levels that the quantile loss learns, with 0.5 among them."},
      {"training.label_smoothing", chosen(real(&C::label_smoothing, {0, 1, false, true})), "auto",
       "The share of a class's probability that the training loss spreads over all classes."},
      {"training.lambda_reg", chosen(real(&C::lambda_reg, kNotNegative)), "auto",
       "Adds this times the sum of the parameters' magnitudes and squares to the training loss."},
      {"training.optimizer",
       chosen(choice(&C::optimizer, {"sgd", "sgd_nesterov", "adam", "adamw", "rmsprop", "lbfgs"})),
       "auto", "As in torch.optim; see [solvers](training.md#solvers).", kFixed},
      {"training.learning_rate", chosen(real(&C::learning_rate, kNotNegative)), "auto",
       "The schedule's highest rate."},
      {"training.momentum", real(&C::momentum, {0, 1, false, true}), "0.9", "For SGD and RMSProp."},
      {"training.betas", reals(&C::betas, {0, 1, false, true}), "[0.9, 0.999]",
       "For Adam and AdamW."},
      {"training.rmsprop_alpha", real(&C::rmsprop_alpha, {0, 1, false, true}), "0.9",
       "How slowly RMSProp's mean square moves."},
      {"training.optimizer_eps", auto_or_real(&C::optimizer_eps, {0, 1e30, true}), "auto",
       "Added to a denominator. auto is 1e-8 for Adam, and ModelZoo's 0.0316 for RMSProp."},
      {"training.lbfgs_history", integer(&C::lbfgs_history, 1, 1000), "10",
       "The steps that L-BFGS remembers."},
      {"training.weight_decay", chosen(real(&C::weight_decay, kNotNegative)), "auto",
       "On all parameters; decoupled for AdamW."},
      {"training.ema_decay", real(&C::ema_decay, {0, 1, false, true}), "0",
       "If not 0, what is validated and saved is a [moving average](training.md#weight-average) "
       "of the weights.",
       kFixed},
      {"training.lr_scheduler",
       chosen(choice(&C::lr_scheduler, {"cosineannealinglr", "cosine", "steplr", "step",
                                        "exponentiallr", "exponential", "onecyclelr", "one_cycle",
                                        "reducelronplateau", "plateau", "constantlr", "none"})),
       "auto", "Six [schedules](tasks.md#schedules), each by two names."},
      {"training.warmup_epochs", integer(&C::warmup_epochs, 0, kMillion), "0",
       "Epochs before the schedule, in which the rate rises evenly. At least one epoch follows "
       "them."},
      {"training.warmup_factor", real(&C::warmup_factor, {0, 1, true}), "0.01",
       "The first warm-up epoch's share of the rate."},
      {"training.lr_step_size", integer(&C::lr_step_size, 1, kMillion), "30",
       "The step schedule's period, in epochs."},
      {"training.lr_gamma", real(&C::lr_gamma, {0, 1, true}), "0.1",
       "The factor of the step, exponential and plateau schedules."},
      {"training.lr_patience", integer(&C::lr_patience, 0, kMillion), "10",
       "The plateau schedule lowers the rate after more than this many validations without a lower "
       "loss."},
      {"training.lr_min", real(&C::lr_min, kNotNegative), "0",
       "The cosine schedule's end, and the floor of the step, exponential and plateau schedules."},
      {"training.gradient_accumulation_steps",
       integer(&C::gradient_accumulation_steps, 1, kMillion), "1",
       "Batches in an update, weighted by their real sizes."},
      {"training.grad_clip_norm", real(&C::grad_clip_norm, kNotNegative), "0",
       "The most that an update's gradient norm may be; 0 is off."},
      {"training.grad_clip_value", real(&C::grad_clip_value, kNotNegative), "0",
       "The most that a gradient's element may be, after the norm is clipped; 0 is off."},
      {"training.num_gpus", integer(&C::num_gpus, 0, 256), "1",
       "Without `--backend`: 0 is the CPU, and 1 the best device that there is. More start that "
       "many [ranks](distributed.md) on this machine."},
      {"training.rank_timeout", duration(&C::rank_timeout), "600",
       "A rank that waits longer for the others ends the job. 0 is no limit."},
      {"training.num_threads", auto_or_integer(&C::num_threads, 1, 1024), "auto",
       "The most threads to compute on. auto is the physical cores, within any CPU quota."},
      {"training.num_workers", auto_or_integer(&C::num_workers, 0, 256), "auto",
       "Threads that assemble batches ahead of the steps; they never change the result. auto is 0 "
       "on the CPU, whose cores the steps use, and else 2."},
      {"training.compile_model", auto_or_on_off(&C::compile_model), "auto",
       "0 is eager, and 1 the plugin's choice. auto compiles where that costs no wait."},
      {"training.compile_backend", text(&C::compile_backend), "auto",
       "One of those that `trainhost backends` lists. It overrides compile_model."},
      {"training.compile_mode",
       choice(&C::compile_mode, {"default", "reduce-overhead", "max-autotune"}), "default",
       "reduce-overhead picks cuda_graph on CUDA; max-autotune has Inductor and cuDNN try more "
       "kernels."},
      {"training.native_amp", on_off(&C::native_amp), "false",
       "The plugin's best reduced precision, or fp32 with the reason."},
      {"training.precision", choice(&C::precision, {"auto", "fp32", "tf32", "bf16", "fp16", "fp8"}),
       "auto", "Asks for a precision by name. A plugin that gives another says why."},
      {"training.memory_limit", auto_or_size(&C::memory_limit), "auto",
       "The pre-flight refuses a run whose predicted peak is more than this, or than is free."}};
}

std::vector<Key> testing_keys() {
  return {
      {"testing.enable", on_off(&C::test_enabled), "true",
       "Score the best weights on the test split."},
      {"testing.test_data", path_or_url(&C::test_data), "",
       "Separate test data. The input is then split into training and validation only."},
      {"testing.future_data", path(&C::future_data), "",
       "For `predict`: a table with the `future_variables` of the rows after the data's end."},
      {"testing.skip_train", on_off(&C::skip_train), "false",
       "Score `model_path`, and train nothing."},
      {"testing.model_path", path(&C::model_path), "", "A run folder, or its best.safetensors."},
      {"testing.interval_level", real(&C::interval_level, {0, 1, true, true}), "0.9",
       "The share of targets that a Gaussian or conformal interval should cover."},
      {"testing.conformal", on_off(&C::conformal), "false",
       "Hold out every other validation sample, and size the intervals on those.", kFixed},
      {"testing.anomaly_score", choice(&C::anomaly_score, {"mse", "mae"}), "mse",
       "A sample's reconstruction error."},
      {"testing.anomaly_unit", choice(&C::anomaly_unit, {"frame", "row"}), "frame",
       "row scores each frame's last row by the lowest score among the frames that hold it."},
      {"testing.threshold_sigmas", real(&C::threshold_sigmas, kNotNegative), "3",
       "The anomaly threshold is the normal scores' mean plus this many deviations."},
      {"testing.threshold_quantile", real(&C::threshold_quantile, {0, 1}), "0",
       "If not 0, the threshold is this quantile of the normal scores."},
      {"testing.threshold_factor", real(&C::threshold_factor, {0, 1e30, true}), "1",
       "Multiplies either."}};
}

}  // namespace trainhost
