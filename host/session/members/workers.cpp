#include "session/members/workers.hpp"

#include <cstring>
#include <map>

#include "base/failure.hpp"
#include "base/forked.hpp"
#include "base/log.hpp"
#include "device/discovery.hpp"

namespace trainhost {
namespace {

Json attempt(const Workers::Job& job, size_t index, const Workbench& bench) try {
  Json report;
  quietly([&] { report = job(index, bench); });
  return report;
} catch (const Abandoned&) {
  throw;
} catch (const std::exception& error) {
  const Failure failure = as_failure(error);
  return {{"error", failure.what()}, {"code", failure.code()}};
}

[[noreturn]] void work_as_copy(const Forks& forks, const Workers::Job& job, size_t index,
                               const Workbench& bench) {
  std::string bytes;
  try {
    bench.device.configure(1);
    bytes = report_bytes(attempt(job, index, bench));
  } catch (const std::exception&) {
    bytes.clear();  // which the parent takes for a job that has died
  }
  forks.exit(bytes);
}

}  // namespace

Workers::Workers(const Device& device)
    : device_(device),
      are_copies_(kCanFork && device.plugin().name == kCpuBackend &&
                  device.metrics().contains("thread_budget")),
      count_(are_copies_ ? static_cast<int64_t>(device.metrics().at("thread_budget")) : 1) {}

void Workers::run(size_t jobs, const Job& job, const OnEnd& on_end,
                  const Heartbeat& heartbeat) const {
  for (size_t index = 0; !are_copies_ && index < jobs; ++index) {
    heartbeat();
    on_end(index, attempt(job, index, {device_, heartbeat}));
  }
  Forks forks;
  std::map<int, size_t> started;
  std::vector<std::pair<size_t, Forks::Ending>> ended;
  try {
    for (size_t next = 0; are_copies_ && (next < jobs || !started.empty() || !ended.empty());) {
      heartbeat();
      // The cores get their next jobs before any time goes to the reports.
      for (; next < jobs && std::ssize(started) < count_; ++next) {
        const std::optional<int> number = forks.fork();
        if (!number) work_as_copy(forks, job, next, {device_, [] {}, count_});
        started[*number] = next;
      }
      for (const auto& [index, ending] : std::exchange(ended, {})) {
        Json report = parse_report(ending.report);
        if (report.is_null()) {
          report = {{"error",
                     fmt::format("its process ended with code {}; if it ran out of memory, lower "
                                 "training.num_threads",
                                 ending.exit_code)},
                    {"code", ExitCode::unexpected}};
        }
        on_end(index, std::move(report));
      }
      if (!started.empty()) forks.poll();
      std::erase_if(started, [&](const auto& entry) {
        std::optional<Forks::Ending> ending = forks.take(entry.first);
        if (ending) ended.emplace_back(entry.second, std::move(*ending));
        return ending.has_value();
      });
    }
  } catch (...) {
    forks.kill_all();
    throw;
  }
}

Json packed_floats(std::span<const float> values) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(values.data());
  return Json::binary({bytes, bytes + values.size_bytes()});
}

std::vector<float> unpacked_floats(const Json& packed) {
  std::vector<float> values(packed.is_binary() ? packed.get_binary().size() / sizeof(float) : 0);
  if (!values.empty())
    std::memcpy(values.data(), packed.get_binary().data(), std::span(values).size_bytes());
  return values;
}

Json packed_weights(const Weights& weights) {
  Json packed = Json::array();
  for (const std::vector<float>& values : weights) packed.push_back(packed_floats(values));
  return packed;
}

Weights unpacked_weights(const Json& packed) {
  Weights weights;
  for (const Json& values : packed) weights.push_back(unpacked_floats(values));
  return weights;
}

std::string report_bytes(const Json& report) {
  std::string bytes;
  Json::to_cbor(report, bytes);
  return bytes;
}

Json parse_report(const std::string& bytes) {
  Json report = Json::from_cbor(bytes, true, false);
  return report.is_object() ? std::move(report) : Json();
}

}  // namespace trainhost
