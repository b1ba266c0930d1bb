#include "fused/queue.hpp"

#include <trainhost/sdk/error.hpp>

#include <algorithm>
#include <cstring>
#include <utility>

namespace trainhost::cuda::fused {
namespace {

// Half of the steps that the host runs ahead by, so that one launch is queued while another runs.
constexpr int64_t kMostSteps = 16;
constexpr int64_t kMostDataQuads = (int64_t{8} << 20) / sizeof(Quad);

int64_t quads_for(int64_t bytes) {
  return (bytes + sizeof(Quad) - 1) / sizeof(Quad);
}

}  // namespace

void Launcher::launch() {
  Launch launch{};
  std::vector<StepQueue*> members;
  const auto send = [&] {
    machine.launch(launch);
    const int64_t mark = machine.mark();
    for (StepQueue* queue : std::exchange(members, {})) queue->note_launch(mark);
    launch = {};
  };
  for (StepQueue* queue : queues_) {
    if (queue->waiting_steps_ == 0) continue;
    const Plan& plan = queue->plan_;
    if (launch.job_count == Launch::kMostJobs ||
        launch.blocks + plan.layout.blocks > machine.limits().blocks)
      send();
    Job& job = launch.jobs[launch.job_count++] = queue->prepare_launch();
    job.first_block = launch.blocks;
    launch.blocks += plan.layout.blocks;
    launch.shared_bytes = std::max<int32_t>(launch.shared_bytes, plan.shared_quads * sizeof(Quad));
    members.push_back(queue);
  }
  if (!members.empty()) send();
}

PacketSize::PacketSize(const Layout& layout, int64_t max_samples)
    : records(kMostSteps * step_quads(layout.group_count)) {
  const int64_t batch =
      quads_for(max_samples * (layout.input_floats + layout.target_floats) * sizeof(float));
  data = std::max(batch, std::min(batch * kMostSteps, kMostDataQuads));
}

StepQueue::StepQueue(const Plan& plan, ModelState& state, Launcher& launcher, int64_t max_samples)
    : plan_(plan),
      state_(state),
      launcher_(launcher),
      size_(plan.layout, max_samples),
      on_device_(launcher.machine.allocate(size_.records + size_.data)),
      reports_(launcher.machine.allocate_mapped(TH_MAX_QUEUED_RESULTS)) {
  for (Packet& packet : packets_)
    packet.memory = launcher.machine.allocate_mapped(size_.records + size_.data);
  launcher.queues_.push_back(this);
}

StepQueue::~StepQueue() {
  std::erase(launcher_.queues_, this);
  try {
    launcher_.machine.wait();
  } catch (const sdk::Error&) {
    return;  // a device that has failed has no queue left, and has said so already
  }
}

// A full packet leaves only when the next step comes. Models that take turns then all have one.
StepQueue::Room StepQueue::make_room(size_t bytes) {
  const int64_t quads = quads_for(bytes);
  if (waiting_steps_ == kMostSteps || waiting_data_ + quads > size_.data) launch();
  const Packet& packet = packets_[launches_ % packets_.size()];
  launcher_.machine.has_passed(packet.mark, true);
  const int64_t first = size_.records + std::exchange(waiting_data_, waiting_data_ + quads);
  return {packet.memory.get() + first, on_device_.get() + first};
}

void StepQueue::push(StepRecord record, std::span<const ThGroup> groups) {
  const Layout& layout = plan_.layout;
  record.samples_a_block = std::max(divide_up(record.samples, layout.blocks), 1);
  record.busy_blocks = divide_up(record.samples, record.samples_a_block);
  record.learns = std::ranges::any_of(groups, [](const ThGroup& each) { return each.frozen == 0; });
  if (!groups.empty()) {
    if (pending_.size() == TH_MAX_QUEUED_RESULTS)
      throw sdk::Error(TH_INVALID, "too many results are unread");
    record.report = reinterpret_cast<Report*>(reports_.get() + (pushed_++ % TH_MAX_QUEUED_RESULTS));
    pending_.push_back({{0, 0, record.update, record.samples, 0, 0}, record.report, 0});
    trains_ = true;
  }
  Quad* next = packets_[launches_ % packets_.size()].memory.get() +
               (int64_t{waiting_steps_++} * step_quads(layout.group_count));
  std::memcpy(static_cast<void*>(next), &record, sizeof record);
  next += kQuadsIn<StepRecord>;
  for (const ThGroup& group : groups) {
    const GroupRecord own{static_cast<float>(group.learning_rate),
                          static_cast<float>(group.weight_decay), group.frozen == 0,
                          group.frozen_statistics != 0};
    std::memcpy(static_cast<void*>(next), &own, sizeof own);
    next += kQuadsIn<GroupRecord>;
  }
}

Job StepQueue::prepare_launch() {
  state_.prepare_launch(std::exchange(trains_, false));
  launcher_.machine.copy(packets_[launches_ % packets_.size()].memory.get(), on_device_.get(),
                         (size_.records + waiting_data_) * sizeof(Quad));
  return {state_.memory(),
          state_.spill(),
          on_device_.get(),
          waiting_steps_,
          plan_.header_quads,
          plan_.spill_quads,
          0};
}

void StepQueue::note_launch(int64_t mark) {
  packets_[launches_++ % packets_.size()].mark = mark;
  waiting_steps_ = 0;
  waiting_data_ = 0;
  for (Pending& pending : pending_) {
    if (pending.mark == 0) pending.mark = mark;
  }
}

std::optional<ThResult> StepQueue::next_result(bool waits) {
  if (pending_.empty()) return std::nullopt;
  const Pending& oldest = pending_.front();
  if (oldest.mark == 0 && waits) launch();
  if (oldest.mark == 0 || !launcher_.machine.has_passed(oldest.mark, waits)) return std::nullopt;
  ThResult result = oldest.result;
  result.loss_sum = oldest.report->loss_sum;
  result.gradient_norm = oldest.report->gradient_norm;
  result.outcome = oldest.report->outcome;
  pending_.pop_front();
  return result;
}

}  // namespace trainhost::cuda::fused
