#include "config/keys.hpp"

#include <fmt/format.h>

#include "config/key_types.hpp"

namespace trainhost {

const std::vector<Key>& config_keys() {
  using namespace key_types;
  using C = Config;
  constexpr int64_t kMillion = 1'000'000;
  constexpr Bounds kNotNegative{0, 1e30};
  static const std::vector<Key> keys{
      {"common.task_type",
       choice(&C::task_type, {"classification", "generic_timeseries_classification", "motor_fault",
                              "arc_fault", "blower_imbalance", "ecg_classification"}),
       "classification", "What to learn. ModelZoo's names here all mean classification."},
      {"common.run_name", text(&C::run_name), "'{date-time}/{model_name}'",
       "Without `--output`, the run folder is `PROJECTS_PATH/DATASET_NAME/run/RUN_NAME`."},
      {"common.projects_path", path(&C::projects_path), "./data/projects",
       "Where run folders go. The default is under the working directory."},

      {"dataset.dataset_name", text(&C::dataset_name), "",
       "For the run folder; by default, the data's file name."},
      {"dataset.input_data_path", path(&C::input_data_path), "",
       "A folder with a subfolder of CSV files for each class, or an .npz file."},
      {"dataset.synthetic", generated_data(), "", "Generated signals, in place of a path."},
      {"dataset.split_factor", split_shares(), "[0.6, 0.3, 0.1]",
       "Training, validation and test. A share may be 0; missing ones divide the rest equally."},
      {"dataset.split_type", choice(&C::split_type, {"amongst_files", "within_files"}),
       "amongst_files", "Give each file to one split, or cut each file's rows into three runs."},
      {"dataset.separator",
       choice(&C::separator, {"auto", "comma", "semicolon", "tab", "bar", "space"}), "auto",
       "What separates the cells of a CSV file."},
      {"dataset.decimal_mark", choice(&C::decimal_mark, {"auto", "point", "comma"}), "auto",
       "Whether a CSV file writes a half as 0.5 or 0,5."},

      {"data_processing_feature_extraction.data_proc_transforms", transforms(), "[]",
       "SimpleWindow cuts each series into frames. Without it, a file is one sample."},
      {"data_processing_feature_extraction.frame_size", integer(&C::frame_size, 1, 100 * kMillion),
       "1", "Rows in a frame."},
      {"data_processing_feature_extraction.stride_size", real(&C::stride_size, {0, 1000}), "0.01",
       "The hop between frames as a share of a frame, rounded down; a whole frame if that is 0."},
      {"data_processing_feature_extraction.variables", columns(), "all",
       "The channels to use. Counts and indices (from 0) leave out time columns."},

      {"model.layers", layers(), "", "Your own model, in place of `training.model_name`."},

      {"training.model_name", text(&C::model_name), "", "One of `trainhost models`."},
      {"training.seed", integer(&C::seed, 0, 4'294'967'295), "42",
       "Decides the first weights, the sample order, dropout and generated data."},
      {"training.training_epochs", integer(&C::training_epochs, 1, 100 * kMillion), "10",
       "Passes over the training split."},
      {"training.batch_size", auto_or_integer(&C::batch_size, 1, kMillion), "64",
       "Samples in a batch. A short last batch is kept. auto is the largest that fits in memory "
       "with 15% to spare, up to the whole training split."},
      {"training.sampler", choice(&C::sampler, {"shuffle", "sequential"}), "shuffle",
       "The order of an epoch's samples."},
      {"training.loss", choice(&C::loss, {"auto", "cross_entropy"}), "auto",
       "Classification uses cross-entropy."},
      {"training.optimizer", choice(&C::optimizer, {"sgd", "sgd_nesterov", "adam", "adamw"}), "sgd",
       "As in torch.optim; Adam has betas 0.9 and 0.999, and eps 1e-8."},
      {"training.learning_rate", real(&C::learning_rate, kNotNegative), "0.002",
       "The first epoch's rate."},
      {"training.momentum", real(&C::momentum, {0, 1, false, true}), "0.9", "For SGD."},
      {"training.weight_decay", real(&C::weight_decay, kNotNegative), "0.0001",
       "On all parameters; decoupled for AdamW."},
      {"training.lr_scheduler", choice(&C::lr_scheduler, {"cosineannealinglr", "cosine", "none"}),
       "cosineannealinglr", "Cosine falls once an epoch, towards 0 after the last."},
      {"training.gradient_accumulation_steps",
       integer(&C::gradient_accumulation_steps, 1, kMillion), "1",
       "Batches in an update, weighted by their real sizes."},
      {"training.grad_clip_norm", real(&C::grad_clip_norm, kNotNegative), "0",
       "The most that an update's gradient norm may be; 0 is off."},
      {"training.grad_clip_value", real(&C::grad_clip_value, kNotNegative), "0",
       "The most that a gradient's element may be, after the norm is clipped; 0 is off."},
      {"training.monitor", choice(&C::monitor, {"auto", "accuracy", "f1", "loss", "train_loss"}),
       "auto",
       "What picks the best weights and stops early; a tie goes to the lower loss. auto is "
       "validation accuracy, or train_loss without a validation split."},
      {"training.early_stopping", on_off(&C::early_stopping), "true",
       "Stop when the monitor stops improving."},
      {"training.early_stopping_patience", integer(&C::early_stopping_patience, 1, kMillion), "5",
       "Stop after this many epochs in a row without a gain."},
      {"training.early_stopping_min_delta", real(&C::early_stopping_min_delta, kNotNegative), "0",
       "A gain must be more than this."},
      {"training.num_gpus", integer(&C::num_gpus, 0, 1), "1",
       "Without `--backend`: 0 is the CPU, and 1 the best device that there is."},
      {"training.num_threads", auto_or_integer(&C::num_threads, 1, 1024), "auto",
       "The most threads to compute on. auto is the physical cores, within any CPU quota."},
      {"training.compile_model", auto_or_on_off(&C::compile_model), "auto",
       "0 is eager, and 1 the plugin's choice. auto compiles where that costs no wait."},
      {"training.compile_backend", text(&C::compile_backend), "auto",
       "One of those that `trainhost backends` lists. It overrides compile_model."},
      {"training.compile_mode",
       choice(&C::compile_mode, {"default", "reduce-overhead", "max-autotune"}), "default",
       "reduce-overhead picks cuda_graph on CUDA; max-autotune has Inductor try more kernels."},
      {"training.native_amp", on_off(&C::native_amp), "false",
       "The plugin's best reduced precision, or fp32 with the reason."},
      {"training.precision", choice(&C::precision, {"auto", "fp32", "tf32", "bf16", "fp16", "fp8"}),
       "auto", "Asks for a precision by name. A plugin that gives another says why."},
      {"training.memory_limit", auto_or_size(&C::memory_limit), "auto",
       "The pre-flight refuses a run whose predicted peak is more than this, or than is free."},

      {"testing.enable", on_off(&C::test_enabled), "true",
       "Score the best weights on the test split."},
      {"testing.test_data", path(&C::test_data), "",
       "Separate test data. The input is then split into training and validation only."},
  };
  return keys;
}

std::string key_reference() {
  std::string page;
  std::string section;
  for (const Key& key : config_keys()) {
    if (key.section() != section) {
      section = key.section();
      page += fmt::format("\n### {}\n\n| Key | Values | Default | Meaning |\n|---|---|---|---|\n",
                          section);
    }
    page += fmt::format("| `{}` | {} | {} | {} |\n", key.leaf(), key.type.description,
                        key.default_value.empty() ? "" : "`" + key.default_value + "`", key.help);
  }
  return page;
}

}  // namespace trainhost
