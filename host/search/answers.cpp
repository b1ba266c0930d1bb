#include "search/answers.hpp"

#include <algorithm>
#include <cmath>

namespace trainhost {
namespace {

// An answer for labelled steps is [class][step].
size_t steps_of(const Dataset& dataset) {
  return dataset.task.labels_steps() ? dataset.target_size() : 1;
}

bool has_one_class_a_step(const Dataset& dataset) {
  return dataset.task.classifies() || dataset.task.labels_steps();
}

void add_probabilities(const Dataset& dataset, std::span<const float> logits, float share,
                       std::span<float> answer) {
  const size_t steps = steps_of(dataset);
  for (size_t step = 0; step < steps; ++step) {
    float highest = -INFINITY;
    for (size_t i = step; i < logits.size(); i += steps) highest = std::max(highest, logits[i]);
    float total = 0;
    for (size_t i = step; i < logits.size(); i += steps) total += std::exp(logits[i] - highest);
    for (size_t i = step; i < logits.size(); i += steps)
      answer[i] += share * std::exp(logits[i] - highest) / total;
  }
}

std::vector<double> sample_losses(const Dataset& dataset, std::span<const float> answers,
                                  std::span<const float> truths) {
  const size_t size = answer_size(dataset);
  const auto terms = static_cast<double>(has_one_class_a_step(dataset) ? steps_of(dataset) : size);
  std::vector<double> losses(truths.size() / size);
  for (size_t sample = 0; sample < losses.size(); ++sample) {
    for (size_t i = sample * size; i < (sample + 1) * size; ++i) {
      const double error = std::isnan(truths[i]) ? 0 : answers[i] - truths[i];
      losses[sample] += error * error;
    }
    losses[sample] /= terms;
  }
  return losses;
}

Loss mean_and_error(std::span<const double> values) {
  const auto count = static_cast<double>(values.size());
  Loss loss;
  for (const double value : values) loss.mean += value / count;
  for (const double value : values) loss.standard_error += std::pow(value - loss.mean, 2);
  loss.standard_error = std::sqrt(loss.standard_error / count / std::max(count - 1, 1.0));
  return loss;
}

double share_of_right_classes(const Dataset& dataset, std::span<const float> answers,
                              std::span<const float> truths) {
  const size_t size = answer_size(dataset);
  const size_t steps = steps_of(dataset);
  double right = 0;
  double count = 0;
  for (size_t sample = 0; sample < truths.size(); sample += size) {
    for (size_t first = sample; first < sample + steps; ++first) {
      if (std::isnan(truths[first])) continue;
      size_t likeliest = first;
      for (size_t i = first; i < sample + size; i += steps)
        likeliest = answers[i] > answers[likeliest] ? i : likeliest;
      right += truths[likeliest];
      ++count;
    }
  }
  return right / count;
}

std::vector<float> last_rows(const Dataset& dataset, const Folds& folds) {
  const size_t targets = dataset.target_names.size();
  std::vector<float> answers;
  for (const Folds::Held& held : folds.held) {
    for (int64_t i = 0; i < dataset.answers; ++i)
      answers.push_back(dataset.targets[held.window.target_offset - targets + (i % targets)]);
  }
  return answers;
}

}  // namespace

size_t answer_size(const Dataset& dataset) {
  return dataset.answers * steps_of(dataset);
}

std::vector<float> held_truths(const Dataset& dataset, const Folds& folds) {
  std::vector<float> truths;
  for (const Folds::Held& held : folds.held) {
    const std::span<const float> targets =
        dataset.task.classifies() ? std::span<const float>() : dataset.targets_of(held.window);
    if (!has_one_class_a_step(dataset)) truths.insert(truths.end(), targets.begin(), targets.end());
    for (int64_t label = 0; has_one_class_a_step(dataset) && label < dataset.answers; ++label) {
      if (dataset.task.classifies()) truths.push_back(label == held.window.label ? 1 : 0);
      for (const float own : targets)
        truths.push_back(own < 0 ? NAN : static_cast<float>(own == static_cast<float>(label)));
    }
  }
  return truths;
}

std::vector<float> answers_of(const Dataset& dataset, std::span<const float> outputs,
                              size_t samples) {
  const size_t size = answer_size(dataset);
  const size_t members = outputs.size() / size / samples;
  const float share = 1 / static_cast<float>(members);
  std::vector<float> answers(samples * size);
  for (size_t row = 0; row < samples * members; ++row) {
    const std::span<const float> own = outputs.subspan(row * size, size);
    const std::span<float> answer = std::span(answers).subspan(row / members * size, size);
    if (has_one_class_a_step(dataset)) {
      add_probabilities(dataset, own, share, answer);
      continue;
    }
    const bool are_logits = dataset.task.is_multilabel();
    for (size_t i = 0; i < size; ++i)
      answer[i] += share * (are_logits ? 1 / (1 + std::exp(-own[i])) : own[i]);
  }
  return answers;
}

Loss loss_of(const Dataset& dataset, std::span<const float> answers,
             std::span<const float> truths) {
  return mean_and_error(sample_losses(dataset, answers, truths));
}

std::string score_name(const Dataset& dataset) {
  return dataset.task.predicts_labels() ? "accuracy" : "rmse";
}

double score_of(const Dataset& dataset, std::span<const float> answers,
                std::span<const float> truths) {
  if (has_one_class_a_step(dataset)) return share_of_right_classes(dataset, answers, truths);
  const auto& scales = dataset.target_scaling.scale;
  const bool are_labels = dataset.task.is_multilabel();
  double total = 0;
  for (size_t i = 0; i < truths.size(); ++i) {
    const double error =
        (answers[i] - truths[i]) * (scales.empty() ? 1 : scales[i % scales.size()]);
    total += are_labels ? static_cast<double>(std::abs(error) < 0.5) : error * error;
  }
  total /= static_cast<double>(truths.size());
  return are_labels ? total : std::sqrt(total);
}

std::vector<float> guessed_answers(const Dataset& dataset, const Folds& folds,
                                   std::span<const float> truths) {
  if (dataset.task.forecasts()) return last_rows(dataset, folds);
  const size_t steps = steps_of(dataset);
  const size_t count = dataset.answers;
  std::vector<std::array<double, 2>> sums(count);  // and how many
  for (size_t i = 0; i < truths.size(); ++i) {
    if (std::isnan(truths[i])) continue;
    sums[i / steps % count][0] += truths[i];
    ++sums[i / steps % count][1];
  }
  std::vector<float> answers(truths.size());
  for (size_t i = 0; i < truths.size(); ++i)
    answers[i] =
        static_cast<float>(sums[i / steps % count][0] / std::max(sums[i / steps % count][1], 1.0));
  return answers;
}

// The best of many candidates has had its luck, so it takes more than the usual two standard
// errors.
bool beats_guessing(const Dataset& dataset, std::span<const float> answers,
                    std::span<const float> guesses, std::span<const float> truths) {
  std::vector<double> gains = sample_losses(dataset, guesses, truths);
  const double guessed = mean_and_error(gains).mean;
  const std::vector<double> own = sample_losses(dataset, answers, truths);
  for (size_t i = 0; i < gains.size(); ++i) gains[i] -= own[i];
  const Loss gain = mean_and_error(gains);
  // Among many candidates, one is right on fewer samples by luck.
  constexpr size_t kLeastToTell = 8;
  return gains.size() >= kLeastToTell && gain.mean > 0.01 * guessed &&
         (gain.mean >= 0.5 * guessed || gain.mean > 2.5 * gain.standard_error);
}

}  // namespace trainhost
