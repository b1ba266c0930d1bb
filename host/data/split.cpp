#include "data/split.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <ranges>
#include <set>
#include <unordered_map>

#include "base/log.hpp"
#include "base/random.hpp"
#include "base/text.hpp"

namespace trainhost {
namespace {

using Counts = std::array<int64_t, 3>;

// Fewer groups, series or files than this cannot each have a split of their own.
constexpr size_t kFewestUnits = 3;

class Splitter {
 public:
  // Training gets only `part` of its share.
  Splitter(const DataSettings& config, const Corpus& corpus, double part = 1)
      : config_(config), corpus_(corpus), shares_(config.split_factor), part_(part) {}

  Division split() {
    const std::vector<size_t> open = take_placed();
    if (open.empty())
      config_.reject("dataset.input_data_path", "nothing is left to train on; add training data");
    if (cuts_rows(open)) {
      cut_all(open);
    } else {
      deal(open);
    }
    std::optional<size_t> starved;
    for (size_t split = 0; split < pieces_.size(); ++split) {
      if (!std::ranges::is_sorted(pieces_[split], {}, &Piece::recording)) {
        std::ranges::sort(pieces_[split], {}, &Piece::recording);
      }
      if (!starved && pieces_[split].empty() && config_.split_rows.empty() &&
          (shares_[split] > 0 || (split == 2 && config_.folds > 0)))
        starved = split;
    }
    if (left_over_ > 0 && part_ == 1)
      logger().info("split    leaves out {} rows, past split_rows", left_over_);
    return {std::move(pieces_), starved, way_, std::move(units_)};
  }

 private:
  void give(size_t index, size_t split) {
    pieces_[split].push_back({index, 0, corpus_.recordings[index].length});
  }

  // Returns the recordings that are still to be divided.
  std::vector<size_t> take_placed() {
    for (size_t index = 0; index < corpus_.recordings.size(); ++index) {
      const Place place = corpus_.recordings[index].place;
      // The data's own test split takes no part in the folds.
      if (is_held_out(place) && (place != Place::test || config_.folds == 0))
        give(index, static_cast<size_t>(place));
    }
    for (size_t split = 1; split < pieces_.size(); ++split) {
      is_given_[split] = !pieces_[split].empty();
      if (is_given_[split]) shares_[split] = 0;
    }
    if (config_.folds > 0) shares_[2] = 0;
    const double total = std::reduce(shares_.begin(), shares_.end());
    for (double& share : shares_) share /= total;

    std::vector<size_t> open;
    open.reserve(corpus_.recordings.size());
    for (size_t index = 0; index < corpus_.recordings.size(); ++index) {
      const Recording& recording = corpus_.recordings[index];
      if (recording.place != Place::open && recording.place != Place::training) continue;
      if (config_.task.reconstructs() && recording.label != 0) {
        give(index, is_given_[2] ? 0 : 2);
      } else {
        open.push_back(index);
      }
    }
    return open;
  }

  Counts counts_of(int64_t count, const std::string& what) {
    Counts counts = whole_counts(count, what);
    const int64_t spared = std::llround((1 - part_) * static_cast<double>(counts[0]));
    return {counts[0] - spared, counts[1] + spared, counts[2]};
  }

  Counts whole_counts(int64_t count, const std::string& what) {
    const std::vector<int64_t>& rows = config_.split_rows;
    if (config_.folds > 0) {
      // As in scikit-learn's TimeSeriesSplit, each fold tests a block, and trains on all before it.
      const int64_t block = count / (config_.folds + 1);
      Counts counts = split_counts(count - ((config_.folds + 1 - config_.fold) * block), shares_);
      counts[2] = block;
      return counts;
    }
    if (rows.empty()) return split_counts(count, shares_);
    Counts counts{};
    std::ranges::copy(rows, counts.begin());
    for (size_t split = 1; split < counts.size(); ++split) {
      if (counts[split] == 0 || !is_given_[split]) continue;
      config_.reject("dataset.split_rows",
                     fmt::format("the data has its own {} split; give that 0", kSplitNames[split]));
    }
    const int64_t rest = count - std::reduce(counts.begin(), counts.end());
    if (rest < 0) {
      config_.reject(
          "dataset.split_rows",
          fmt::format("these add up to {}, but {} has {}; lower them", count - rest, what, count));
    }
    (rows.size() < 3 && !is_given_[2] ? counts[2] : left_over_) += rest;
    return counts;
  }

  const Recording& at(size_t index) const { return corpus_.recordings[index]; }
  double time_of(size_t index, int64_t row = 0) const {
    return corpus_
        .fact_of(at(index), std::llround(static_cast<double>(row) * config_.downsample_ratio()))
        .time;
  }

  size_t count_distinct(const std::vector<size_t>& open, const auto& field) const {
    std::set<size_t> values;
    for (size_t i = 0; i < open.size() && values.size() < kFewestUnits; ++i)
      values.insert(at(open[i]).*field);
    return values.size();
  }

  bool has_groups(const std::vector<size_t>& open) const {
    return std::ranges::any_of(open, [&](size_t index) { return at(index).group != 0; });
  }

  // Whether each series is divided along its time, and not given whole to one split.
  bool cuts_rows(const std::vector<size_t>& open) const {
    if (!is_framed(config_)) return false;
    const bool is_asked = config_.split_type == "within_files" || !config_.split_rows.empty();
    if (has_groups(open)) {
      const bool are_named = names_some(config_.group_column) || !config_.group_pattern.empty();
      if (is_asked && are_named)
        config_.reject(config_.split_rows.empty() ? "dataset.split_type" : "dataset.split_rows",
                       "this would put a group in two splits; remove it, or the groups");
      return is_asked;
    }
    if (is_asked || open.size() == 1) return true;
    if (corpus_.roles.has(Role::series)) {
      if (config_.task.forecasts()) return true;
      const Units units = find_units(open);
      return std::ranges::any_of(
          units.strata, [](const auto& entry) { return entry.second.size() < kFewestUnits; });
    }
    const size_t sources = count_distinct(open, &Recording::source);
    const bool has_row_labels =
        corpus_.has_runs || (config_.task.has_label_targets() && at(open[0]).is_stretch);
    if (has_row_labels && config_.infers()) return sources < kFewestUnits;
    return sources == 1 && at(open[0]).is_stretch;
  }

  void give_rows(size_t index, const std::array<int64_t, 4>& bounds) {
    for (size_t split = 0; split < pieces_.size(); ++split) {
      const int64_t first = std::clamp<int64_t>(bounds[split], 0, at(index).length);
      const int64_t end = std::clamp<int64_t>(bounds[split + 1], 0, at(index).length);
      if (end > first) pieces_[split].push_back({index, first, end});
    }
  }

  static std::array<int64_t, 4> bounds_of(const Counts& counts) {
    return {0, counts[0], counts[0] + counts[1], counts[0] + counts[1] + counts[2]};
  }

  // The stretches of one series, as if they had no gaps.
  void cut(std::span<const size_t> stretches) {
    int64_t rows = 0;
    for (const size_t index : stretches) rows += at(index).length;
    std::array<int64_t, 4> bounds = bounds_of(counts_of(rows, corpus_.name_of(at(stretches[0]))));
    for (const size_t index : stretches) {
      give_rows(index, bounds);
      for (int64_t& bound : bounds) bound -= at(index).length;
    }
  }

  // Series that run side by side are cut at the same moments, since one tells of the others.
  void cut_together(const std::vector<size_t>& stretches) {
    std::vector<double> times;
    for (const size_t index : stretches) {
      for (int64_t row = 0; row < at(index).length; ++row) times.push_back(time_of(index, row));
    }
    std::ranges::sort(times);
    const std::array<int64_t, 4> places = bounds_of(counts_of(std::ssize(times), "the data"));
    for (const size_t index : stretches) {
      std::array<int64_t, 4> bounds{};
      for (size_t i = 1; i < bounds.size(); ++i) {
        const auto rows = std::views::iota(int64_t{0}, at(index).length);
        const double end = places[i] < std::ssize(times) ? times[places[i]] : INFINITY;
        bounds[i] = std::ranges::partition_point(
                        rows, [&](int64_t row) { return time_of(index, row) < end; }) -
                    rows.begin();
      }
      give_rows(index, bounds);
    }
  }

  void cut_all(const std::vector<size_t>& open) {
    std::vector<std::span<const size_t>> series;
    for (size_t first = 0, end = 1; first < open.size(); first = end++) {
      while (!corpus_.has_runs && end < open.size() &&
             at(open[end]).series == at(open[first]).series)
        ++end;
      series.push_back(std::span(open).subspan(first, end - first));
    }
    const auto start_of = [&](std::span<const size_t> own) { return time_of(own.front()); };
    const bool shares_clock =
        config_.task.forecasts() && config_.split_rows.empty() &&
        has_date(corpus_.roles.cadence.form) &&
        std::ranges::none_of(series, [&](auto own) { return std::isnan(start_of(own)); });
    if (shares_clock) std::ranges::stable_sort(series, {}, start_of);
    for (size_t first = 0, end = 0; first < series.size(); first = end) {
      std::vector<size_t> together;
      double last = -INFINITY;
      for (;
           end < series.size() && (end == first || (shares_clock && start_of(series[end]) <= last));
           ++end) {
        together.insert(together.end(), series[end].begin(), series[end].end());
        last = std::max(last, time_of(together.back(), at(together.back()).length - 1));
      }
      if (end - first == 1) {
        cut(together);
      } else {
        cut_together(together);
      }
    }
  }

  // What goes whole to one split: a group, a series, a file, or else one recording.
  struct Units {
    std::vector<size_t> of_recording;               // for each of the open ones
    std::vector<size_t> firsts;                     // each unit's first recording
    std::map<int64_t, std::vector<size_t>> strata;  // the units of each class, or all as one
  };

  Units find_units(const std::vector<size_t>& open) const {
    const bool counts_samples = !config_.split_rows.empty() && !names_some(config_.group_column) &&
                                config_.group_pattern.empty();
    Units units;
    std::map<std::pair<int, size_t>, size_t> known;
    bool are_pure = config_.split_rows.empty();
    for (const size_t index : open) {
      const Recording& own = at(index);
      std::optional<std::pair<int, size_t>> name;
      if (own.is_stretch && (!corpus_.has_runs || config_.infers())) name = {0, own.source};
      if (own.key != 0 && !counts_samples) name = {1, own.key};
      if (own.group != 0 && !counts_samples) name = {2, own.group};
      const size_t unit =
          name ? known.try_emplace(*name, units.firsts.size()).first->second : units.firsts.size();
      if (unit == units.firsts.size()) units.firsts.push_back(index);
      are_pure = are_pure && at(units.firsts[unit]).label == own.label;
      units.of_recording.push_back(unit);
    }
    for (size_t unit = 0; unit < units.firsts.size(); ++unit)
      units.strata[are_pure ? at(units.firsts[unit]).label : 0].push_back(unit);
    return units;
  }

  // A table's rows. The classes are divided each on its own only if they were recorded one after
  // another.
  void order_by_time(Units& units) const {
    const auto moment = [&](size_t unit) {
      const double time = time_of(units.firsts[unit]);
      const bool is_shared = has_date(corpus_.roles.cadence.form);
      return std::pair(is_shared ? 0 : at(units.firsts[unit]).source,
                       std::isnan(time) ? -INFINITY : time);
    };
    std::vector<size_t> all(units.firsts.size());
    std::iota(all.begin(), all.end(), 0);
    if (!corpus_.roles.keeps_order && !std::ranges::is_sorted(all, {}, moment))
      std::ranges::stable_sort(all, {}, moment);
    std::map<int64_t, std::vector<size_t>> strata;
    size_t runs = 0;
    size_t newest_class = 0;
    for (size_t i = 0; i < all.size(); ++i) {
      const int64_t label = at(units.firsts[all[i]]).label;
      runs += i == 0 || label != at(units.firsts[all[i - 1]]).label ? 1 : 0;
      if (!strata.contains(label)) newest_class = i;
      strata[label].push_back(all[i]);
    }
    const double training =
        config_.folds > 0 ? shares_[0] / static_cast<double>(config_.folds + 1) : shares_[0];
    const bool are_consecutive =
        runs <= 2 * strata.size() ||
        static_cast<double>(newest_class + 1) >= training * static_cast<double>(all.size());
    units.strata = are_consecutive && config_.split_rows.empty()
                       ? std::move(strata)
                       : std::map<int64_t, std::vector<size_t>>{{0, std::move(all)}};
  }

  // The units of the current fold go last, for the test. `offset` evens out the strata's
  // remainders.
  Counts fold_counts(std::vector<size_t>& stratum, int64_t offset) const {
    const int64_t count = std::ssize(stratum);
    std::vector<size_t> rest;
    std::vector<size_t> tested;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t fold =
          (offset + (count < config_.folds ? i : i * config_.folds / count)) % config_.folds;
      (fold + 1 == config_.fold ? tested : rest).push_back(stratum[i]);
    }
    Counts counts = split_counts(std::ssize(rest), shares_);
    counts[2] = std::ssize(tested);
    stratum = std::move(rest);
    stratum.insert(stratum.end(), tested.begin(), tested.end());
    return counts;
  }

  // Shares are of each class, and counts of all the samples.
  void deal(const std::vector<size_t>& open) {
    Units units = find_units(open);
    const bool is_open = config_.split_order == "auto" && corpus_.is_table;
    const bool follows_time = is_open &&
                              (corpus_.roles.has(Role::time) || corpus_.roles.keeps_order) &&
                              units.firsts.size() == open.size();
    if (follows_time) order_by_time(units);
    const bool files_mix_classes = config_.task.has_label_targets()
                                       ? at(open[0]).is_stretch
                                       : corpus_.has_runs && units.firsts.size() < open.size();
    way_ = files_mix_classes ? "file" : "stratified";
    if (has_groups(open) || corpus_.roles.has(Role::series)) way_ = "group";
    if (follows_time) way_ = "time";
    std::vector<Place> places(units.firsts.size(), Place::left_out);
    int64_t dealt = 0;
    for (auto& [label, stratum] : units.strata) {
      if (config_.split_order == "shuffled" || (is_open && !follows_time))
        Random(0, Random::Purpose::split, label).shuffle(std::span(stratum));
      const std::array<int64_t, 4> bounds = bounds_of(
          config_.folds > 0 && !follows_time ? fold_counts(stratum, dealt)
                                             : counts_of(std::ssize(stratum), "the data"));
      dealt += std::ssize(stratum);
      for (int64_t i = 0, split = 0; i < bounds.back(); ++i) {
        // The rows of one moment stay together, unless a whole split has that one moment.
        const auto is_tied = [&](int64_t other) {
          return time_of(units.firsts[stratum[other]]) == time_of(units.firsts[stratum[i]]);
        };
        const auto stays = [&] {
          return follows_time && i > 0 && config_.split_rows.empty() && is_tied(i - 1) &&
                 !is_tied(std::max(bounds[split + 2] - 1, i));
        };
        while (split < 2 && i >= bounds[split + 1] && !stays()) ++split;
        places[stratum[i]] = static_cast<Place>(split);
      }
    }
    if (config_.wants_folds) units_.resize(corpus_.recordings.size());
    for (size_t i = 0; i < open.size(); ++i) {
      if (config_.wants_folds) units_[open[i]] = static_cast<uint32_t>(units.of_recording[i]);
      const Place place = places[units.of_recording[i]];
      if (place != Place::left_out) give(open[i], static_cast<size_t>(place));
    }
  }

  std::string way_ = "time";
  const DataSettings& config_;
  const Corpus& corpus_;
  Shares shares_;
  double part_;
  std::vector<uint32_t> units_;
  std::array<bool, 3> is_given_{};
  int64_t left_over_ = 0;
  Pieces pieces_;
};

// A copy of a training file in another split would flatter that split's score.
void review_copies(const DataSettings& config, const Corpus& corpus, Pieces& pieces) {
  const auto bytes_of = [&](const Piece& piece) {
    const std::span<const float> values = corpus.values_of(corpus.recordings[piece.recording]);
    return std::string_view(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  };
  std::unordered_map<std::string_view, size_t> trained;
  for (const Piece& piece : pieces[0]) trained.emplace(bytes_of(piece), piece.recording);
  for (size_t split = 1; split < 3; ++split) {
    const auto is_copy = [&](const Piece& piece) {
      const auto found = trained.find(bytes_of(piece));
      return found != trained.end() && found->second != piece.recording;
    };
    const auto first = std::ranges::find_if(pieces[split], is_copy);
    if (first == pieces[split].end()) continue;
    const Recording& copy = corpus.recordings[first->recording];
    const std::string example =
        fmt::format("{} equals {}", corpus.name_of(copy),
                    corpus.name_of(corpus.recordings[trained.at(bytes_of(*first))]));
    const int64_t copies = std::ranges::count_if(pieces[split], is_copy);
    // A split that came with the data is its maker's protocol.
    if (config.duplicates == "drop" && !is_held_out(copy.place) &&
        copies < std::ssize(pieces[split])) {
      std::erase_if(pieces[split], is_copy);
      logger().warn("{} copies of training data are left out of the {} split: {}", copies,
                    kSplitNames[split], example);
    } else {
      logger().warn("the {} split has {} copies of training data, which flatter its score: {}",
                    kSplitNames[split], copies, example);
    }
  }
}

// Looks for groups that training shares with a split that came with the data.
void review_groups(const DataSettings& config, const Corpus& corpus, const Pieces& pieces) {
  std::vector<bool> is_trained(corpus.texts.texts().size());
  for (const Piece& piece : pieces[0]) is_trained[corpus.recordings[piece.recording].group] = true;
  for (size_t split = 1; split < pieces.size(); ++split) {
    for (const Piece& piece : pieces[split]) {
      const Recording& own = corpus.recordings[piece.recording];
      if (own.group == 0 || !is_trained[own.group] || !is_held_out(own.place)) continue;
      const std::string problem = fmt::format(
          "the group {} is in the training data, and also in {} of the {} split",
          quote(corpus.texts.texts()[own.group]), corpus.sources[own.source], kSplitNames[split]);
      if (names_some(config.group_column) || !config.group_pattern.empty())
        config.reject(
            config.group_pattern.empty() ? "dataset.group_column" : "dataset.group_pattern",
            problem + "; move it to one, or remove this key");
      logger().warn("{}, which may flatter the score", problem);
      return;
    }
  }
}

}  // namespace

std::array<int64_t, 3> split_counts(int64_t count, const Shares& shares) {
  std::array<int64_t, 3> counts{};
  for (size_t split = 0; split < 2; ++split) {
    // 0.29 * 100 is just under 29.
    counts[split] = std::llround(std::floor((shares[split] * static_cast<double>(count)) + 1e-6));
  }
  counts[shares[2] > 0 ? 2 : 0] += count - counts[0] - counts[1];
  for (size_t split = 0; split < 3; ++split) {
    if (shares[split] == 0 || counts[split] > 0) continue;
    auto* giver = std::ranges::max_element(counts);
    if (*giver <= 1) giver = counts[2] > 0 && split < 2 ? &counts[2] : nullptr;
    if (giver == nullptr) continue;
    --*giver;
    ++counts[split];
  }
  return counts;
}

std::vector<Piece> earliest_training(const DataSettings& config, const Corpus& corpus,
                                     double part) {
  return Splitter(config, corpus, part).split().pieces[0];
}

Division split_corpus(const DataSettings& config, const Corpus& corpus) {
  if (config.scores_only) {
    Division whole;
    for (size_t i = 0; i < corpus.recordings.size(); ++i)
      whole.pieces[2].push_back({i, 0, corpus.recordings[i].length});
    return whole;
  }
  Division division = Splitter(config, corpus).split();
  review_groups(config, corpus, division.pieces);
  // A table's rows repeat by chance.
  if (!corpus.is_table && corpus.recordings.size() > 1)
    review_copies(config, corpus, division.pieces);
  return division;
}

}  // namespace trainhost
