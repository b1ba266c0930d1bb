#include "flat_update.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "native/kernels/optimizer.hpp"
#include "native/update.hpp"

namespace trainhost::cpu {
namespace {

enum StepControl : uint8_t { kUpdates, kClipNorm, kClipValue };
enum GroupControl : uint8_t { kRate, kDecay, kLearns, kGroupControls };
enum ReportEntry : uint8_t { kLoss, kNorm, kOutcome };

// Calls body(arrays) for a group's whole vectors, and then for a padded copy of the rest.
template <class Body>
void for_vectors(const FlatUpdate::Group& group, const Body& body) {
  constexpr Index kLanes = kernels::kMostLanes;
  const Index whole = group.size / kLanes * kLanes;
  ParameterArrays arrays{whole, group.parameters, group.gradients};
  std::ranges::copy(group.slots, arrays.slots.begin());
  body(arrays);
  std::vector<float*> all{group.parameters, group.gradients};
  all.insert(all.end(), group.slots.begin(), group.slots.end());
  alignas(64) std::array<std::array<float, kLanes>, 5> rest{};
  for (size_t i = 0; i < all.size(); ++i)
    std::copy(all[i] + whole, all[i] + group.size, rest.at(i).begin());
  body({kLanes, rest[0].data(), rest[1].data(), {rest[2].data(), rest[3].data(), rest[4].data()}});
  for (size_t i = 0; i < all.size(); ++i)
    std::copy_n(rest.at(i).begin(), group.size - whole, all[i] + whole);
}

}  // namespace

void update_flat(const sdk::Optimizer& optimizer, const FlatUpdate& update) {
  const auto control = [&](int64_t group, GroupControl which) {
    return update.group_controls[(group * kGroupControls) + which];
  };
  double squares = 0;
  for (const FlatUpdate::Group& group : update.groups) {
    if (control(group.index, kLearns) == 0) continue;
    for_vectors(group, [&](const ParameterArrays& arrays) {
      squares += kernels::sum_of_squares(arrays.gradients, arrays.count);
    });
  }
  const double norm = std::sqrt(squares);
  const bool updates = update.step_controls[kUpdates] != 0;
  const auto outcome = sdk::update_outcome(!update.has_bad_loss, updates ? norm : 0);
  update.report[kNorm] = static_cast<float>(norm);
  update.report[kOutcome] = static_cast<float>(outcome);
  if (!updates || outcome != TH_OUTCOME_DONE) return;

  ThStep step{};
  step.clip_norm = update.step_controls[kClipNorm];
  step.clip_value = update.step_controls[kClipValue];
  for (const FlatUpdate::Group& group : update.groups) {
    if (control(group.index, kLearns) == 0) continue;
    ThGroup settings{};
    settings.learning_rate = control(group.index, kRate);
    settings.weight_decay = control(group.index, kDecay);
    const int64_t count = ++update.step_counts[group.index];
    for_vectors(group, [&](const ParameterArrays& arrays) {
      update_parameters(optimizer, step, settings, count, norm, arrays);
    });
  }
}

}  // namespace trainhost::cpu
