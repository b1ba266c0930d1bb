// search.json, and the trials that a search which has not ended goes on from.
#pragma once

#include "device/ranks/ranks.hpp"
#include "search/race.hpp"
#include "store/run_folder.hpp"

namespace trainhost {

struct SearchClock {
  double asked = 0;  // seconds, as are the others
  double pace = 0;
  double spent = 0;
};

// `status` is running, interrupted or completed.
Json search_json(const Standings& standings, const std::optional<Choice>& choice,
                 const SearchClock& clock, const std::string& status);

// Only the first rank has a folder. On the others, these write nothing.
class SearchRecord {
 public:
  explicit SearchRecord(RunFolder folder) : folder_(std::move(folder)) {}

  // What an earlier start has left, on every rank; null if nothing. Rejects other data or keys.
  static Json read_state(const RunFolder& folder, const Brief& brief, Ranks& ranks);
  // Takes up that state. A trial whose file is lost is asked for again.
  void restore(const Json& state, Race& race, Standings& standings) const;

  void save_trial(const FoldTrial& trial, const Json& report) const;
  void remove_trials(std::span<const FoldTrial> trials) const;
  void save(const Race& race, const Standings& standings, const SearchClock& clock,
            const Json& json) const;
  // Removes all but search.json.
  void close() const;

 private:
  std::filesystem::path file_of(const FoldTrial& trial) const;

  RunFolder folder_;
};

}  // namespace trainhost
