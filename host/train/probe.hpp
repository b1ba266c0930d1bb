// A network's outputs for many samples, or those of one of its layers.
#pragma once

#include <functional>
#include <span>
#include <stdexcept>
#include <vector>

#include "data/dataset.hpp"
#include "device/device.hpp"
#include "model/network.hpp"

namespace trainhost {

// A job has been given up, for an interrupt or for lack of time.
struct Abandoned : std::runtime_error {
  Abandoned() : std::runtime_error("interrupted") {}
};

// Called every few milliseconds of a long job. It may throw Abandoned.
using Heartbeat = std::function<void()>;

// The device that models are fitted on outside a run's own loop.
struct Workbench {
  const Device& device;
  Heartbeat heartbeat = [] {};
  int64_t sharers = 1;  // processes that fit models at once, and so divide the memory
};

// Those of a model that runs in fp32, and is compiled only where that costs no wait.
sdk::CompileOptions plain_options(const Device& device, int64_t samples);

// Refuses a program that would not fit in memory.
Executable compile_plainly(const Workbench& bench, const TrainingSettings& config,
                           const sdk::Program& program, int64_t samples);

// [window][the value's elements]. Nothing after the value is computed.
std::vector<float> values_at(const Workbench& bench, const Network& network, int32_t value,
                             const Dataset& dataset, std::span<const Window> windows);

inline std::vector<float> outputs_of(const Workbench& bench, const Network& network,
                                     const Dataset& dataset, std::span<const Window> windows) {
  return values_at(bench, network, network.program.outputs[0], dataset, windows);
}

// Gives the program the mean squared error of its output, for a target of as many floats.
void use_squared_error(sdk::Program& program, int64_t members = 1);

}  // namespace trainhost
