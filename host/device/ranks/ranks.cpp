#include "device/ranks/ranks.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <ranges>

#include "base/interrupt.hpp"
#include "base/log.hpp"
#include "device/ranks/launch.hpp"

namespace trainhost {
namespace {

// Until the config is read.
constexpr double kFirstTimeout = 600;
constexpr std::array kSignals{SIGINT, SIGTERM, SIGUSR1};

std::string machine_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

// A 1 for each that this process may run on.
std::string allowed_processors() {
#ifdef __linux__
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof set, &set) == 0) {
    std::string flags(CPU_SETSIZE, '0');
    for (int i = 0; i < CPU_SETSIZE; ++i) flags[i] = CPU_ISSET(i, &set) ? '1' : '0';
    return flags;
  }
#endif
  return "1";
}

bool overlap(const std::string& first, const std::string& second) {
  for (size_t i = 0; i < std::min(first.size(), second.size()); ++i) {
    if (first[i] == '1' && second[i] == '1') return true;
  }
  return false;
}

}  // namespace

Ranks& Ranks::alone() {
  static Ranks one;
  return one;
}

template <class Call, class... Arguments>
void Ranks::run(Call call, Arguments... arguments) {
  const Watchdog::Watch watch(watchdog_);
  const char* problem = call(arguments...);
  if (problem == nullptr) return;
  is_cut_off_ = true;
  fail(ExitCode::unexpected, "rank {} cannot reach the others: {}; go on with --resume",
       rank_.index, problem);
}

void Ranks::join() {
  const int64_t launched = launched_ranks();
  if (launched < 2) return;
  mpi_ = &load_mpi();
  watchdog_.set_timeout(kFirstTimeout);
  int rank = 0;
  int count = 0;
  run(mpi_->start, &rank, &count);
  if (count != launched) {
    reject("{} processes were started, but MPI joins {}; use Open MPI's mpirun, or srun --mpi=pmix",
           launched, count);
  }
  rank_ = {rank, count};
  watchdog_.rank = rank;
  if (!is_first()) hold_back_log();
  if (!is_first() || !launcher_has_terminal()) hide_status_line();
  find_neighbours();
}

void Ranks::find_neighbours() {
  const std::vector<std::string> machines = all_gather(machine_name());
  const std::vector<std::string> processors = all_gather(allowed_processors());
  neighbours_.clear();
  core_sharers_ = 0;
  for (int64_t other = 0; other < rank_.count; ++other) {
    if (machines[other] != machines[rank_.index]) continue;
    neighbours_.push_back(other);
    core_sharers_ += overlap(processors[other], processors[rank_.index]) ? 1 : 0;
  }
}

int64_t Ranks::local_rank() const {
  return std::ranges::find(neighbours_, rank_.index) - neighbours_.begin();
}

void Ranks::set_timeout(double seconds) {
  if (are_several()) watchdog_.set_timeout(seconds);
}

std::optional<Failure> Ranks::leave(const std::optional<Failure>& own) {
  if (!are_several()) return own;
  try {
    if (!failure_ && !is_cut_off_) exchange_status({}, 0, own);
  } catch (const Failure& failure) {
    if (is_cut_off_) return failure;
  }
  if (is_cut_off_) return own;
  run(mpi_->finish);
  return is_first() ? failure_ : std::nullopt;
}

int Ranks::interrupt() const {
  return are_several() ? interrupt_ : pending_interrupt();
}

Ranks::StepStatus Ranks::exchange_status(StepStatus own, size_t size,
                                         const std::optional<Failure>& failure) {
  if (failure_) throw Failure(*failure_);
  enum : uint8_t { kFailures, kSize, kLoss, kPauses, kFirstSignal };
  std::array<double, kFirstSignal + kSignals.size()> sums{
      failure ? 1.0 : 0.0, static_cast<double>(size), own.loss_sum, own.pauses ? 1.0 : 0.0};
  for (size_t i = 0; i < kSignals.size(); ++i)
    sums[kFirstSignal + i] = pending_interrupt() == kSignals[i] ? 1 : 0;
  run(mpi_->sum_doubles, sums.data(), sums.size());

  if (sums[kFailures] > 0) throw Failure(failure_.emplace(gather_failure(failure)));
  if (sums[kSize] != static_cast<double>(size * rank_.count)) {
    is_cut_off_ = true;
    fail(ExitCode::unexpected,
         "rank {} is out of step with the others; give every machine the same trainhost and config",
         rank_.index);
  }
  for (size_t i = 0; i < kSignals.size(); ++i) {
    if (interrupt_ == 0 && sums[kFirstSignal + i] > 0) interrupt_ = kSignals[i];
  }
  return {sums[kLoss], sums[kPauses] > 0};
}

// That of the lowest rank that has failed.
Failure Ranks::gather_failure(const std::optional<Failure>& own) {
  const std::vector<std::string> reports =
      gather_texts(own ? static_cast<char>(own->code()) + std::string(own->what()) : "");
  const std::vector<std::string> machines = gather_texts(machine_name());
  const auto first = std::ranges::find_if_not(reports, &std::string::empty);
  const auto code = static_cast<ExitCode>(first->front());
  const int64_t rank = first - reports.begin();
  if (rank == 0) return {code, first->substr(1)};
  return {code, fmt::format("rank {} on {}: {}", rank, machines[rank], first->substr(1))};
}

std::vector<std::string> Ranks::gather_texts(const std::string& own) {
  std::vector<size_t> sizes(rank_.count);
  sizes[rank_.index] = own.size();
  run(mpi_->gather, reinterpret_cast<char*>(sizes.data()), sizeof(size_t));
  const size_t widest = std::ranges::max(sizes);
  std::string all(widest * rank_.count, '\0');
  all.replace(widest * rank_.index, own.size(), own);
  run(mpi_->gather, all.data(), widest);
  std::vector<std::string> texts(rank_.count);
  for (size_t rank = 0; rank < texts.size(); ++rank)
    texts[rank] = all.substr(widest * rank, sizes[rank]);
  return texts;
}

void Ranks::all_reduce(std::span<float> values) {
  if (!are_several()) return;
  exchange_status({}, values.size_bytes());
  run(mpi_->sum_floats, values.data(), values.size());
}

void Ranks::all_reduce(std::span<double> values) {
  if (!are_several()) return;
  exchange_status({}, values.size_bytes());
  run(mpi_->sum_doubles, values.data(), values.size());
}

double Ranks::mean(double own) {
  all_reduce(std::span(&own, 1));
  return own / static_cast<double>(rank_.count);
}

void Ranks::all_gather(std::span<float> parts) {
  if (!are_several()) return;
  exchange_status({}, parts.size_bytes());
  run(mpi_->gather, reinterpret_cast<char*>(parts.data()), parts.size_bytes() / rank_.count);
}

std::vector<std::string> Ranks::all_gather(const std::string& own) {
  if (!are_several()) return {own};
  exchange_status({}, 1);
  return gather_texts(own);
}

std::string Ranks::broadcast(std::string text) {
  if (!are_several()) return text;
  exchange_status({}, 2);
  size_t size = text.size();
  run(mpi_->broadcast, reinterpret_cast<char*>(&size), sizeof size);
  text.resize(size);
  run(mpi_->broadcast, text.data(), size);
  return text;
}

const char* Ranks::broadcast_unannounced(std::span<char> bytes) const {
  return mpi_->broadcast(bytes.data(), bytes.size());
}

void Ranks::share_warnings() {
  if (!are_several()) return;
  std::string own;
  for (const std::string& warning : take_warnings()) own += warning + '\0';
  const std::vector<std::string> all = all_gather(own);
  std::string shown = own;
  for (size_t rank = 1; is_first() && rank < all.size(); ++rank) {
    for (const auto& part : std::views::split(all[rank], '\0')) {
      const std::string warning(part.begin(), part.end());
      if (shown.find(warning) != std::string::npos) continue;
      logger().warn("rank {}: {}", rank, warning);
      shown += warning;
    }
  }
}

}  // namespace trainhost
