#include "train/probe.hpp"

#include <algorithm>
#include <ranges>

#include "train/batches.hpp"
#include "train/preflight.hpp"

namespace trainhost {

sdk::CompileOptions plain_options(const Device& device, int64_t samples) {
  sdk::CompileOptions options;
  // A GPU's compilers take longer than a small fit does.
  options.effort = device.info().is_host_cpu != 0 ? TH_COMPILE_IF_FREE : TH_COMPILE_NEVER;
  options.max_samples = options.usual_samples = samples;
  return options;
}

Executable compile_plainly(const Workbench& bench, const TrainingSettings& config,
                           const sdk::Program& program, int64_t samples) {
  Preflight(config, program, 0, false, [&](int64_t batch) {
    return with_share_of_ram(bench.device.preflight(program, plain_options(bench.device, batch)),
                             bench.sharers);
  }).admit(samples);
  return bench.device.compile(program, plain_options(bench.device, samples));
}

void use_squared_error(sdk::Program& program, int64_t members) {
  const int64_t outputs = sdk::element_count(program.values[program.outputs[0]].shape);
  program.values[program.targets[0]] = {"target", {outputs / members}};
  program.loss = {"loss", "mse", {program.outputs[0], program.targets[0]}, {}, {}, {}};
  if (members > 1) program.loss.attributes["members"] = std::vector{members};
}

std::vector<float> values_at(const Workbench& bench, const Network& network, int32_t value,
                             const Dataset& dataset, std::span<const Window> windows) {
  constexpr int64_t kUsualBatch = 32;
  const int64_t size = sdk::element_count(network.program.values[value].shape);
  std::vector<float> values(windows.size() * size);
  for (const sdk::Node& node : std::views::reverse(network.program.nodes)) {
    if (node.outputs[0] == value && (node.op == "flatten" || node.op == "reshape"))
      value = node.inputs[0];
  }
  if (value == network.program.inputs[0]) {
    std::vector<int64_t> labels(windows.size());
    dataset.gather(windows, values.data(), labels.data());
    return values;
  }
  Network part = network;
  part.program.outputs = {value};
  use_squared_error(part.program);
  part.program.optimizer = {
      "optimizer", "sgd", {},
      {},          {},    {{"momentum", std::vector{0.0}}, {"nesterov", std::vector<int64_t>{0}}}};
  drop_unused(part);
  Executable executable =
      bench.device.compile(part.program, plain_options(bench.device, kUsualBatch));
  executable.write_weights(part.weights);
  BatchBuffer buffer(dataset, kUsualBatch);
  for (int64_t first = 0; first < std::ssize(windows); first += kUsualBatch) {
    bench.heartbeat();
    const int64_t count = std::min<int64_t>(kUsualBatch, std::ssize(windows) - first);
    executable.infer(buffer.gather(windows.subspan(first, count)), &values[first * size]);
  }
  return values;
}

}  // namespace trainhost
