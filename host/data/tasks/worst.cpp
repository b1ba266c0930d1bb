#include "data/tasks/worst.hpp"

#include <algorithm>

namespace trainhost {

void WorstSamples::add(const Window& window, double badness,
                       const std::function<Json()>& describe) {
  constexpr size_t kKept = 10;
  if (!(badness > (entries_.size() < kKept ? 0 : entries_.back().badness))) return;
  entries_.insert(std::ranges::upper_bound(entries_, badness, std::greater(), &Entry::badness),
                  {badness, window.offset, describe()});
  if (entries_.size() > kKept) entries_.pop_back();
}

Json WorstSamples::json(const Dataset& dataset) const {
  Json all = Json::array();
  for (const Entry& entry : entries_) {
    const Origin* origin = dataset.provenance.find(entry.offset);
    if (origin == nullptr) continue;
    Json& own = all.emplace_back(
        Json{{"file", dataset.sources[origin->source].name}, {"row", origin->row}});
    own.update(entry.facts);
  }
  return all;
}

}  // namespace trainhost
