#include "data/folds.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "base/random.hpp"
#include "base/text.hpp"

namespace trainhost {
namespace {

constexpr int64_t kUsualFolds = 5;
// From so many samples on, a fold costs much and says enough by itself.
constexpr size_t kManySamples = 10'000;
constexpr int64_t kPartsOfMany = 8;
constexpr size_t kMostHeld = 4096;
constexpr size_t kMostHeldAnswers = size_t{1} << 21U;
constexpr size_t kLeastHeld = 64;
constexpr int64_t kMostClusters = 64;
constexpr int64_t kClustersInTime = 16;

}  // namespace

std::vector<size_t> spread_choice(size_t count, size_t most) {
  std::vector<size_t> chosen(std::min(count, most));
  Random random(0, Random::Purpose::folds, count);
  for (size_t i = 0; i < chosen.size(); ++i) {
    const size_t first = i * count / chosen.size();
    chosen[i] = first + random.below(((i + 1) * count / chosen.size()) - first);
  }
  return chosen;
}

Folds::Folds(const Dataset& dataset, bool is_conformal) : masks_(dataset.training.size()) {
  if (!dataset.validation.empty()) {
    std::ranges::fill(masks_, 1);
    for (size_t i = 0; i < dataset.validation.size(); ++i) {
      if (!is_conformal || !is_for_calibration(i)) held.push_back({dataset.validation[i]});
    }
  } else if (dataset.split_by == "time" || !deal_units(dataset)) {
    divide_time(dataset);
  }
  thin_and_cluster(dataset);
}

void Folds::divide_time(const Dataset& dataset) {
  kind = Kind::time;
  count = 0;
  const size_t originals = dataset.original_training().size();
  const size_t first = originals >= kManySamples ? kBlockEnds.size() : 1;
  for (size_t block = first; block <= kBlockEnds.size(); ++block) {
    const auto is_earlier = [&](const Lineage& own) { return own.last_block < block; };
    if (std::ranges::count_if(dataset.lineages, is_earlier) < 2) continue;
    const size_t before = held.size();
    for (size_t row = 0; row < originals; ++row) {
      if (dataset.lineages[row].first_block == block)
        held.push_back({dataset.training[row], count, static_cast<int64_t>(row)});
    }
    if (held.size() == before) continue;
    for (size_t row = 0; row < masks_.size(); ++row)
      masks_[row] |= (is_earlier(dataset.lineages[row]) ? 1U : 0U) << static_cast<unsigned>(count);
    ++count;
  }
}

bool Folds::deal_units(const Dataset& dataset) {
  const size_t originals = dataset.original_training().size();
  std::map<int64_t, std::vector<uint32_t>> strata;  // the units, by their first samples' classes
  std::map<int64_t, std::set<uint32_t>> units_of_class;
  std::map<uint32_t, int64_t> parts;
  for (size_t row = 0; row < originals; ++row) {
    const uint32_t unit = dataset.lineages.at(row).unit;
    const int64_t label = dataset.task.classifies() ? dataset.training[row].label : 0;
    if (parts.try_emplace(unit).second) strata[label].push_back(unit);
    if (units_of_class[label].size() < 2) units_of_class[label].insert(unit);
  }
  const auto lone =
      std::ranges::count(units_of_class, 1, [](const auto& entry) { return entry.second.size(); });
  const bool has_frames = dataset.input_kind == "series" && parts.size() < originals;
  if (parts.size() < 2 || (has_frames && 2 * lone >= std::ssize(units_of_class))) return false;

  kind = parts.size() == masks_.size() ? Kind::samples : Kind::units;
  int64_t part_count =
      std::min<int64_t>(masks_.size() >= kManySamples ? 3 : kUsualFolds, std::ssize(parts));
  count = part_count;
  if (parts.size() >= kManySamples) std::tie(part_count, count) = std::pair(kPartsOfMany, 1);
  int64_t dealt = 0;
  for (auto& [label, units] : strata) {
    Random(0, Random::Purpose::folds, label).shuffle(std::span(units));
    for (const uint32_t unit : units) parts[unit] = dealt++ % part_count;
  }
  for (size_t row = 0; row < masks_.size(); ++row) {
    const int64_t part = parts.at(dataset.lineages[row].unit);
    masks_[row] = static_cast<uint8_t>(~(1U << static_cast<unsigned>(part)));
    if (part < count && row < originals)
      held.push_back({dataset.training[row], part, static_cast<int64_t>(row)});
  }
  return true;
}

void Folds::thin_and_cluster(const Dataset& dataset) {
  std::ranges::stable_sort(held, {}, &Held::fold);
  const size_t answers =
      dataset.answers * (dataset.task.labels_steps() ? dataset.target_size() : 1);
  std::vector<Held> kept;
  for (const size_t i :
       spread_choice(held.size(), std::clamp(kMostHeldAnswers / answers, kLeastHeld, kMostHeld)))
    kept.push_back(held[i]);
  held = std::move(kept);
  // A fold that is left with nothing to be scored on is the end of them.
  int64_t scored = 0;
  while (std::ranges::count(held, scored, &Held::fold) > 0) ++scored;
  count = scored;
  std::erase_if(held, [&](const Held& own) { return own.fold >= count; });

  const bool are_dealt = kind == Kind::units || kind == Kind::samples;
  const int64_t in_a_row = dataset.split_by == "stratified" ? kMostClusters : kClustersInTime;
  std::map<uint32_t, int64_t> numbers;
  for (int64_t i = 0; i < std::ssize(held); ++i) {
    Held& own = held[i];
    own.cluster =
        are_dealt
            ? numbers.try_emplace(dataset.lineages[own.row].unit, numbers.size()).first->second %
                  kMostClusters
            : i * std::min<int64_t>(in_a_row, std::ssize(held)) / std::ssize(held);
    clusters = std::max(clusters, own.cluster + 1);
  }
}

std::vector<Window> Folds::held_windows(int64_t fold) const {
  std::vector<Window> windows;
  for (const Held& own : held) {
    if (fold == kWhole || own.fold == fold) windows.push_back(own.window);
  }
  return windows;
}

Dataset Folds::data_of(const Dataset& dataset, int64_t fold, bool validates) const {
  Dataset own = dataset.without_windows();
  const size_t originals = dataset.original_training().size();
  for (size_t row = 0; row < dataset.training.size(); ++row) {
    if (!trains_on(fold, row)) continue;
    own.training.push_back(dataset.training[row]);
    own.lineages.push_back(dataset.lineages.at(row));
    own.copy_count += row < originals ? 0 : 1;
  }
  if (kind == Kind::validation || (validates && fold != kWhole))
    own.validation = held_windows(fold);
  return own;
}

std::string Folds::describe(const Dataset& dataset) const {
  if (kind == Kind::validation) return "the validation split";
  const std::string way = kind == Kind::time ? "time" : dataset.split_by;
  return way == "stratified" ? counted(count, "fold")
                             : fmt::format("{} by {}", counted(count, "fold"), way);
}

}  // namespace trainhost
