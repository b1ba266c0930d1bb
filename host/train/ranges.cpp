#include "train/ranges.hpp"

#include <algorithm>

#include "model/quantization_steps.hpp"
#include "train/loader.hpp"
#include "train/reduction.hpp"

namespace trainhost {
namespace {

constexpr int64_t kCalibrationBatches = 100;

}  // namespace

double range_momentum(std::span<const PlannedBatch> batches) {
  return 1.0 /
         static_cast<double>(std::clamp<int64_t>(std::ssize(batches), 10, kCalibrationBatches));
}

void calibrate_ranges(const TrainingSettings& config, const Dataset& dataset,
                      const Replica& replica, std::span<const PlannedBatch> batches,
                      Network& network) {
  Executable& executable = replica.executable;
  update_weight_steps(network);
  executable.write_weights(network.weights);
  const std::vector<ParameterGroup> frozen(replica.model.groups.size(), {1, true, true});
  const std::vector<ThGroup> groups = step_groups(frozen, 0, 0);
  auto step = sdk::blank_record<ThStep>();
  step.groups = sdk::array_of(groups);
  Loader loader(config, dataset, batches, 0, 0, 0);
  Reduction reduce(replica);
  for (; step.update < std::min<int64_t>(std::ssize(batches), kCalibrationBatches); ++step.update) {
    const BatchView batch = loader.next();
    if (batch.samples > 0) executable.forward_backward(batch, step);
    executable.next_result(true);
    replica.ranks.barrier();
    reduce(batch.samples, batches[step.update].samples);
  }
  executable.read_weights(network.weights);
  update_activation_steps(network);
  executable.write_weights(network.weights);
}

}  // namespace trainhost
