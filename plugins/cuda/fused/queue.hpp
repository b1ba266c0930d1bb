// Steps on their way to the kernel. They gather, so that one launch runs many, and so that the
// steps of all the models that have some waiting share that launch.
#pragma once

#include <trainhost/sdk/executable.hpp>

#include <deque>
#include <optional>
#include <vector>

#include "fused/state.hpp"

namespace trainhost::cuda::fused {

class StepQueue;

// One for a device.
class Launcher {
 public:
  explicit Launcher(Machine& given_machine) : machine(given_machine) {}

  // Launches all the waiting steps, as many models at once as the device has room for.
  void launch();

  Machine& machine;

 private:
  friend class StepQueue;
  std::vector<StepQueue*> queues_;
};

// The records and the data of a launch's steps, in quads.
struct PacketSize {
  int64_t records;
  int64_t data;

  PacketSize(const Layout& layout, int64_t max_samples);
};

class StepQueue {
 public:
  // The first three must outlive it.
  StepQueue(const Plan& plan, ModelState& state, Launcher& launcher, int64_t max_samples);
  StepQueue(const StepQueue&) = delete;
  StepQueue& operator=(const StepQueue&) = delete;
  ~StepQueue();

  // Room for a step's samples or rows, which the kernel finds at `on_device`.
  struct Room {
    void* on_host;
    const void* on_device;
  };
  Room make_room(size_t bytes);
  // Queues the step that the last room was for. `groups` is empty for inference, which has no
  // result.
  void push(StepRecord record, std::span<const ThGroup> groups);
  std::optional<ThResult> next_result(bool waits);
  void drop_newest_result() {
    pending_.pop_back();
    --pushed_;
  }
  void launch() {
    if (waiting_steps_ > 0) launcher_.launch();
  }

 private:
  friend class Launcher;

  struct Packet {
    Memory memory;
    int64_t mark = 0;  // after which it may be written again
  };
  struct Pending {
    ThResult result;
    const Report* report;
    int64_t mark;  // 0 until it is launched
  };

  // Queues the copies that its waiting steps need.
  Job prepare_launch();
  void note_launch(int64_t mark);

  const Plan& plan_;
  ModelState& state_;
  Launcher& launcher_;
  PacketSize size_;
  Memory on_device_;
  std::array<Packet, 3> packets_;  // one being filled, one queued, and one running
  size_t launches_ = 0;
  int32_t waiting_steps_ = 0;
  int64_t waiting_data_ = 0;  // in quads
  bool trains_ = false;       // whether any waiting step does
  Memory reports_;
  size_t pushed_ = 0;
  std::deque<Pending> pending_;
};

}  // namespace trainhost::cuda::fused
