#include "search/round.hpp"

#include "base/failure.hpp"

namespace trainhost {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FoldTrial, candidate, fold)

Round share_round(Round round, Standings& standings, Ranks& ranks) {
  if (!ranks.are_several()) return round;
  const std::string digest = data_digest(standings.views);
  const Json own{{"data", digest},
                 {"candidates", nlohmann::json(standings.candidates)},
                 {"trials", nlohmann::json(round.trials)},
                 {"reserve", round.reserve ? Json(*round.reserve) : Json()}};
  const Json first = parse_report(ranks.broadcast(report_bytes(own)));
  if (ranks.is_first()) return round;
  if (first.at("data") != digest)
    reject("the ranks have read different data; give them all the same files");
  standings.candidates = nlohmann::json(first.at("candidates")).get<std::vector<Candidate>>();
  for (const Candidate& candidate : standings.candidates) {
    if (!candidate.is_kept) standings.forget_weights(candidate);
  }
  const Json& reserve = first.at("reserve");
  return {nlohmann::json(first.at("trials")).get<std::vector<FoldTrial>>(),
          reserve.is_null() ? std::nullopt : std::optional(number_in(reserve))};
}

std::vector<std::pair<size_t, Json>> exchange_reports(const Json& own, Ranks& ranks) {
  std::vector<std::pair<size_t, Json>> others;
  if (!ranks.are_several()) return others;
  for (const std::string& bytes : ranks.all_gather(report_bytes(own))) {
    const Json reports = parse_report(bytes);
    for (const auto& [place, report] : reports.items()) {
      if (!own.contains(place)) others.emplace_back(std::stoul(place), report);
    }
  }
  return others;
}

}  // namespace trainhost
