#include "config/task.hpp"

#include <algorithm>
#include <array>
#include <ranges>

namespace trainhost {
namespace {

constexpr std::array kTasks{
    Task{.name = "classification",
         .other_names = "image_classification audio_classification radar_classification "
                        "generic_timeseries_classification motor_fault arc_fault "
                        "blower_imbalance ecg_classification pir_detection",
         .target = Task::Target::label,
         .loss = "cross_entropy",
         .monitor = "accuracy",
         .comparable_metric = "accuracy",
         .baseline = "always answering",
         .tolerated_metric = "accuracy",
         .least_quantization_epochs = 10},
    Task{.name = "regression",
         .other_names = "generic_timeseries_regression",
         .target = Task::Target::values,
         .loss = "mse",
         .monitor = "loss",
         .comparable_metric = "rmse",
         .baseline = "always answering the mean",
         .tolerated_metric = "r2",
         .least_quantization_epochs = 50},
    Task{.name = "forecasting",
         .other_names = "generic_timeseries_forecasting",
         .target = Task::Target::future,
         .loss = "huber",
         .monitor = "loss",
         .comparable_metric = "rmse",
         .baseline = "repeating the last value",
         .tolerated_metric = "smape",
         .least_quantization_epochs = 10},
    Task{.name = "anomaly_detection",
         .other_names = "generic_timeseries_anomalydetection",
         .target = Task::Target::input,
         .loss = "mse",
         .monitor = "loss",
         .comparable_metric = "rmse",
         .baseline = "flagging everything",
         .tolerated_metric = "loss",
         .least_quantization_epochs = 10},
    Task{.name = "multilabel_classification",
         .other_names = "multi_label_classification multilabel multi_label",
         .target = Task::Target::label_set,
         .loss = "binary_cross_entropy",
         .monitor = "f1",
         .comparable_metric = "f1",
         .baseline = "giving every label",
         .tolerated_metric = "f1",
         .least_quantization_epochs = 10},
    Task{.name = "sequence_labeling",
         .other_names = "sequence_labelling time_series_segmentation segmentation",
         .target = Task::Target::step_labels,
         .loss = "step_cross_entropy",
         .monitor = "f1",
         .comparable_metric = "accuracy",
         .baseline = "always answering",
         .tolerated_metric = "accuracy",
         .least_quantization_epochs = 10}};

std::vector<std::string> other_names_of(const Task& task) {
  std::vector<std::string> names;
  for (const auto& word : std::views::split(task.other_names, ' '))
    names.emplace_back(word.begin(), word.end());
  return names;
}

}  // namespace

std::vector<std::string> task_types() {
  std::vector<std::string> types(kTasks.size());
  std::ranges::transform(kTasks, types.begin(), &Task::name);
  for (const Task& task : kTasks)
    std::ranges::move(other_names_of(task), std::back_inserter(types));
  return types;
}

const Task& task_of(std::string_view type) {
  const auto* const found = std::ranges::find_if(kTasks, [&](const Task& task) {
    return task.name == type || std::ranges::count(other_names_of(task), type) > 0;
  });
  return found == kTasks.end() ? kTasks.front() : *found;
}

const Task& unanswered_task() {
  return *std::ranges::find_if(kTasks, &Task::reconstructs);
}

}  // namespace trainhost
