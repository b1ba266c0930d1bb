#include "search/record.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/format_version.hpp"
#include "base/installation.hpp"
#include "base/text_file.hpp"
#include "data/tasks/scores.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;

Json candidate_json(const Standings& standings, size_t index, const std::optional<Choice>& choice) {
  const Candidate& own = standings.candidates[index];
  const View& view = standings.views[own.view];
  const bool is_scored = standings.is_scored(own);
  const std::optional<Target>& target = standings.brief.target;
  const bool has_demand = target && !own.idea.teaches;
  const std::string frames = standings.views.size() > 1 ? view.describe() : "";
  Json keys(view.keys);
  keys.update(Json(own.keys));
  Json json{{"number", index + 1},
            {"model", describe_member(own.keys) + (frames.empty() ? "" : ", on " + frames)},
            {"status", nlohmann::json(own.status)},
            {"error", own.reason.empty() ? Json() : Json(own.reason)},
            {"teaches", own.idea.teaches},
            {"folds", own.fold_losses.size()},
            {"score", is_scored ? Json(own.score) : Json()},
            {"loss", is_scored ? Json(own.loss) : Json()},
            {"weight", 0},
            {"parameters", own.parameters},
            {"flash_bytes", has_demand ? Json(linked_flash(own.demand, *target)) : Json()},
            {"ram_bytes", has_demand ? Json(own.demand.ram) : Json()},
            {"estimated_seconds", has_demand ? Json(own.demand.seconds) : Json()},
            {"trial_seconds", own.times.training},
            {"keys", keys}};
  for (const auto& [member, weight] : choice ? choice->weights : decltype(choice->weights)()) {
    if (member == index) json["weight"] = weight;
  }
  return json;
}

Json winner_json(const Standings& standings, const Choice& choice) {
  const View& view = standings.views[choice.view];
  const Dataset& dataset = *view.dataset;
  const std::string metric = score_name(dataset);
  const std::vector<float> guesses = guessed_answers(dataset, view.ground.folds, view.truths);
  const double baseline = score_of(dataset, guesses, view.truths);
  Json json{{"candidates", Json::array()},
            {"score", choice.score},
            {"loss", choice.loss},
            {"baseline", baseline},
            {"verdict", nullptr}};
  for (const auto& [index, weight] : choice.weights) json["candidates"].push_back(index + 1);
  if (beats_guessing(dataset, choice.answers, guesses, view.truths)) return json;
  json["verdict"] = fmt::format(
      "no model is better than chance in the search's folds: {} {} against {} for a guess, on {} "
      "samples; check that the inputs tell the answers, or add data",
      metric, format_metric(metric, choice.score), format_metric(metric, baseline),
      view.ground.folds.held.size());
  return json;
}

}  // namespace

Json search_json(const Standings& standings, const std::optional<Choice>& choice,
                 const SearchClock& clock, const std::string& status) {
  const View& view = standings.views[choice ? choice->view : 0];
  const Target target = standings.brief.target.value_or(Target());
  const auto or_null = [](const auto& limit) { return limit ? Json(*limit) : Json(); };
  Json json{{"format_version", kFormatVersion},
            {"status", status},
            {"time_limit_seconds", clock.asked},
            {"seconds", clock.spent},
            {"folds", view.ground.folds.describe(*view.dataset)},
            {"scored_samples", view.ground.folds.held.size()},
            {"metric", score_name(*view.dataset)},
            {"limits", nullptr},
            {"winner", choice ? winner_json(standings, *choice) : Json()},
            {"ranking", Json::array()},
            {"candidates", Json::array()}};
  if (standings.brief.is_for_chip()) {
    json["limits"] = {{"cpu", target.core.name},
                      {"flash_bytes", or_null(target.flash)},
                      {"ram_bytes", or_null(target.ram)},
                      {"latency_seconds", or_null(target.latency)}};
  }
  std::vector<std::pair<double, size_t>> ranked;
  for (size_t index = 0; index < standings.candidates.size(); ++index) {
    const Candidate& own = standings.candidates[index];
    json["candidates"].push_back(candidate_json(standings, index, choice));
    if (standings.is_scored(own) && !own.idea.teaches)
      ranked.emplace_back(standings.brief.is_for_chip() ? own.rank() : own.loss, index + 1);
  }
  std::ranges::sort(ranked);
  for (const auto& [rank, number] : ranked) json["ranking"].push_back(number);
  return json;
}

Json SearchRecord::read_state(const RunFolder& folder, const Brief& brief, Ranks& ranks) {
  const bool is_there = !folder.path.empty() && is_present(folder.search_state());
  const std::string bytes = ranks.broadcast(is_there ? read_bytes(folder.search_state()) : "");
  if (bytes.empty()) return nullptr;
  Json state = parse_report(bytes);
  if (field(state, "/version") != host_version())
    reject("{}: is damaged, or of another release; start anew with --overwrite",
           folder.trials().string());
  const ConfigValues now = config_values(brief.config.resolved, brief.config.file.string());
  for (const KeyChange& change :
       changed_keys(config_values(state.at("config"), folder.path.string()), now)) {
    if (change.key.starts_with("train_logging.") || change.key == "training.num_threads") continue;
    brief.config.reject(
        change.key,
        fmt::format("the search was started with {}; keep that, or start anew with --overwrite",
                    change.before));
  }
  return state;
}

void SearchRecord::restore(const Json& state, Race& race, Standings& standings) const {
  if (state.at("data") != data_digest(standings.views))
    reject("{}: the data has changed since the search was started; start anew with --overwrite",
           folder_.path.string());
  race.position = nlohmann::json(state.at("position"));
  standings.candidates = nlohmann::json(state.at("candidates")).get<std::vector<Candidate>>();
  for (size_t index = 0; index < standings.candidates.size(); ++index) {
    Candidate& own = standings.candidates[index];
    if (own.view >= standings.views.size())
      reject("{}: is damaged; start anew with --overwrite", folder_.trials().string());
    if (!own.is_kept ||
        (own.status != Candidate::Status::running && own.status != Candidate::Status::finished))
      continue;
    own.status = Candidate::Status::running;
    own.done.clear();
    own.fold_losses.clear();
    for (const int64_t fold : own.asked) {
      const fs::path file = file_of({index, fold});
      const Json report = parse_report(is_present(file) ? read_bytes(file) : "");
      if (!report.is_null()) standings.take({index, fold}, report);
    }
  }
}

fs::path SearchRecord::file_of(const FoldTrial& trial) const {
  return folder_.trials() / fmt::format("{}-{}.cbor", trial.candidate + 1, trial.fold + 1);
}

void SearchRecord::save_trial(const FoldTrial& trial, const Json& report) const {
  if (!folder_.path.empty())
    replace_file(file_of(trial), report_bytes(report), Durability::unsynced);
}

void SearchRecord::remove_trials(std::span<const FoldTrial> trials) const {
  std::error_code absent;
  for (const FoldTrial& trial : folder_.path.empty() ? std::span<const FoldTrial>() : trials)
    fs::remove(file_of(trial), absent);
}

void SearchRecord::save(const Race& race, const Standings& standings, const SearchClock& clock,
                        const Json& json) const {
  if (folder_.path.empty()) return;
  std::error_code unwritable;  // the first write reports that
  if (fs::is_symlink(folder_.trials(), unwritable)) fs::remove(folder_.trials(), unwritable);
  fs::create_directory(folder_.trials(), unwritable);
  const Json state{{"version", host_version()},
                   {"config", standings.brief.config.resolved},
                   {"data", data_digest(standings.views)},
                   {"pace", clock.pace},
                   {"spent", clock.spent},
                   {"position", nlohmann::json(race.position)},
                   {"candidates", nlohmann::json(standings.candidates)}};
  replace_file(folder_.search_state(), report_bytes(state), Durability::unsynced);
  replace_file(folder_.search(), json_text(json, 2) + "\n", Durability::unsynced);
}

void SearchRecord::close() const {
  std::error_code absent;
  for (const fs::path& file :
       folder_.path.empty() ? std::vector<fs::path>() : folder_.search_files()) {
    if (file != folder_.search()) fs::remove(file, absent);
  }
}

}  // namespace trainhost
