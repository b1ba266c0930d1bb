#include "train/preflight.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "train/loader.hpp"

namespace trainhost {
namespace {

constexpr const char* kResident = "runtime and data";

// The batches, one's outputs, the copies of the weights, and the tensor that is being saved.
uint64_t host_bytes(const TrainingSettings& config, const sdk::Program& program, int64_t samples,
                    int64_t workers, bool quantizes) {
  const auto size = [&](int32_t value) {
    return samples * sdk::element_count(program.values[value].shape);
  };
  int64_t floats =
      ((Loader::buffers(workers) + 1) * size(program.inputs[0])) + size(program.outputs[0]);
  int64_t copies =
      config.ema_decay > 0 ? 2 : 1;  // the best, and the trained ones during validation
  if (config.is_lbfgs()) copies += (2 * config.lbfgs_history) + 9;
  if (quantizes) copies += 3;  // the rounded network, its best, and the folded one
  int64_t largest = 0;
  for (const sdk::Variable& variable : program.variables) {
    floats += copies * sdk::element_count(variable.shape);
    largest = std::max(largest, sdk::element_count(variable.shape));
  }
  return (floats + largest) * sizeof(float);
}

}  // namespace

std::optional<ThMemoryEstimate> with_share_of_ram(std::optional<ThMemoryEstimate> estimate,
                                                  size_t sharers) {
  if (estimate && estimate->shares_host_memory != 0 &&
      estimate->budget_bytes > estimate->resident_bytes) {
    estimate->budget_bytes =
        estimate->resident_bytes + ((estimate->budget_bytes - estimate->resident_bytes) / sharers);
  }
  return estimate;
}

std::string MemoryPrediction::describe_budget() const {
  return budget == 0 ? "an unknown budget"
                     : fmt::format("{} ({})", format_bytes(budget), budget_source);
}

std::optional<MemoryPrediction> Preflight::predict_memory(int64_t samples) const {
  const std::optional<ThMemoryEstimate> estimate = estimator_(samples);
  if (!estimate) return std::nullopt;
  MemoryPrediction result{.parts = {{"parameters", estimate->parameter_bytes},
                                    {"gradients", estimate->gradient_bytes},
                                    {"optimizer state", estimate->optimizer_bytes},
                                    {"activations", estimate->activation_bytes},
                                    {"workspace", estimate->workspace_bytes},
                                    {kResident, estimate->resident_bytes}},
                          .budget = estimate->budget_bytes,
                          .budget_source = std::string(sdk::field_text(estimate->budget_source)),
                          .backend = std::string(sdk::field_text(estimate->backend))};
  if (estimate->shares_host_memory != 0)
    result.parts.emplace_back("host copies",
                              host_bytes(config_, program_, samples, workers_, quantizes_));
  for (const auto& [name, bytes] : result.parts) result.total += bytes;
  if (config_.memory_limit && (result.budget == 0 || *config_.memory_limit < result.budget)) {
    result.budget = *config_.memory_limit;
    result.budget_source = "training.memory_limit";
  }
  return result;
}

int64_t Preflight::largest_batch(int64_t most, double spare) const {
  int64_t fitting = 0;
  for (int64_t too_large = most + 1; too_large - fitting > 1;) {
    const int64_t samples = (fitting + too_large) / 2;
    MemoryPrediction trial = predict_memory(samples).value_or(MemoryPrediction());
    uint64_t certain = 0;
    for (const auto& [name, bytes] : trial.parts) certain += name == kResident ? bytes : 0;
    trial.total +=
        static_cast<uint64_t>(static_cast<double>(trial.total - certain) * spare / (1 - spare));
    (trial.fits() ? fitting : too_large) = samples;
  }
  return fitting;
}

int64_t Preflight::automatic_batch(int64_t most) const {
  if (predict_memory(1).value_or(MemoryPrediction()).budget == 0) {
    config_.reject("training.batch_size",
                   "auto needs a memory pre-flight, which this plugin lacks; give a number");
  }
  constexpr int64_t kLargestInAConfig = 1'000'000;
  return largest_batch(std::min(most, kLargestInAConfig), 0.15);
}

std::string Preflight::remedy(int64_t samples) const {
  // What is resident moves a little from one run to the next.
  const int64_t fitting = largest_batch(samples, 0.02);
  if (fitting == 0) return "No batch size fits: use a smaller model, or more memory.";
  const int64_t effective =
      config_.batch_size.value_or(samples) * config_.gradient_accumulation_steps;
  const int64_t steps = (effective + fitting - 1) / fitting;
  return fmt::format(
      "The largest batch that fits is {}. To keep about {} samples an update, set "
      "training.batch_size: {} and training.gradient_accumulation_steps: {}.",
      fitting, effective, (effective + steps - 1) / steps, steps);
}

std::optional<MemoryPrediction> Preflight::admit(int64_t samples) const {
  std::optional<MemoryPrediction> result = predict_memory(samples);
  if (!result) {
    logger().warn("this plugin has no memory pre-flight, so the run may not fit");
    return std::nullopt;
  }
  if (result->fits()) {
    logger().info("memory   {} predicted, of {}", format_bytes(result->total),
                  result->describe_budget());
    return result;
  }
  std::string breakdown;
  for (const auto& [name, bytes] : result->parts) {
    breakdown += fmt::format("  {:<18}{:>11}\n", name, format_bytes(bytes));
  }
  fail(ExitCode::refused, "the run would need {}, more than {}:\n{}{}", format_bytes(result->total),
       result->describe_budget(), breakdown, remedy(samples));
}

}  // namespace trainhost
