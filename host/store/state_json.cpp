#include "store/state_json.hpp"

namespace trainhost {

// With defaults, so that a checkpoint from before a field was added still opens.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Work, batches, samples, seconds, wait_seconds,
                                                all_batches, all_samples, mean_seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Tally, loss_sum, samples, skipped_steps, seconds,
                                                work)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ScheduleState, plateaus, stale, lowest_loss)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(TrainingState, status, stop_reason, epochs,
                                                epoch_updates, global_step, steps, epoch_rate,
                                                validation_seconds, run, epoch, since_step_record,
                                                schedule)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Record, kind, epoch, global_step, steps,
                                                learning_rate, tally)

Json state_json(const TrainingState& state) {
  Json json = state;
  json["lbfgs_value"] = state.lbfgs.current.value;
  json["monitor"] = {{"stale", state.monitor.stale}};
  if (state.monitor.best) json["monitor"]["best"] = *state.monitor.best;
  if (state.monitor.last_gain) json["monitor"]["last_gain"] = *state.monitor.last_gain;
  if (!state.best) return json;
  json["best"] = *state.best;
  if (const std::optional<Scores>& scores = state.best->validation) {
    json["best"]["validation"] = {
        {"samples", scores->samples}, {"metrics", scores->metrics}, {"tables", scores->tables}};
  }
  return json;
}

TrainingState state_from(const Json& json) {
  auto state = json.get<TrainingState>();
  state.lbfgs.current.value = json.at("lbfgs_value");
  const Json& monitor = json.at("monitor");
  state.monitor.stale = monitor.at("stale");
  if (monitor.contains("best"))
    state.monitor.best = monitor.at("best").get<std::pair<double, double>>();
  if (monitor.contains("last_gain"))
    state.monitor.last_gain = monitor.at("last_gain").get<double>();
  if (!json.contains("best")) return state;
  Record& best = state.best.emplace(json.at("best").get<Record>());
  if (!json.at("best").contains("validation")) return state;
  const Json& stored = json.at("best").at("validation");
  Scores& scores = best.validation.emplace(Scores{stored.at("samples"), {}, stored.at("tables")});
  for (const Json& metric : stored.at("metrics")) scores.add(metric.at(0), number_in(metric.at(1)));
  return state;
}

}  // namespace trainhost
