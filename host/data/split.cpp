#include "data/split.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <unordered_map>

#include "random.hpp"

namespace trainhost {
namespace {

using Counts = std::array<int64_t, 3>;

class Splitter {
 public:
  Splitter(const Config& config, const Corpus& corpus)
      : config_(config), corpus_(corpus), shares_(config.split_factor) {}

  Division split() {
    const std::vector<size_t> open = take_placed();
    if (open.empty())
      config_.reject("dataset.input_data_path", "nothing is left to train on; add training data");
    const bool is_one_series =
        open.size() == 1 || (corpus_.has_runs && corpus_.recordings[open.front()].source ==
                                                     corpus_.recordings[open.back()].source);
    if (is_framed(config_) &&
        (config_.split_type == "within_files" || is_one_series || !config_.split_rows.empty())) {
      for (const size_t index : open) cut(index);
    } else {
      deal(open);
    }
    std::optional<size_t> starved;
    for (size_t split = 0; split < pieces_.size(); ++split) {
      if (!std::ranges::is_sorted(pieces_[split], {}, &Piece::recording)) {
        std::ranges::sort(pieces_[split], {}, &Piece::recording);
      }
      if (!starved && pieces_[split].empty() && config_.split_rows.empty() && shares_[split] > 0)
        starved = split;
    }
    if (left_over_ > 0) spdlog::info("split    leaves out {} rows, past split_rows", left_over_);
    return {std::move(pieces_), starved};
  }

 private:
  void give(size_t index, size_t split) {
    pieces_[split].push_back({index, 0, corpus_.recordings[index].length});
  }

  // Returns the recordings that are still to be divided.
  std::vector<size_t> take_placed() {
    for (size_t index = 0; index < corpus_.recordings.size(); ++index) {
      const Place place = corpus_.recordings[index].place;
      if (is_held_out(place)) give(index, static_cast<size_t>(place));
    }
    for (size_t split = 1; split < pieces_.size(); ++split) {
      is_given_[split] = !pieces_[split].empty();
      if (is_given_[split]) shares_[split] = 0;
    }
    const double total = std::reduce(shares_.begin(), shares_.end());
    for (double& share : shares_) share /= total;

    std::vector<size_t> open;
    open.reserve(corpus_.recordings.size());
    for (size_t index = 0; index < corpus_.recordings.size(); ++index) {
      const Recording& recording = corpus_.recordings[index];
      if (recording.place != Place::open && recording.place != Place::training) continue;
      if (config_.task == Task::anomaly_detection && recording.label != 0) {
        give(index, is_given_[2] ? 0 : 2);
      } else {
        open.push_back(index);
      }
    }
    return open;
  }

  Counts counts_of(int64_t count, const std::string& what) {
    const std::vector<int64_t>& rows = config_.split_rows;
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

  void cut(size_t index) {
    const Recording& recording = corpus_.recordings[index];
    const Counts counts = counts_of(recording.length, corpus_.name_of(recording));
    int64_t first = 0;
    for (size_t split = 0; split < counts.size(); first += counts[split++]) {
      if (counts[split] > 0) pieces_[split].push_back({index, first, first + counts[split]});
    }
  }

  // Shares are of each class, and counts of all the samples.
  void deal(const std::vector<size_t>& open) {
    std::map<int64_t, std::vector<size_t>> groups;
    for (const size_t index : open)
      groups[config_.split_rows.empty() ? corpus_.recordings[index].label : 0].push_back(index);
    const bool shuffles =
        config_.split_order == "shuffled" || (config_.split_order == "auto" && corpus_.is_table);
    std::vector<Place> places(corpus_.recordings.size(), Place::left_out);
    for (auto& [label, group] : groups) {
      if (shuffles) Random(0, Random::Purpose::split, label).shuffle(std::span(group));
      const Counts counts = counts_of(std::ssize(group), "the data");
      size_t next = 0;
      for (size_t split = 0; split < counts.size(); ++split) {
        for (int64_t i = 0; i < counts[split]; ++i)
          places[group[next++]] = static_cast<Place>(split);
      }
    }
    for (size_t split = 0; split < pieces_.size(); ++split) {
      pieces_[split].reserve(pieces_[split].size() +
                             std::ranges::count(places, static_cast<Place>(split)));
    }
    for (const size_t index : open) {
      if (places[index] != Place::left_out) give(index, static_cast<size_t>(places[index]));
    }
  }

  const Config& config_;
  const Corpus& corpus_;
  Shares shares_;
  std::array<bool, 3> is_given_{};
  int64_t left_over_ = 0;
  Pieces pieces_;
};

// A copy of a training file in another split would flatter that split's score.
void review_copies(const Config& config, const Corpus& corpus, Pieces& pieces) {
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
      spdlog::warn("{} copies of training data are left out of the {} split: {}", copies,
                   kSplitNames[split], example);
    } else {
      spdlog::warn("the {} split has {} copies of training data, which flatter its score: {}",
                   kSplitNames[split], copies, example);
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

Division split_corpus(const Config& config, const Corpus& corpus) {
  if (config.scores_only) {
    Division whole;
    for (size_t i = 0; i < corpus.recordings.size(); ++i)
      whole.pieces[2].push_back({i, 0, corpus.recordings[i].length});
    return whole;
  }
  Division division = Splitter(config, corpus).split();
  // A table's rows repeat by chance.
  if (!corpus.is_table && corpus.recordings.size() > 1)
    review_copies(config, corpus, division.pieces);
  return division;
}

}  // namespace trainhost
