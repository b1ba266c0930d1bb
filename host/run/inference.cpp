#include "run/inference.hpp"

#include <algorithm>

#include "plugin/discovery.hpp"
#include "train/evaluation.hpp"

namespace trainhost {

namespace {

// Compiling is for training steps.
Executable compile(const Device& device, const sdk::Program& program, const Config& config,
                   int64_t batch_size) {
  device.configure(static_cast<int>(config.num_threads.value_or(0)));
  sdk::CompileOptions options;
  options.effort = TH_COMPILE_NEVER;
  options.max_samples = batch_size;
  return device.compile(program, options);
}

}  // namespace

Inference::Inference(const Network& network, const Config& config, const std::string& backend,
                     std::span<const std::string> plugin_dirs)
    : device_(load_plugin(
          find_plugin(backend == "auto" ? kCpuBackend : backend, plugin_folders(plugin_dirs)))),
      batch_size_(std::min<int64_t>(config.batch_size.value_or(64), 256)),
      executable_(compile(device_, network.program, config, batch_size_)) {
  executable_.write_weights(network.weights);
}

void Inference::score(const Dataset& dataset, std::span<const Window> windows, Scorer& scorer) {
  BatchBuffer buffer(dataset, batch_size_);
  evaluate(executable_, buffer, windows, scorer);
}

std::vector<float> Inference::outputs_for(std::span<const float> inputs) {
  const size_t samples = inputs.size() / executable_.input_size();
  std::vector<float> outputs(samples * executable_.output_size());
  for (size_t i = 0; i < samples; ++i)
    executable_.infer({1, 0, &inputs[i * executable_.input_size()]},
                      &outputs[i * executable_.output_size()]);
  return outputs;
}

}  // namespace trainhost
