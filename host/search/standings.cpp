#include "search/standings.hpp"

#include <algorithm>
#include <cmath>

#include "search/blend.hpp"
#include "search/tailor.hpp"

namespace trainhost {
namespace {

constexpr size_t kMostKept = 24;  // of a view's candidates
// Variations of one model would otherwise crowd out the unlike ones, which an ensemble gains from.
constexpr size_t kMostKeptOfAModel = 3;
constexpr size_t kMostMembersChosen = 10;

}  // namespace

void Standings::take_answers(Candidate& candidate, int64_t fold,
                             const std::vector<float>& answers) const {
  const View& view = views[candidate.view];
  const Dataset& dataset = *view.dataset;
  const auto& held = view.ground.folds.held;
  const size_t size = answer_size(dataset);
  candidate.answers.resize(view.truths.size());
  for (int64_t own = 0; own < view.ground.folds.count; ++own) {
    if (fold != own && fold != kWhole) continue;
    const auto samples = std::ranges::equal_range(held, own, {}, &Folds::Held::fold);
    const size_t first = (samples.begin() - held.begin()) * size;
    const std::span<float> part =
        std::span(candidate.answers).subspan(first, samples.size() * size);
    if (answers.size() != (fold == kWhole ? view.truths.size() : part.size()))
      throw std::length_error("a trial's answers are cut short");
    std::copy_n(&answers[fold == kWhole ? first : 0], part.size(), part.begin());
    candidate.fold_losses[own] =
        loss_of(dataset, part, std::span(view.truths).subspan(first, part.size()));
  }
  if (!is_scored(candidate)) return;
  candidate.loss = loss_of(dataset, candidate.answers, view.truths).mean;
  candidate.score = score_of(dataset, candidate.answers, view.truths);
  candidate.error_rate = dataset.task.predicts_labels() ? 1 - candidate.score : 0;
}

bool Standings::take(const FoldTrial& trial, const Json& report) {
  using enum Candidate::Status;
  Candidate& candidate = candidates.at(trial.candidate);
  candidate.done.insert(trial.fold);
  // The result must not depend on the order in which a round's trials end.
  const bool is_out = candidate.status != running && candidate.status != finished;
  if (report.contains("demand")) candidate.demand = nlohmann::json(report.at("demand"));
  if (!report.contains("weights")) {
    if (candidate.status != too_large)
      candidate.status = report.contains("error") ? failed : too_large;
    candidate.reason =
        candidate.status == failed ? std::max(candidate.reason, report.value("error", "")) : "";
    candidate.fold_losses.clear();
  }
  if (is_out || !report.contains("weights")) return false;
  // Folds differ in size, and a candidate's steps are those of its first.
  if (trial.fold == 0 || candidate.is_one_fit) candidate.times = nlohmann::json(report.at("times"));
  keep_weights(trial, report);
  if (report.contains("answers"))
    take_answers(candidate, trial.fold, unpacked_floats(report.at("answers")));
  if (is_ready(candidate)) candidate.status = finished;
  return is_ready(candidate);
}

void Standings::keep_weights(const FoldTrial& trial, const Json& report) {
  const Candidate& own = candidates.at(trial.candidate);
  if (report.contains("weights"))
    views[own.view].members[member_id(own.keys, trial.fold)] =
        unpacked_weights(report.at("weights"));
}

void Standings::forget_weights(const Candidate& candidate) {
  for (const int64_t fold : candidate.done)
    views[candidate.view].members.erase(member_id(candidate.keys, fold));
}

std::vector<FoldTrial> Standings::forget_the_weak() {
  std::set<size_t> kept;
  std::map<size_t, size_t> of_view;
  std::map<std::pair<size_t, std::string>, size_t> of_model;
  const std::vector<size_t> ranked = ranking();
  for (const size_t index : ranked) {
    const Candidate& own = candidates[index];
    ConfigValues model = own.keys;
    model.erase("model.width");
    const size_t place = ++of_model[{own.view, describe_member(model)}];
    // One that has yet to train on all the data takes no other's place.
    if (!is_ready(own)) --of_model[{own.view, describe_member(model)}];
    if (place <= kMostKeptOfAModel && (is_ready(own) ? ++of_view[own.view] <= kMostKept
                                                     : own.status == Candidate::Status::running))
      kept.insert(index);
  }
  for (size_t index = 0; index < candidates.size(); ++index) {
    const Candidate& own = candidates[index];
    if (kept.contains(index) || own.status == Candidate::Status::running)
      kept.insert(own.idea.teachers.begin(), own.idea.teachers.end());
  }
  std::vector<FoldTrial> forgotten;
  for (size_t index = 0; index < candidates.size(); ++index) {
    Candidate& own = candidates[index];
    if (!own.is_kept || kept.contains(index) ||
        (own.status == Candidate::Status::running && !is_scored(own)))
      continue;
    if (own.status == Candidate::Status::running) own.status = Candidate::Status::finished;
    if (is_scored(own) && std::ranges::count(ranked, index) == 0)
      own.status = Candidate::Status::dropped;
    own.is_kept = false;
    own.answers = {};
    forget_weights(own);
    for (const int64_t fold : own.done) forgotten.push_back({index, fold});
  }
  return forgotten;
}

bool Standings::is_scored(const Candidate& candidate) const {
  return (candidate.status == Candidate::Status::running ||
          candidate.status == Candidate::Status::finished) &&
         std::ssize(candidate.fold_losses) == views[candidate.view].ground.folds.count;
}

bool Standings::is_ready(const Candidate& candidate) const {
  return is_scored(candidate) && candidate.is_kept &&
         (brief.is_for_chip() || candidate.done.contains(kWhole) ||
          ships_folds(brief, views[candidate.view].ground.folds));
}

std::vector<size_t> Standings::ranking() const {
  std::vector<size_t> order;
  for (size_t index = 0; index < candidates.size(); ++index) {
    if (candidates[index].is_kept && is_scored(candidates[index])) order.push_back(index);
  }
  double plain = INFINITY;
  for (const size_t index : order) {
    if (candidates[index].idea.handicap == 1) plain = std::min(plain, candidates[index].loss);
  }
  std::erase_if(order, [&](size_t index) {
    const Candidate& own = candidates[index];
    return own.idea.handicap > 1 && own.loss * own.idea.handicap > plain;
  });
  std::ranges::stable_sort(order, {}, [&](size_t index) {
    return brief.is_for_chip() ? candidates[index].rank() : candidates[index].loss;
  });
  return order;
}

std::optional<Choice> Standings::blend(size_t view, size_t most) const {
  std::vector<size_t> ready = ranking();
  // A student would need a teacher of its own.
  std::erase_if(ready, [&](size_t index) {
    const Candidate& own = candidates[index];
    return own.view != view || !is_ready(own) || own.keys.contains("training.teacher");
  });
  if (ready.empty()) return std::nullopt;
  ready.resize(std::min(ready.size(), kMostKept));
  std::vector<std::span<const float>> answers;
  answers.reserve(ready.size());
  for (const size_t index : ready) answers.emplace_back(candidates[index].answers);
  const View& own = views[view];
  const std::vector<double> weights = blend_weights(answers, own.truths, own.ground.folds, most);
  Choice choice{view, {}, std::vector<float>(own.truths.size())};
  for (size_t i = 0; i < ready.size(); ++i) {
    if (weights[i] == 0) continue;
    choice.weights.emplace_back(ready[i], std::round(1000 * weights[i]) / 1000);
    const auto weight = static_cast<float>(weights[i]);
    for (size_t k = 0; k < choice.answers.size(); ++k) choice.answers[k] += weight * answers[i][k];
  }
  std::ranges::stable_sort(choice.weights, std::greater(), &std::pair<size_t, double>::second);
  choice.loss = loss_of(*own.dataset, choice.answers, own.truths).mean;
  choice.score = score_of(*own.dataset, choice.answers, own.truths);
  return choice;
}

std::optional<Choice> Standings::choose() const {
  std::optional<Choice> best;
  for (size_t view = 0; !brief.is_for_chip() && view < views.size(); ++view) {
    std::optional<Choice> own = blend(view, kMostMembersChosen);
    if (own && (!best || own->loss < best->loss)) best = std::move(own);
  }
  for (const size_t index : brief.is_for_chip() ? ranking() : std::vector<size_t>()) {
    const Candidate& own = candidates[index];
    if (!own.idea.teaches) return Choice{own.view, {{index, 1}}, own.answers, own.loss, own.score};
  }
  return best;
}

std::vector<Member> Standings::members_of(const Choice& choice) const {
  std::vector<Member> members;
  members.reserve(choice.weights.size());
  for (const auto& [index, weight] : choice.weights)
    members.push_back({candidates[index].keys, weight, !candidates[index].done.contains(kWhole)});
  return members;
}

}  // namespace trainhost
