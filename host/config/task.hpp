// What a run learns. Each task is one row of the table in task.cpp. Other code asks a task for its
// traits, and never for which task it is.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace trainhost {

struct Task {
  // What the model is trained to give. It picks the readers' rules, the scorer and the exports.
  enum class Target : uint8_t {
    label,        // a sample's class
    values,       // numbers that come with each sample
    future,       // the rows after a frame
    input,        // the sample itself, whose error is the anomaly score
    label_set,    // for each label, whether a sample has it
    step_labels,  // a class for each of a sample's time steps
  };

  std::string_view name;
  std::string_view other_names;  // ModelZoo's, or other spellings, separated by spaces
  Target target;
  std::string_view loss;               // for `training.loss: auto`
  std::string_view monitor;            // for `training.monitor: auto`
  std::string_view comparable_metric;  // compares two models, whatever their loss and scaling
  std::string_view baseline;           // how a model that has learnt nothing answers
  std::string_view tolerated_metric;   // the metric that quantization may harm by its tolerance
  int64_t least_quantization_epochs;

  bool classifies() const { return target == Target::label; }
  bool regresses() const { return target == Target::values; }
  bool forecasts() const { return target == Target::future; }
  bool reconstructs() const { return target == Target::input; }
  bool is_multilabel() const { return target == Target::label_set; }
  bool labels_steps() const { return target == Target::step_labels; }
  // Whether a sample's target is several labels, which are then floats like a regression's.
  bool has_label_targets() const { return is_multilabel() || labels_steps(); }
  // Whether the model's outputs are logits.
  bool predicts_labels() const { return classifies() || has_label_targets(); }
  // Whether a sample or a file may have one label: for anomaly detection, it marks what is normal.
  bool reads_labels() const { return classifies() || reconstructs(); }
  bool predicts_values() const { return regresses() || forecasts(); }

  bool operator==(const Task&) const = default;
};

// Every value of common.task_type.
std::vector<std::string> task_types();
// The task of such a value. Any other text gives the first task, classification.
const Task& task_of(std::string_view type);
// A task whose data needs neither labels nor targets, as which unanswered data is read.
const Task& unanswered_task();

}  // namespace trainhost
