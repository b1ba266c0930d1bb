#include "train/distillation.hpp"

#include <algorithm>
#include <numeric>

#include "base/random.hpp"
#include "data/folds.hpp"
#include "train/quiet_training.hpp"

namespace trainhost {
namespace {

constexpr size_t kLeastLessons = 4096;
constexpr size_t kMostLessons = 16384;
constexpr size_t kMostLessonNumbers = size_t{1} << 24U;
// How sure a teacher is beyond this says nothing that a student should spend its weights on.
constexpr float kLargestLogit = 6;

// Some training samples, and then blends of two, mostly of the first.
Dataset make_lessons(const Dataset& dataset, uint64_t seed) {
  const int64_t size = sdk::element_count(dataset.sample_shape);
  const size_t count =
      std::min<size_t>(std::clamp(2 * dataset.training.size(), kLeastLessons, kMostLessons),
                       2 + (kMostLessonNumbers / size));
  std::vector<Window> real;
  for (const size_t i : spread_choice(dataset.training.size(), count * 3 / 4))
    real.push_back(dataset.training[i]);
  Dataset lessons;
  lessons.task = task_of("regression");
  lessons.sample_shape = dataset.sample_shape;
  lessons.channels = 1;
  lessons.frame_size = lessons.hop = 1;
  lessons.values.resize(count * size);
  std::vector<int64_t> labels(real.size());
  dataset.gather(real, lessons.values.data(), labels.data());
  Random random(seed, Random::Purpose::distillation, 0);
  for (size_t i = 0; i < count; ++i) {
    lessons.training.push_back({i * size, size});
    if (i < real.size()) continue;
    const float* first = &lessons.values[i % real.size() * size];
    const float* second = &lessons.values[random.below(real.size()) * size];
    const auto share = static_cast<float>(random.uniform(0, 0.5));
    for (int64_t k = 0; k < size; ++k)
      lessons.values[(i * size) + k] = first[k] + (share * (second[k] - first[k]));
  }
  return lessons;
}

void temper(const Task& task, std::span<float> outputs) {
  if (task.classifies()) {
    const float highest = std::ranges::max(outputs);
    for (float& logit : outputs) logit = std::max(logit - highest, -kLargestLogit);
    const float mean =
        std::reduce(outputs.begin(), outputs.end()) / static_cast<float>(outputs.size());
    for (float& logit : outputs) logit -= mean;
  } else if (task.is_multilabel()) {
    for (float& logit : outputs) logit = std::clamp(logit, -kLargestLogit, kLargestLogit);
  }
}

Config lesson_config(Config config, int64_t lessons) {
  config.task = task_of("regression");
  config.loss = "mse";
  config.max_steps = config.distillation_steps;
  config.batch_size = std::clamp<int64_t>(config.batch_size.value_or(64), 2, lessons);
  config.training_epochs = config.validate_every_epochs = config.max_steps;
  config.validate_every_steps = 0;
  config.perturbation = 0;
  config.sampler = "shuffle";
  config.monitor = "auto";
  config.keep_weights = "last";
  config.early_stopping = config.conformal = false;
  config.class_weights.reset();
  config.weight_of_class.clear();
  config.stop_when.clear();
  return config;
}

}  // namespace

Weights distil(const Workbench& bench, const Config& config, const Dataset& dataset,
               const Model& student, const Weights& start, const Network& teacher) {
  Dataset lessons = make_lessons(dataset, config.seed);
  std::vector<float> answers = outputs_of(bench, teacher, lessons, lessons.training);
  lessons.answers = dataset.answers;
  lessons.target_names.resize(dataset.answers);
  for (size_t i = 0; i < lessons.training.size(); ++i) {
    lessons.training[i].target_offset = i * dataset.answers;
    temper(dataset.task, std::span(answers).subspan(i * dataset.answers, dataset.answers));
  }
  lessons.targets.append(answers);
  Model model = student;
  use_squared_error(model.program, config.ensemble_size);
  return train_quietly(bench, lesson_config(config, std::ssize(lessons.training)), lessons, model,
                       start);
}

}  // namespace trainhost
