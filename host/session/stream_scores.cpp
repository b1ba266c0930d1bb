#include "session/stream_scores.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/format_version.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "data/events.hpp"
#include "data/streams.hpp"
#include "model/quantized_rewrite.hpp"
#include "outputs/export/c_sources.hpp"
#include "outputs/report/facts.hpp"
#include "session/inference.hpp"
#include "session/predictions.hpp"

namespace trainhost {
namespace {

constexpr int64_t kClipsAtOnce = 512;
constexpr std::array kComparedThresholds{0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99};

StreamResults slide_over_sound(const StoredRun& run, const std::filesystem::path& file,
                               const Options& options) {
  InferenceSettings config = run.config;
  config.predicts.emplace();
  SlidingClips clips(config, file, run.model.fitted.channels);
  StreamResults results{clips.end_of(0), clips.seconds(), {}, {}};
  Inference inference(run.network, run.config, options);
  Dataset dataset;
  static_cast<Fitted&>(dataset) = run.model.fitted;
  dataset.task = config.task;
  dataset.sample_shape = run.network.program.values[run.network.program.inputs[0]].shape;
  dataset.answers = std::ssize(dataset.labels);
  const int64_t length = sdk::element_count(dataset.sample_shape) / dataset.channels;
  for (int64_t first = 0; first < clips.count(); first += kClipsAtOnce) {
    dataset.values = {};
    dataset.test.clear();
    std::vector<Rows> rows;
    for (int64_t clip = first; clip < std::min(first + kClipsAtOnce, clips.count()); ++clip) {
      rows.push_back({dataset.values.size(), length, length});
      dataset.test.push_back({dataset.values.size(), length});
      for (const float value : clips.features_of(clip))
        dataset.values.push_back(static_cast<float>(value / config.scale));
      results.ends.push_back(clips.end_of(clip));
    }
    dataset.input_scaling.apply(dataset.values, rows);
    dataset.blank_answers();
    const std::unique_ptr<Scorer> scorer = make_scorer(config, dataset);
    inference.score(dataset, dataset.test, *scorer);
    const std::vector<double> part = scorer->predictions().values;
    results.probabilities.insert(results.probabilities.end(), part.begin(), part.end());
  }
  run.announce();
  return results;
}

StreamResults slide_over_series(StoredRun& run, const std::filesystem::path& file,
                                const Options& options) {
  const Dataset dataset = load_unanswered(run, file, false);
  if (dataset.survey.gaps > 0) {
    reject(
        "{}: has gaps in its times, and events are placed by its rows; cut it there, or raise "
        "dataset.max_gap",
        file.string());
  }
  const Exported model{run.config, run.model.fitted, run.network, run.model.calibration};
  const double rate = run.config.sampling_rate;
  const double rows = static_cast<double>(RawShape(model).rows()) * run.config.downsample_ratio();
  StreamResults results{rows / rate, 0, {}, {}};
  const Origin& first = *dataset.provenance.find(dataset.test.at(0).offset);
  for (const Window& window : dataset.test) {
    const Origin& origin = *dataset.provenance.find(window.offset);
    const double end = (static_cast<double>(origin.row) + rows) / rate;
    if (origin.source != first.source || origin.key != first.key || end <= results.length) {
      reject("{}: holds several series, or rows out of order; give --events one recording",
             file.string());
    }
    results.length = results.ends.emplace_back(end);
  }
  predict_in_parts(run, dataset, options, [&](std::span<const Window>, const Predictions& part) {
    results.probabilities.insert(results.probabilities.end(), part.values.begin(),
                                 part.values.end());
  });
  return results;
}

// Without a rate, the recording's length is in rows.
Json counts_json(const EventScores& scores, double threshold, std::optional<double> seconds) {
  const int64_t alarms = scores.count(Detection::Kind::false_alarm);
  return {{"threshold", threshold},
          {"found", scores.count(Detection::Kind::found)},
          {"misses", scores.missed.size()},
          {"repeats", scores.count(Detection::Kind::repeat)},
          {"false_alarms", alarms},
          {"false_alarms_per_hour",
           seconds ? Json(3600 * static_cast<double>(alarms) / *seconds) : Json()}};
}

void log_stream_scores(const Json& json) {
  const auto hourly = [](const Json& counts) {
    const Json& rate = counts.at("false_alarms_per_hour");
    return rate.is_null() ? "" : fmt::format("{:.1f}", number_in(rate));
  };
  const bool has_rate = json.at("unit") == "seconds";
  logger().info("stream of {}: {} of {} missed, {}{}",
                has_rate ? format_duration(json.at("length")) : counted(json.at("length"), "row"),
                format_count(json.at("misses")), counted(json.at("events"), "event"),
                counted(json.at("false_alarms"), "false alarm"),
                has_rate
                    ? fmt::format(" ({} an hour)", hourly(json))
                    : fmt::format("; for those of an hour, set {}", feature_key("sampling_rate")));
  TextTable table{
      {"testing.stream_threshold", "misses", "false alarms", has_rate ? "an hour" : ""}};
  for (const Json& counts : json.at("thresholds")) {
    table.push_back({fmt::format("{:g}", number_in(counts.at("threshold"))),
                     format_count(counts.at("misses")), format_count(counts.at("false_alarms")),
                     hourly(counts)});
  }
  for (const std::string& line : table_lines(table)) logger().info("  {}", line);
}

}  // namespace

Json score_stream(StoredRun& run, const std::filesystem::path& recording,
                  const std::filesystem::path& events, const Options& options) {
  const Config& config = run.config;
  const std::vector<std::string>& labels = run.model.fitted.labels;
  const bool is_sound = run.model.fitted.input_kind == "audio";
  if (!config.task.classifies() || (!is_sound && !is_framed(config)))
    reject("--events is for a run that classifies sound, or the frames of a series; leave it out");
  for (const std::filesystem::path& file : {recording, events}) {
    std::error_code unreadable;
    if (!is_present(file) || std::filesystem::is_directory(file, unreadable))
      reject("{}: is no file; give one recording, and with --events the table of its events",
             file.string());
  }
  const StreamResults results = is_sound ? slide_over_sound(run, recording, options)
                                         : slide_over_series(run, recording, options);
  warn_of_stream_hop(config, is_sound);
  const std::vector<MarkedEvent> marked = read_events(events, config, labels, results);
  const auto seconds = config.sampling_rate == 1 ? std::nullopt : std::optional(results.length);
  const EventScores scores = score_events(results, marked, config, labels, config.stream_threshold);
  const auto found = static_cast<double>(scores.count(Detection::Kind::found));
  Json json{{"format_version", kFormatVersion},
            {"quantized", is_quantized(run.network.program)},
            {"unit", seconds ? "seconds" : "rows"},
            {"length", results.length},
            {"events", marked.size()}};
  json.update(counts_json(scores, config.stream_threshold, seconds));
  json["miss_rate"] =
      marked.empty() ? Json() : Json(1 - (found / static_cast<double>(marked.size())));
  json["mean_delay"] = found == 0 ? Json() : Json(scores.total_delay / found);
  std::set<double> thresholds(kComparedThresholds.begin(), kComparedThresholds.end());
  thresholds.insert(config.stream_threshold);
  for (const double threshold : thresholds) {
    json["thresholds"].push_back(
        counts_json(score_events(results, marked, config, labels, threshold), threshold, seconds));
  }
  json["detections"] = json["missed"] = Json::array();
  constexpr std::array kKinds{"found", "repeat", "false_alarm"};
  for (const Detection& each : scores.detections) {
    json["detections"].push_back({{"time", each.time},
                                  {"label", labels[each.label]},
                                  {"kind", kKinds.at(static_cast<size_t>(each.kind))}});
  }
  for (const MarkedEvent& each : scores.missed)
    json["missed"].push_back(
        {{"start", each.start}, {"end", each.end}, {"label", labels[each.label]}});
  log_stream_scores(json);
  return json;
}

}  // namespace trainhost
