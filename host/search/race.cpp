#include "search/race.hpp"

#include <algorithm>
#include <cmath>

#include "base/failure.hpp"
#include "base/text.hpp"

namespace trainhost {
namespace {

constexpr double kFirstRoundSeconds = 0.1;  // for each core; rounds then grow threefold
constexpr double kLongestRound = 0.2;       // of the pace
constexpr double kSecondsAroundATrial = 0.01;
constexpr size_t kLeastToDropBy = 40;  // samples of a fold
constexpr int64_t kMostIdleIdeas = 60;
constexpr size_t kMostTeachers = 3;

}  // namespace

Race::Race(Standings& standings, const Tailor& tailor, double pace, int64_t cores,
           int64_t most_candidates)
    : standings_(standings),
      candidates_(standings.candidates),
      tailor_(tailor),
      pace_(pace),
      cores_(cores),
      most_candidates_(most_candidates),
      portfolio_(read_portfolio(standings.views.front().kind(), standings.brief.is_for_chip())) {}

void Race::require_some_fit() const {
  const Brief& brief = standings_.brief;
  if (!brief.target) return;
  const Target& target = *brief.target;
  // How many times over its tightest limit.
  const auto excess = [&](const Demand& demand) {
    return std::max(
        {static_cast<double>(linked_flash(demand, target)) /
             static_cast<double>(target.flash.value_or(UINT64_MAX)),
         static_cast<double>(demand.ram) / static_cast<double>(target.ram.value_or(UINT64_MAX)),
         demand.seconds / target.latency.value_or(INFINITY)});
  };
  std::optional<Candidate> smallest;
  for (const Idea& idea : portfolio_) {
    for (size_t view = 0; !idea.teaches && !idea.distils && view < standings_.views.size();
         ++view) {
      std::optional<Candidate> own = tailor_.narrowest(idea, standings_.views[view]);
      if (own && brief.fits(own->demand)) return;
      if (own) own->view = view;
      if (own && (!smallest || excess(own->demand) < excess(smallest->demand)))
        smallest = std::move(own);
    }
  }
  if (!smallest) return;  // the first round says so
  const View& its_view = standings_.views[smallest->view];
  const Demand measured = measure_demand({its_view.ground, smallest->keys, 0}, its_view, target);
  const std::string view = its_view.describe();
  fail(ExitCode::refused,
       "no model fits {}. The smallest is {}{}, which takes about {} of flash, {} of RAM and {}; "
       "allow that, or use shorter frames or fewer channels",
       brief.describe_limits(), describe_member(smallest->keys), view.empty() ? "" : " on " + view,
       format_bytes(
           std::max(linked_flash(smallest->demand, target), linked_flash(measured, target))),
       format_bytes(std::max(smallest->demand.ram, measured.ram)),
       format_duration(smallest->demand.seconds));
}

std::vector<FoldTrial> Race::outstanding() const {
  std::vector<FoldTrial> trials;
  for (size_t index = 0; index < candidates_.size(); ++index) {
    const Candidate& own = candidates_[index];
    for (const int64_t fold : own.asked) {
      if (own.status == Candidate::Status::running && !own.done.contains(fold))
        trials.push_back({index, fold});
    }
  }
  return trials;
}

bool Race::is_weak(const Candidate& candidate) const {
  std::vector<double> others;
  for (const Candidate& other : candidates_) {
    if (other.fold_losses.contains(0) && other.idea.handicap <= candidate.idea.handicap &&
        (!other.idea.teaches || candidate.idea.teaches))
      others.push_back(other.fold_losses.at(0).mean);
  }
  std::ranges::sort(others);
  const Loss& own = candidate.fold_losses.at(0);
  // An ensemble gains from a model that is a little worse and unlike the rest; a chip has room for
  // one.
  const double allowed = standings_.brief.is_for_chip() ? 1.1 : 1.25;
  return own.mean > others[others.size() / 3] &&
         own.mean - (1.5 * own.standard_error) > allowed * others.front();
}

void Race::advance(Candidate& candidate) const {
  if (candidate.status != Candidate::Status::running) return;
  const Folds& folds = standings_.views[candidate.view].ground.folds;
  if (standings_.is_scored(candidate)) {
    const std::vector<size_t> ranking = standings_.ranking();
    const bool is_near_best = candidate.loss <= 1.15 * candidates_[ranking.front()].loss;
    if (is_near_best) candidate.asked.insert(kWhole);
    if (!is_near_best) candidate.status = Candidate::Status::finished;
  } else if (is_weak(candidate)) {
    candidate.status = Candidate::Status::dropped;
  } else {
    for (int64_t fold = 1; fold < folds.count; ++fold) candidate.asked.insert(fold);
    if (!standings_.brief.is_for_chip() && !ships_folds(standings_.brief, folds))
      candidate.asked.insert(kWhole);
  }
}

double Race::enter(const Idea& idea, size_t view) {
  if (std::ssize(candidates_) >= most_candidates_ || (idea.teaches && candidates_.empty()))
    return 0;
  std::optional<Candidate> candidate = tailor_.cut(idea, standings_.views[view]);
  if (!candidate || std::ranges::any_of(candidates_, [&](const Candidate& other) {
        return other.view == view && other.keys == candidate->keys;
      }))
    return 0;
  candidate->view = view;
  const Folds& folds = standings_.views[view].ground.folds;
  const bool must_qualify = !idea.is_quick && folds.held.size() / folds.count >= kLeastToDropBy;
  candidate->asked = {candidate->is_one_fit ? kWhole : 0};
  for (int64_t fold = 1; !candidate->is_one_fit && !must_qualify && fold < folds.count; ++fold)
    candidate->asked.insert(fold);
  if (idea.is_quick && !standings_.brief.is_for_chip() && !ships_folds(standings_.brief, folds))
    candidate->asked.insert(kWhole);
  const Candidate& entered = candidates_.emplace_back(std::move(*candidate));
  return static_cast<double>(entered.asked.size()) * (entered.cost + kSecondsAroundATrial);
}

size_t Race::leading_view() const {
  const std::vector<size_t> ranking = standings_.ranking();
  return ranking.empty() ? 0 : candidates_[ranking.front()].view;
}

double Race::enter_anywhere(const Idea& idea) {
  const size_t first = idea.is_for_every_view ? 0 : leading_view();
  double seconds = 0;
  for (size_t i = 0; i < standings_.views.size() && (seconds == 0 || idea.is_for_every_view); ++i)
    seconds += enter(idea, (first + i) % standings_.views.size());
  return seconds;
}

// The best network that fits learns from the best ensemble of its view, if that is better.
double Race::enter_student() {
  for (const size_t index : standings_.ranking()) {
    const Candidate& own = candidates_[index];
    if (own.is_ridge || own.idea.teaches || own.keys.contains("training.teacher")) continue;
    const std::optional<Choice> teacher = standings_.blend(own.view, kMostTeachers);
    if (!teacher || teacher->loss > 0.97 * own.loss) return 0;
    Idea idea = own.idea;
    idea.is_quick = false;
    idea.effort = std::max(idea.effort, 2.0);
    idea.keys["training.teacher"] = members_yaml(standings_.members_of(*teacher));
    for (const auto& [member, weight] : teacher->weights) idea.teachers.push_back(member);
    return enter(idea, own.view);
  }
  return 0;
}

// The better a candidate, the more often it is varied. Now and then, any of the first ones is.
double Race::enter_variation() {
  const int64_t seed = standings_.views.front().config.seed;
  Random random(seed, Random::Purpose::search, position.ideas);
  const int64_t own_seed = (seed + (100 * static_cast<int64_t>(position.ideas))) % UINT32_MAX;
  std::vector<size_t> ranking = standings_.ranking();
  std::erase_if(ranking, [&](size_t index) { return candidates_[index].idea.teaches; });
  if (ranking.empty()) return 0;
  const double draw = random.uniform();
  if (standings_.brief.is_for_chip() && draw < 0.1) return enter_student();
  if (const Candidate& any =
          candidates_[random.below(std::min(candidates_.size(), portfolio_.size()))];
      draw > 0.8 && !any.idea.teaches && !any.keys.contains("training.teacher"))
    return enter_anywhere(varied(any.idea, any.is_ridge, own_seed, random));
  const Candidate& parent = candidates_[ranking[static_cast<size_t>(
      std::pow(random.uniform(), 3) * static_cast<double>(ranking.size()))]];
  if (const size_t view = random.below(standings_.views.size());
      view != parent.view && draw < 0.3 && !parent.keys.contains("training.teacher"))
    return enter(Idea(parent.idea), view);
  return enter(varied(parent.idea, parent.is_ridge, own_seed, random), parent.view);
}

std::vector<FoldTrial> Race::next_round(const Heartbeat& heartbeat) {
  if (std::vector<FoldTrial> left = outstanding(); !left.empty()) return left;
  double seconds = 0;
  for (Candidate& candidate : candidates_) advance(candidate);
  for (const FoldTrial& trial : outstanding()) seconds += candidates_[trial.candidate].cost;
  std::vector<std::pair<Idea, size_t>> narrowed;  // with their views
  for (Candidate& own : candidates_) {
    if (own.status != Candidate::Status::too_large || std::exchange(own.is_followed_up, true))
      continue;
    narrowed.emplace_back(own.idea, own.view).first.width = Tailor::narrower(own.idea.width);
  }
  for (const auto& [idea, view] : narrowed) seconds += enter(idea, view);
  const double wanted =
      static_cast<double>(cores_) *
      std::min(kFirstRoundSeconds * std::pow(3, position.rounds++), kLongestRound * pace_);
  for (int64_t idle = 0; idle < kMostIdleIdeas && std::ssize(candidates_) < most_candidates_;
       ++position.ideas) {
    const bool is_listed = position.ideas < portfolio_.size();
    const bool needs_scores = !is_listed || portfolio_[position.ideas].distils;
    const int64_t trials = std::ssize(outstanding());
    if (trials > 0 && needs_scores && standings_.ranking().empty()) break;
    if (seconds >= wanted && trials >= cores_ * (position.rounds > 2 ? 2 : 1)) break;
    heartbeat();
    const double added =
        !is_listed ? enter_variation()
                   : (needs_scores ? enter_student() : enter_anywhere(portfolio_[position.ideas]));
    idle = added > 0 ? 0 : idle + 1;
    seconds += added;
  }
  return outstanding();
}

}  // namespace trainhost
