// model_answers and model_intervals: from a network's outputs to what `predict` writes.
#include <fmt/format.h>

#include <algorithm>

#include "model/model.hpp"
#include "outputs/export/c_sources.hpp"

namespace trainhost {
namespace {

constexpr const char* kAnswersSignature =
    "void model_answers(const float input[MODEL_INPUT_SIZE], const float "
    "output[MODEL_OUTPUT_SIZE],\n                   float answers[MODEL_ANSWERS])";
constexpr const char* kIntervalsSignature =
    "void model_intervals(const float output[MODEL_OUTPUT_SIZE], float low[MODEL_ANSWERS],\n"
    "                     float high[MODEL_ANSWERS])";

bool has_intervals(const Exported& model) {
  const std::string loss = model.config.loss_op();
  return loss == "gaussian_nll" || loss == "quantile" ||
         (model.config.conformal && !model.calibration.empty());
}

std::string describe_answers(const Exported& model) {
  const Task& task = model.config.task;
  if (task.classifies()) return "The probability of each of model_labels.";
  if (task.is_multilabel())
    return "The probability of each of model_labels. A sample has those that are over 0.5.";
  if (task.labels_steps()) return "For each step in turn, the probability of each of model_labels.";
  if (task.reconstructs())
    return "The anomaly score. Above MODEL_THRESHOLD, the sample is anomalous.";
  return (task.forecasts() ? "For each step ahead, the values of " : "The values of ") +
         c_strings(model.fitted.target_names) + ".";
}

// Writes the formulas of a regression or a forecast, each for the answer i.
class ValueWriter {
 public:
  ValueWriter(const Exported& model, CUnit& unit)
      : model_(model), config_(model.config), unit_(unit) {
    const Scaling& scaling = model.fitted.target_scaling;
    if (scaling.scale.empty()) return;
    const std::string scales = unit.constants("scales", CType::float32, scaling.scale);
    restore_ = fmt::format(" * {0}[i % {2}] + {1}[i % {2}]", scales,
                           unit.constants("offsets", CType::float32, scaling.offset),
                           scaling.scale.size());
  }

  std::string answers() const {
    return fmt::format(
        "  (void)input;\n  for (int32_t i = 0; i < MODEL_ANSWERS; ++i) answers[i] = {}{};\n",
        ranked(std::ranges::find(config_.quantiles, 0.5) - config_.quantiles.begin()), restore_);
  }

  std::string intervals() const {
    std::string reach = "0";
    if (config_.conformal && !model_.calibration.empty())
      reach = unit_.constants("widening", CType::float32, model_.calibration) + "[i]";
    if (config_.loss_op() == "gaussian_nll") {
      reach = fmt::format("({} + {}) * th_mixture_deviation(output + i, {}, MODEL_ANSWERS, {})",
                          reach, c_float(normal_quantile((1 + config_.interval_level) / 2)),
                          config_.ensemble_size, c_float(kLeastVariance));
    }
    return fmt::format(R"(  for (int32_t i = 0; i < MODEL_ANSWERS; ++i) {{
    const float reach = {0};
    low[i] = ({1} - reach){3};
    high[i] = ({2} + reach){3};
  }}
)",
                       reach, ranked(0), ranked(std::ssize(config_.quantiles) - 1), restore_);
  }

 private:
  // The members' mean; for quantiles, the one of this rank once they are sorted.
  std::string ranked(int64_t rank) const {
    const int64_t members = config_.ensemble_size;
    if (config_.loss_op() != "quantile")
      return fmt::format("th_member_mean(output + i, {}, {})", members,
                         model_.output_size() / members);
    return fmt::format("th_sorted_quantile(output + i, {}, {}, MODEL_ANSWERS, {})", members,
                       config_.quantiles.size(), rank);
  }

  const Exported& model_;
  const InferenceSettings& config_;
  CUnit& unit_;
  std::string restore_;
};

// An ensemble's are the means of its members'.
std::string probabilities_body(int64_t members) {
  return fmt::format(R"(  (void)input;
  for (int32_t i = 0; i < MODEL_ANSWERS; ++i) answers[i] = 0;
  for (int32_t member = 0; member < {}; ++member, output += MODEL_ANSWERS)
    th_add_softmax(MODEL_ANSWERS, {}, output, answers);
)",
                     members, c_float(1 / static_cast<double>(members)));
}

std::string label_set_body(int64_t members) {
  return fmt::format(R"(  (void)input;
  for (int32_t i = 0; i < MODEL_ANSWERS; ++i) answers[i] = 0;
  for (int32_t i = 0; i < MODEL_OUTPUT_SIZE; ++i)
    answers[i % MODEL_ANSWERS] += {} / (1 + expf(-output[i]));
)",
                     c_float(1 / static_cast<double>(members)));
}

// A member's output is [class][step].
std::string step_labels_body(int64_t members) {
  return fmt::format(R"(  const int32_t steps = MODEL_ANSWERS / MODEL_LABELS;
  float logits[MODEL_LABELS];
  (void)input;
  for (int32_t i = 0; i < MODEL_ANSWERS; ++i) answers[i] = 0;
  for (int32_t member = 0; member < {}; ++member, output += MODEL_ANSWERS) {{
    for (int32_t step = 0; step < steps; ++step) {{
      for (int32_t i = 0; i < MODEL_LABELS; ++i) logits[i] = output[i * steps + step];
      th_add_softmax(MODEL_LABELS, {}, logits, answers + step * MODEL_LABELS);
    }}
  }}
)",
                     members, c_float(1 / static_cast<double>(members)));
}

std::string anomaly_body(const InferenceSettings& config) {
  return fmt::format(R"(  answers[0] = 0;
  for (int32_t i = 0; i < MODEL_OUTPUT_SIZE; ++i) {{
    const float error = output[i] - input[i % MODEL_INPUT_SIZE];
    answers[0] += {} * (1.0f / MODEL_OUTPUT_SIZE);
  }}
)",
                     config.anomaly_score == "mse" ? "error * error" : "fabsf(error)");
}

}  // namespace

std::string answers_declarations(const Exported& model) {
  std::string text = fmt::format("/* {} */\n{};\n", describe_answers(model), kAnswersSignature);
  if (has_intervals(model))
    text += fmt::format("/* The ends of each answer's interval. */\n{};\n", kIntervalsSignature);
  return text;
}

void add_answers(const Exported& model, CUnit& unit) {
  const auto define = [&](const char* signature, const std::string& body) {
    unit.add_code(fmt::format("{} {{\n{}}}\n", signature, body));
  };
  const InferenceSettings& config = model.config;
  unit.begin("answers", "");
  const Operations softmax{
      .plain = 14, .adds = 4, .products = 1, .quotients = 1, .comparisons = 1, .exponentials = 2};
  unit.spend(
      (config.task.predicts_labels() ? softmax : Operations{.plain = 5, .adds = 2, .products = 2}) *
      model.output_size());
  if (config.task.classifies()) {
    define(kAnswersSignature, probabilities_body(config.ensemble_size));
  } else if (config.task.is_multilabel()) {
    define(kAnswersSignature, label_set_body(config.ensemble_size));
  } else if (config.task.labels_steps()) {
    define(kAnswersSignature, step_labels_body(config.ensemble_size));
  } else if (config.task.reconstructs()) {
    define(kAnswersSignature, anomaly_body(config));
  } else {
    const ValueWriter values(model, unit);
    define(kAnswersSignature, values.answers());
    if (has_intervals(model)) define(kIntervalsSignature, values.intervals());
  }
}

}  // namespace trainhost
