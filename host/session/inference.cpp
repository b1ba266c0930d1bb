#include "session/inference.hpp"

#include <algorithm>

#include "device/discovery.hpp"
#include "model/quantized_rewrite.hpp"
#include "train/evaluation.hpp"

namespace trainhost {

namespace {

// A GPU's compilers are for training steps. The CPU's own backend spares loading LibTorch.
Executable compile(Device& device, const sdk::Program& program, const TrainingSettings& config,
                   int64_t batch_size) {
  device.set_options(config.plugin_sections);
  device.configure(static_cast<int>(config.num_threads.value_or(0)));
  sdk::CompileOptions options;
  options.effort = device.info().is_host_cpu != 0 ? TH_COMPILE_IF_FREE : TH_COMPILE_NEVER;
  options.max_samples = batch_size;
  return device.compile(program, options);
}

}  // namespace

Inference::Inference(const Network& network, const TrainingSettings& config, const Options& options)
    : as_exported_(is_quantized(network.program) ? std::optional(with_affine_norms(network))
                                                 : std::nullopt),
      device_(load_plugin(find_plugin(options.backend == "auto" ? kCpuBackend : options.backend,
                                      plugin_folders(options.plugin_folders)))),
      batch_size_(std::min<int64_t>(config.batch_size.value_or(64), 256)),
      executable_(
          compile(device_, (as_exported_ ? *as_exported_ : network).program, config, batch_size_)) {
  executable_.write_weights((as_exported_ ? *as_exported_ : network).weights);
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
