// What a report shows of a run, in memory that does not grow with the run's length.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/thinned.hpp"
#include "outputs/report/chart.hpp"
#include "store/records.hpp"
#include "store/run_folder.hpp"

namespace trainhost {

// The folder's name; with its parent's, where that is the time that it was made.
std::string run_name(const RunFolder& folder);

// A curve that every run has: the tracked rate, or else a record's samples over its seconds.
inline constexpr const char* kSamplesPerSecond = "performance.throughput.global.samples_per_sec";

class RunView {
 public:
  RunView(std::string run, std::string resolved_config)
      : name(std::move(run)), config(std::move(resolved_config)) {}

  // `scalars` are the record's.
  void add(const Json& record, const Scalars& scalars);
  // A scalar's points by step, ending in the last point. Empty if there is none of this name.
  std::vector<Point> curve(const std::string& scalar) const;
  // The metrics that have a validation curve, in the records' order.
  const std::vector<std::string>& metrics() const { return metrics_; }

  std::string name;
  std::string config;
  Json summary;  // null if the run has written none
  Json plot;
  Json search;  // null unless a search has chosen the model

 private:
  void add_point(const std::string& scalar, Point point);

  struct Curve {
    Thinned<Point> points{600};
    Point last;
  };

  std::map<std::string, Curve> curves_;
  std::vector<std::string> metrics_;
};

// Rejects a folder that holds no run.
RunView read_run(const RunFolder& folder);

}  // namespace trainhost
