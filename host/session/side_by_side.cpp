#include "session/side_by_side.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "device/discovery.hpp"
#include "outputs/export/onnx.hpp"

namespace trainhost {
namespace {

// A batch that follows from the free memory would depend on the other runs, and a stop command is
// written for one run at a time.
bool may_have_company(const Setup& setup) {
  const std::string named = setup.requested_options().backend;
  return kCanFork && (named.empty() || named == "native") &&
         setup.device.plugin().name == kCpuBackend && setup.config.batch_size &&
         setup.config.stop_command.run.empty() && setup.device.metrics().contains("thread_budget");
}

// Once, and not in every copy.
void load_modules() try { onnx_writer(); } catch (const Failure& failure) {
  logger().debug("{}", failure.what());  // each run reports it, and goes on without
}

}  // namespace

void SideBySide::train(Session& session, const RunOptions& run, Outlook outlook) {
  outlook_ = outlook;
  last_fork.reset();
  session.train(run, this);
}

void SideBySide::make_way_for(const Setup& setup) {
  if (!may_have_company(setup)) forks.wait_until(0);
}

bool SideBySide::place(const Setup& setup, const std::optional<MemoryPrediction>& memory) {
  int64_t threads = 1;
  int64_t at_once = 1;
  if (may_have_company(setup) && memory && memory->backend == "native") {
    threads = static_cast<int64_t>(setup.device.metrics().at("thread_budget"));
    // Half of the memory stays free for loading the next run's data.
    const auto fitting =
        static_cast<int64_t>(memory->budget / 2 / std::max<uint64_t>(memory->total, 1));
    at_once = std::max<int64_t>(std::min({threads, outlook_.most_at_once, fitting}), 1);
  }
  forks.wait_until(at_once - 1);
  if (forks.running() == 0) placed_ = 0;
  // The last few runs get the cores that no run is left for.
  const int64_t sharers = std::min(at_once, (placed_++ % at_once) + outlook_.remaining);
  if (sharers == 1 && forks.running() == 0) return true;
  load_modules();
  last_fork = forks.fork();
  if (last_fork) return false;
  setup.device.configure(static_cast<int>(threads), static_cast<int>(sharers));
  return true;
}

}  // namespace trainhost
