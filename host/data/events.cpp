#include "data/events.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "base/failure.hpp"
#include "base/suggestion.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "data/streams.hpp"
#include "formats/cells.hpp"
#include "formats/csv.hpp"

namespace trainhost {
namespace {

constexpr const char* kEventsForm = "each line must have an event's start, its end and its label";

// The keys that say how the recording is written do not hold for its events.
FormatSettings format_of_events(const FormatSettings& config) {
  FormatSettings format = config;
  format.reading = "inferred";
  format.separator = format.decimal_mark = format.date_order = "auto";
  format.skip_rows = format.header_row = std::nullopt;
  format.missing_values.clear();
  return format;
}

// Audacity gives a label's range of frequencies a line of its own, which starts with a backslash.
std::string without_frequencies(const std::string& text) {
  std::string kept;
  for (const auto line : std::views::split(text, '\n')) {
    if (!line.empty() && line.front() != '\\') kept.append(line.begin(), line.end());
    kept += '\n';
  }
  return kept;
}

// A recording of nothing but background has none, and its file may still have the header.
bool has_no_events(std::string_view text) {
  constexpr std::string_view kEmptyCells = " \t\n,;\"";
  const std::string header = lowercase(text.substr(0, text.find('\n')));
  const bool has_header = header.find("start") != std::string::npos &&
                          header.find_first_of("0123456789") == std::string::npos;
  return text.find_first_not_of(kEmptyCells, has_header ? header.size() : 0) == std::string::npos;
}

std::array<size_t, 3> event_columns(const Table& table) {
  std::array<size_t, 3> places{0, 1, 2};
  const std::array names{"start", "end", "label"};
  size_t named = 0;
  for (size_t column = 0; column < table.columns.size(); ++column) {
    const auto* const found = std::ranges::find(names, lowercase(table.columns[column].name));
    if (found == names.end()) continue;
    places.at(found - names.begin()) = column;
    ++named;
  }
  for (const Column& column : table.columns) {
    const std::string name = lowercase(column.name);
    if (named < 3 && (name.starts_with("dur") || name.starts_with("len")))
      reject("{}: has {}; {}, so add the start to that, and call it end", table.name,
             quote(column.name), kEventsForm);
  }
  const bool is_in_order = table.columns.size() == 3 && places == std::array<size_t, 3>{0, 1, 2};
  if (named != 3 && !is_in_order)
    reject("{}: has {}; {}, or the header must name start, end and label", table.name,
           counted(std::ssize(table.columns), "column"), kEventsForm);
  return places;
}

double time_in(const Table& table, size_t place, int64_t row) {
  const Column& column = table.columns[place];
  std::optional<double> time;
  if (column.type == Column::Type::number) time = column.numbers[row];
  if (column.type == Column::Type::text)
    time = number_of(column.texts[column.codes[row]], column.decimal_mark);
  if (!time || !std::isfinite(*time))
    reject("{}: {} has no number; {}", table.place_of(row), table.describe_column(place),
           kEventsForm);
  return *time;
}

}  // namespace

std::vector<MarkedEvent> read_events(const std::filesystem::path& file,
                                     const InferenceSettings& config,
                                     std::span<const std::string> labels,
                                     const StreamResults& results) {
  const std::string text = without_frequencies(read_text_file(file));
  std::vector<MarkedEvent> events;
  if (has_no_events(text)) return events;
  const Table table = parse_csv(text, file.string(), format_of_events(config));
  const auto [starts, ends, names] = event_columns(table);
  const Column texts = as_texts(table.columns[names]);
  const std::vector<bool> is_detectable = detectable_labels(config, labels);
  for (int64_t row = 0; row < table.rows; ++row) {
    const double start = time_in(table, starts, row);
    const double end = time_in(table, ends, row);
    if (start < 0 || end < start)
      reject("{}: an event must start at 0 or later, and end no sooner; {}", table.place_of(row),
             kEventsForm);
    // A series' last rows may fill no frame.
    if (end > results.length + results.window) {
      reject(
          "{}: ends at {:g}, and the recording at {:g}; give the times in {} from the recording's "
          "start",
          table.place_of(row), end, results.length, config.sampling_rate == 1 ? "rows" : "seconds");
    }
    const std::string& written = texts.texts[texts.codes[row]];
    if (written.empty()) reject("{}: has no label; {}", table.place_of(row), kEventsForm);
    const bool is_known = std::ranges::count(labels, written) > 0;
    const std::optional<std::string> label = is_known ? written : config.mapped_label(written);
    if (!label) continue;
    const auto found = std::ranges::find(labels, *label);
    if (found == labels.end())
      reject("{}: the model has no class {}, and dataset.label_map does not leave it out; {}",
             table.place_of(row), quote(*label), suggest(*label, labels));
    if (is_detectable[found - labels.begin()])
      events.push_back({start, end, found - labels.begin()});
  }
  return events;
}

int64_t EventScores::count(Detection::Kind kind) const {
  return std::ranges::count(detections, kind, &Detection::kind);
}

EventScores score_events(const StreamResults& results, std::vector<MarkedEvent> events,
                         const InferenceSettings& config, std::span<const std::string> labels,
                         double threshold) {
  std::ranges::stable_sort(events, {}, &MarkedEvent::start);
  std::vector<bool> is_found(events.size());
  std::vector<size_t> open;  // the events that have started, and may still be heard
  size_t started = 0;
  EventScores scores;
  const int64_t smoothing = stream_smoothing(config);
  Detector detector(config, labels, threshold);
  for (int64_t i = 0; i < std::ssize(results.ends); ++i) {
    const int64_t label =
        detector.add(std::span(results.probabilities).subspan(i * labels.size(), labels.size()));
    if (label < 0) continue;
    Detection& detection = scores.detections.emplace_back(Detection{results.ends[i], label});
    const double since = results.ends[std::max<int64_t>(0, i + 1 - smoothing)] - results.window;
    while (started < events.size() && events[started].start <= detection.time)
      open.push_back(started++);
    std::erase_if(open, [&](size_t event) { return events[event].end < since; });
    for (const size_t event : open) {
      if (events[event].label != label) continue;
      detection.kind = is_found[event] ? Detection::Kind::repeat : Detection::Kind::found;
      if (is_found[event]) continue;
      is_found[event] = true;
      scores.total_delay += detection.time - events[event].start;
      break;
    }
  }
  for (size_t event = 0; event < events.size(); ++event) {
    if (!is_found[event]) scores.missed.push_back(events[event]);
  }
  return scores;
}

}  // namespace trainhost
