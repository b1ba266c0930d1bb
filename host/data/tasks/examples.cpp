#include "data/tasks/examples.hpp"

#include <algorithm>
#include <utility>

namespace trainhost {
namespace {

constexpr size_t kMostPanels = 6;

class Panel {
 public:
  Panel(const Dataset& dataset, size_t target)
      : json{{"target", dataset.target_names[target]}}, dataset_(dataset), target_(target) {}

  void add(const char* series, double normalised) {
    json[series].push_back(dataset_.target_scaling.restored(normalised, target_));
  }

  void add(const Example& example, size_t index) {
    const Example::Answer& answer = example.answers[index];
    add("actual", dataset_.targets_of(example.window)[index]);
    add("predicted", answer.centre);
    add("low", answer.low);
    add("high", answer.high);
  }

  Json json;

 private:
  const Dataset& dataset_;
  size_t target_;
};

Json forecast_panel(const Dataset& dataset, const Example& example, size_t target) {
  const size_t count = dataset.target_names.size();
  const size_t horizon = example.answers.size() / count;
  Panel panel(dataset, target);
  const size_t shown = std::min<size_t>(dataset.frame_size, std::max<size_t>(2 * horizon, 32));
  for (size_t back = shown; back > 0; --back)
    panel.add("history", dataset.targets[example.window.target_offset - (back * count) + target]);
  for (size_t step = 0; step < horizon; ++step) panel.add(example, (step * count) + target);
  return panel.json;
}

}  // namespace

Predictions list_examples(const Dataset& dataset, const std::vector<Example>& examples,
                          bool has_intervals) {
  const size_t count = dataset.target_names.size();
  Predictions all;
  for (size_t answer = 0; std::cmp_less(answer, dataset.answers); ++answer) {
    std::string name = dataset.target_names[answer % count];
    if (dataset.task.forecasts()) name += "+" + std::to_string((answer / count) + 1);
    all.columns.push_back(name);
    if (has_intervals) all.columns.insert(all.columns.end(), {name + " low", name + " high"});
  }
  for (const Example& example : examples) {
    for (size_t i = 0; i < example.answers.size(); ++i) {
      const auto add = [&](double value) {
        all.values.push_back(dataset.target_scaling.restored(value, i % count));
      };
      add(example.answers[i].centre);
      if (!has_intervals) continue;
      add(example.answers[i].low);
      add(example.answers[i].high);
    }
  }
  return all;
}

Json plot_examples(const Dataset& dataset, const std::vector<Example>& examples) {
  const size_t count = dataset.target_names.size();
  Json panels = Json::array();
  if (dataset.task.forecasts()) {
    const size_t shown = std::min(kMostPanels, examples.size());
    for (size_t i = 0; i < shown; ++i)
      panels.push_back(forecast_panel(dataset, examples[i * examples.size() / shown], i % count));
    return {{"kind", "forecasts"}, {"panels", panels}};
  }
  for (size_t target = 0; target < std::min(count, kMostPanels); ++target) {
    Panel panel(dataset, target);
    for (const Example& example : examples) panel.add(example, target);
    panels.push_back(panel.json);
  }
  return {{"kind", "values"}, {"panels", panels}};
}

}  // namespace trainhost
