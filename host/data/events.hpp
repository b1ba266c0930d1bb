// What happened in a long recording, and how well a stream's detections match that.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "config/settings.hpp"

namespace trainhost {

// Times are in seconds, or in rows where their rate is not known.
struct MarkedEvent {
  double start = 0;
  double end = 0;
  int64_t label = 0;
};

// A model's results for one window after another.
struct StreamResults {
  double window = 0;                  // the length of one
  double length = 0;                  // of the recording
  std::vector<double> ends;           // of the windows
  std::vector<double> probabilities;  // [result][label]
};

// A table of start, end and label, by those names or else in that order. Events of a background
// are left out.
std::vector<MarkedEvent> read_events(const std::filesystem::path& file,
                                     const InferenceSettings& config,
                                     std::span<const std::string> labels,
                                     const StreamResults& results);

struct Detection {
  enum class Kind : uint8_t { found, repeat, false_alarm };

  double time = 0;
  int64_t label = 0;
  Kind kind = Kind::false_alarm;
};

struct EventScores {
  std::vector<Detection> detections;
  std::vector<MarkedEvent> missed;
  double total_delay = 0;  // from the start of each event that is found

  int64_t count(Detection::Kind kind) const;
};

// A detection finds an event of its label that one of its smoothed windows overlaps.
EventScores score_events(const StreamResults& results, std::vector<MarkedEvent> events,
                         const InferenceSettings& config, std::span<const std::string> labels,
                         double threshold);

}  // namespace trainhost
