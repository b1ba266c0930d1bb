// Jobs that fit models side by side, on one core each. A plugin takes calls from one thread, so
// each job is a copy of this process. Where that is not possible, they run in turn, on the whole
// device.
#pragma once

#include "base/json.hpp"
#include "train/probe.hpp"

namespace trainhost {

class Workers {
 public:
  using Job = std::function<Json(size_t index, const Workbench& bench)>;
  // The report of a job that has thrown has its `error` and `code`.
  using OnEnd = std::function<void(size_t index, Json report)>;

  // The device has been configured with the threads that there are.
  explicit Workers(const Device& device);

  int64_t count() const { return count_; }
  bool are_copies() const { return are_copies_; }

  // Starts the jobs in their order, and logs nothing of theirs. If `heartbeat` throws, the jobs
  // that have not ended are lost.
  void run(size_t jobs, const Job& job, const OnEnd& on_end, const Heartbeat& heartbeat) const;

 private:
  const Device& device_;
  bool are_copies_;
  int64_t count_;
};

// Floats within a report.
Json packed_floats(std::span<const float> values);
std::vector<float> unpacked_floats(const Json& packed);
Json packed_weights(const Weights& weights);
Weights unpacked_weights(const Json& packed);

// A report as bytes, and back; null for bytes that are none.
std::string report_bytes(const Json& report);
Json parse_report(const std::string& bytes);

}  // namespace trainhost
