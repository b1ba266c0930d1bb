// The Bayesian method is the Tree-structured Parzen Estimator of Bergstra et al. (2011), with joint
// kernels as in Falkner et al. (2018): of some draws from a density of the best trials, it takes
// the one that is likeliest under that against a density of the others.
#include "commands/sweep/search.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <set>

#include "base/random.hpp"

namespace trainhost {
namespace {

using Space = std::vector<Dimension>;

constexpr size_t kRandomTrials = 8;
constexpr size_t kCandidates = 24;
constexpr int kMostDraws = 100'000;
constexpr double kGoodShare = 0.15;

Position uniform_position(const Space& space, Random& random) {
  Position position(space.size());
  for (double& coordinate : position) coordinate = random.uniform();
  return position;
}

// The last dimension changes fastest.
std::optional<Position> grid_position(const Space& space, size_t index) {
  Position position(space.size());
  for (size_t i = space.size(); i-- > 0; index /= space[i].choices.size()) {
    const size_t count = space[i].choices.size();
    position[i] = (static_cast<double>(index % count) + 0.5) / static_cast<double>(count);
  }
  return index == 0 ? std::optional(position) : std::nullopt;
}

// An even mixture of the uniform density and a kernel around each trial.
class Density {
 public:
  Density(const Space& space, std::span<const Outcome> trials, size_t all_trials)
      : space_(space),
        trials_(trials),
        width_(std::max(0.03, 0.5 * std::pow(all_trials, -0.5))),
        stray_(std::min(1.0, 2 * width_)) {}

  Position draw(Random& random) const {
    Position position = uniform_position(space_, random);
    const size_t kernel = random.below(trials_.size() + 1);
    for (size_t i = 0; kernel < trials_.size() && i < space_.size(); ++i) {
      const double centre = trials_[kernel].position[i];
      if (space_[i].choices.empty()) {
        // Reflected at 0 and 1.
        position[i] = std::abs(std::remainder(centre + (width_ * random.normal()), 2));
      } else if (random.uniform() >= stray_) {
        position[i] = centre;
      }
    }
    return position;
  }

  double at(const Position& position) const {
    double sum = 1;
    for (const Outcome& trial : trials_) {
      double product = 1;
      for (size_t i = 0; i < space_.size(); ++i)
        product *= kernel(space_[i], trial.position[i], position[i]);
      sum += product;
    }
    return sum / static_cast<double>(trials_.size() + 1);
  }

 private:
  double kernel(const Dimension& dimension, double centre, double x) const {
    if (!dimension.choices.empty()) {
      const bool is_same = dimension.choice_at(centre) == dimension.choice_at(x);
      return stray_ + (is_same ? (1 - stray_) * static_cast<double>(dimension.choices.size()) : 0);
    }
    double sum = 0;
    for (const double image : {x, -x, 2 - x})
      sum += std::exp(-std::pow((image - centre) / width_, 2) / 2);
    return sum / (width_ * std::sqrt(2 * std::numbers::pi));
  }

  const Space& space_;
  std::span<const Outcome> trials_;
  double width_;  // of a range's Gaussian
  double stray_;  // the chance that a choice is drawn anew
};

std::vector<std::string> values_at(const Space& space, const Position& position) {
  std::vector<std::string> values(space.size());
  for (size_t i = 0; i < space.size(); ++i) values[i] = space[i].value_at(position[i]);
  return values;
}

}  // namespace

size_t costs_needed(std::string_view method, size_t count) {
  if (method == "grid" || method == "random" || count < kRandomTrials) return 0;
  return std::max(kRandomTrials, count + 1 - kGuidedAtOnce);
}

std::optional<Position> next_position(std::string_view method, const Space& space,
                                      std::span<const Outcome> earlier, uint64_t seed) {
  if (method == "grid") return grid_position(space, earlier.size());
  std::set<std::vector<std::string>> tried;
  for (const Outcome& trial : earlier) tried.insert(values_at(space, trial.position));
  std::vector<Outcome> ranked(earlier.begin(), earlier.end());
  // A trial that may still be running counts as a bad one, which sends the next elsewhere.
  for (Outcome& trial : std::span(ranked).subspan(costs_needed(method, earlier.size())))
    trial.cost = std::numeric_limits<double>::infinity();
  std::ranges::stable_sort(ranked, {}, &Outcome::cost);
  const bool is_guided = !ranked.empty() && std::isfinite(ranked.front().cost);
  // Without good trials, both densities are uniform.
  if (!is_guided) ranked.clear();
  const auto good_count =
      static_cast<size_t>(std::ceil(kGoodShare * static_cast<double>(ranked.size())));
  const Density good(space, std::span(ranked).first(good_count), earlier.size());
  const Density others(space, std::span(ranked).subspan(good_count), earlier.size());

  Random random(seed, Random::Purpose::search, earlier.size());
  std::vector<Position> candidates;
  for (int draw = 0; draw < kMostDraws && candidates.size() < (is_guided ? kCandidates : 1);
       ++draw) {
    Position position = good.draw(random);
    if (!tried.contains(values_at(space, position))) candidates.push_back(std::move(position));
  }
  if (candidates.empty()) return std::nullopt;
  return std::ranges::max(candidates, {}, [&](const Position& position) {
    return good.at(position) / others.at(position);
  });
}

}  // namespace trainhost
