#include <algorithm>
#include <cub/block/block_reduce.cuh>

#include "update.hpp"

namespace trainhost::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int64_t kMostBlocks = 4096;

enum StepControl : uint8_t { kUpdates, kClipNorm, kClipValue };
enum GroupControl : uint8_t { kRate, kDecay, kLearns, kGroupControls };
enum ReportEntry : uint8_t { kLoss, kNorm, kOutcome };

TH_KERNEL float control(const UpdateControls& controls, int group, GroupControl which) {
  return controls.groups[(group * kGroupControls) + which];
}

// Only the first thread gets the sum.
TH_KERNEL float block_sum(float own) {
  using Reduce = cub::BlockReduce<float, kThreads>;
  __shared__ typename Reduce::TempStorage storage;
  return Reduce(storage).Sum(own);
}

__global__ void sum_squares(UpdateControls controls, UpdateGroup group, float* partial_sums) {
  const int64_t size = control(controls, group.index, kLearns) != 0 ? group.size : 0;
  float sum = 0;
  for (int64_t i = (blockIdx.x * kThreads) + threadIdx.x; i < size; i += kPartialSums * kThreads)
    sum += group.gradients[i] * group.gradients[i];
  sum = block_sum(sum);
  if (threadIdx.x == 0) partial_sums[blockIdx.x] = sum;
}

__global__ void decide(UpdateControls controls, int partial_sums) {
  float sum = 0;
  for (int i = static_cast<int>(threadIdx.x); i < partial_sums; i += kThreads)
    sum += controls.partial_sums[i];
  const float norm = sqrtf(block_sum(sum));
  if (threadIdx.x != 0) return;
  const bool updates = controls.step[kUpdates] != 0;
  const int outcome = outcome_of(*controls.bad_loss == 0, updates, norm);
  controls.report[kNorm] = norm;
  controls.report[kOutcome] = static_cast<float>(outcome);
  for (int i = 0; updates && outcome == TH_OUTCOME_DONE && i < controls.group_count; ++i)
    controls.step_counts[i] += control(controls, i, kLearns) != 0 ? 1 : 0;
}

__global__ void apply(UpdateRule rule, UpdateControls controls, UpdateGroup group) {
  if (controls.step[kUpdates] == 0 || controls.report[kOutcome] != TH_OUTCOME_DONE ||
      control(controls, group.index, kLearns) == 0)
    return;
  const GroupUpdate update = group_update(
      rule, controls.report[kNorm], controls.step[kClipNorm], controls.step[kClipValue],
      control(controls, group.index, kRate), control(controls, group.index, kDecay),
      static_cast<float>(controls.step_counts[group.index]));
  for (int64_t i = (blockIdx.x * kThreads) + threadIdx.x; i < group.size;
       i += gridDim.x * kThreads) {
    float parameter = group.parameters[i];
    float first = group.first_slot[i];
    float second = group.second_slot != nullptr ? group.second_slot[i] : 0;
    update_parameter(rule, update, group.gradients[i], parameter, first, second);
    group.parameters[i] = parameter;
    group.first_slot[i] = first;
    if (group.second_slot != nullptr) group.second_slot[i] = second;
    if (group.average != nullptr)
      group.average[i] += rule.average_gain * (parameter - group.average[i]);
  }
}

}  // namespace

cudaError_t launch_update(const UpdateRule& rule, const UpdateControls& controls,
                          std::span<const UpdateGroup> groups, cudaStream_t stream) {
  int sums = 0;
  for (const UpdateGroup& group : groups) {
    sum_squares<<<kPartialSums, kThreads, 0, stream>>>(controls, group,
                                                       controls.partial_sums + sums);
    sums += kPartialSums;
  }
  decide<<<1, kThreads, 0, stream>>>(controls, sums);
  for (const UpdateGroup& group : groups) {
    const auto blocks = static_cast<unsigned>(std::min(kMostBlocks, 1 + (group.size / kThreads)));
    apply<<<blocks, kThreads, 0, stream>>>(rule, controls, group);
  }
  return cudaGetLastError();
}

}  // namespace trainhost::cuda
