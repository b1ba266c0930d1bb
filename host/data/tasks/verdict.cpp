#include "data/tasks/verdict.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/text.hpp"
#include "data/tasks/scores.hpp"

namespace trainhost {
namespace {

std::string headline_metric(const Task& task, const Json& scores) {
  if (!task.reconstructs() || !scores.contains("baseline"))
    return std::string(task.comparable_metric);
  return field(scores, "/baseline/f1") > 0 ? "f1" : "false_alarm_rate";
}

bool beats_baseline(const std::string& metric, double own, double baseline, const Json& scores) {
  if (metric == "rmse") return own < 0.98 * baseline;
  if (metric == "false_alarm_rate") return own < baseline;
  // A model that ranks rare labels well may still give them too seldom for a good F1.
  if (scores.contains("micro_f1") && number_in(field(scores, "/auroc")) > 0.8) return true;
  // On anomalies alone, flagging everything is perfect.
  if (metric == "f1") return own > baseline || baseline == 1;
  // Finding a rare class costs some accuracy.
  if (number_in(field(scores, "/auroc")) > 0.8 && baseline > 0.8 &&
      number_in(field(scores, "/f1")) > number_in(field(scores, "/baseline/f1")) + 0.1)
    return true;
  // A few frames hold many labelled steps, over which a guess does not halve the errors.
  if (scores.contains("labelled") && 1 - own < (1 - baseline) / 2) return true;
  // Two standard errors, which a model that guesses passes about once in forty.
  const double chance = 2 * std::sqrt(baseline * (1 - baseline) / number_in(scores.at("samples")));
  return own > baseline ? own >= baseline + chance || own == 1 : baseline == 1 && own == 1;
}

}  // namespace

const Json& baseline_in(const Json& scores) {
  const bool is_seasonal = field(scores, "/seasonal_baseline/season") > 1 &&
                           number_in(field(scores, "/seasonal_baseline/rmse")) <
                               number_in(field(scores, "/baseline/rmse"));
  return field(scores, is_seasonal ? "/seasonal_baseline" : "/baseline");
}

std::string describe_baseline(const Task& task, const Json& scores) {
  if (const Json& season = field(baseline_in(scores), "/season"); !season.is_null())
    return fmt::format("repeating the last {} rows", text_in(season));
  const std::string words(task.baseline);
  return task.classifies() || task.labels_steps()
             ? words + " " + quote(text_in(field(scores, "/baseline/label")))
             : words;
}

std::string verdict_on(const Task& task, const Json& scores) {
  const std::string metric = headline_metric(task, scores);
  const double own = number_in(field(scores, "/" + metric));
  const double baseline = number_in(field(baseline_in(scores), "/" + metric));
  if (std::isnan(baseline) || beats_baseline(metric, own, baseline, scores)) return "";
  const bool is_chance = metric == "accuracy" && own > baseline;
  return fmt::format(
      "the model is no better than {}, its baseline: {} {} against {}{}; check that the inputs "
      "tell the answers, or try more data, other features or another model",
      describe_baseline(task, scores), metric, format_metric(metric, own),
      format_metric(metric, baseline),
      is_chance
          ? fmt::format(", which is within chance for {} samples", text_in(scores.at("samples")))
          : "");
}

std::string headline_path(const Json& summary) {
  for (const char* path :
       {"/quantization/test", "/quantization/validation", "/test", "/validation"}) {
    if (field(summary, path).is_object()) return path;
  }
  return "";
}

Json headline_of(const Json& summary) {
  const std::string path = headline_path(summary);
  if (path.empty()) return nullptr;
  const Json& scores = field(summary, path);
  const Task& task = task_of(text_in(field(summary, "/task")));
  const std::string metric = headline_metric(task, scores);
  std::string verdict = verdict_on(task, scores);
  if (verdict.empty()) verdict = text_in(field(summary, "/search/verdict"));
  return {{"model", path.starts_with("/quantization") ? "quantized" : "float"},
          {"split", path.substr(path.rfind('/') + 1)},
          {"metric", metric},
          {"score", field(scores, "/" + metric)},
          {"baseline", field(baseline_in(scores), "/" + metric)},
          {"verdict", verdict.empty() ? Json() : Json(verdict)}};
}

}  // namespace trainhost
