#include "search/portfolio.hpp"

#include <algorithm>

#include "base/installation.hpp"
#include "config/yaml.hpp"

namespace trainhost {
namespace {

Idea read_idea(const Setting& entry) {
  static const std::map<std::string, double Idea::*> factors{{"width", &Idea::width},
                                                             {"effort", &Idea::effort},
                                                             {"rate", &Idea::rate},
                                                             {"share", &Idea::share},
                                                             {"handicap", &Idea::handicap}};
  static const std::map<std::string, bool Idea::*> switches{
      {"quick", &Idea::is_quick},
      {"every_view", &Idea::is_for_every_view},
      {"teaches", &Idea::teaches},
      {"distils", &Idea::distils}};
  Idea idea;
  for (const Setting& item : entry.items) {
    if (factors.contains(item.key)) {
      idea.*factors.at(item.key) = item.as_real({0, 64, true});
    } else if (switches.contains(item.key)) {
      idea.*switches.at(item.key) = item.as_switch();
    } else {
      idea.keys[item.key == "model" ? "training.model_name" : item.key] = yaml_flow(item);
    }
  }
  return idea;
}

}  // namespace

std::vector<Idea> read_portfolio(const std::string& kind, bool is_for_chip) {
  const Setting file = read_yaml_file(installed_data("presets") / "portfolio.yaml");
  const Setting* list = is_for_chip ? file.find(kind + "_on_a_chip") : nullptr;
  if (list == nullptr) list = file.find(kind);
  if (list == nullptr) file.reject("there is no portfolio for " + kind);
  std::vector<Idea> ideas;
  for (const Setting& entry : list->as_list()) ideas.push_back(read_idea(entry));
  return ideas;
}

Idea varied(Idea idea, bool is_closed_form, int64_t seed, Random& random) {
  constexpr double kWidest = 4;
  constexpr double kMostEffort = 16;
  const auto any_of = [&](std::initializer_list<double> values) {
    return values.begin()[random.below(values.size())];
  };
  idea.is_quick = idea.is_for_every_view = false;
  idea.keys["training.seed"] = std::to_string(seed);
  switch (is_closed_form ? 0 : random.below(5)) {
    case 0:
      idea.width = std::clamp(idea.width * any_of({0.5, 1, 2, 2}), 0.125, kWidest);
      break;
    case 1:
      idea.rate *= any_of({0.3, 0.5, 2});
      break;
    case 2:
      idea.keys["training.weight_decay"] = yaml_real(any_of({0.01, 0.3, 1}));
      break;
    default:
      idea.effort = std::min(idea.effort * any_of({0.5, 2, 2, 3}), kMostEffort);
      idea.share = std::max(idea.share, 1.5);
  }
  return idea;
}

}  // namespace trainhost
