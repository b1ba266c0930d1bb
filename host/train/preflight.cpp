#include "train/preflight.hpp"

#include <spdlog/spdlog.h>

#include <vector>

#include "failure.hpp"
#include "text/text.hpp"

namespace trainhost {
namespace {

struct Forecast {
  std::vector<std::pair<const char*, uint64_t>> parts;
  uint64_t total = 0;
  uint64_t budget = 0;  // 0 if unknown
  std::string budget_source;

  bool fits() const { return budget == 0 || total <= budget; }
};

// The best weights, and the batch that is being gathered.
uint64_t host_bytes(const sdk::Program& program, int64_t samples) {
  int64_t floats = samples * sdk::element_count(program.values[program.inputs[0]].shape);
  for (const sdk::Variable& variable : program.variables)
    floats += sdk::element_count(variable.shape);
  return floats * sizeof(float);
}

std::optional<Forecast> forecast(const Device& device, const sdk::Program& program,
                                 const sdk::CompileOptions& options, const Config& config) {
  const std::optional<ThMemoryEstimate> estimate = device.preflight(program, options);
  if (!estimate) return std::nullopt;
  Forecast result{.parts = {{"parameters", estimate->parameter_bytes},
                            {"gradients", estimate->gradient_bytes},
                            {"optimizer state", estimate->optimizer_bytes},
                            {"activations", estimate->activation_bytes},
                            {"workspace", estimate->workspace_bytes},
                            {"runtime and data", estimate->resident_bytes}},
                  .budget = estimate->budget_bytes,
                  .budget_source = std::string(sdk::field_text(estimate->budget_source))};
  if (estimate->shares_host_memory != 0) {
    result.parts.emplace_back("host copies", host_bytes(program, options.max_samples));
  }
  for (const auto& [name, bytes] : result.parts) result.total += bytes;
  if (config.memory_limit && (result.budget == 0 || *config.memory_limit < result.budget)) {
    result.budget = *config.memory_limit;
    result.budget_source = "training.memory_limit";
  }
  return result;
}

std::string remedy(const Device& device, const sdk::Program& program, sdk::CompileOptions options,
                   const Config& config) {
  int64_t fitting = 0;
  for (int64_t too_large = options.max_samples; too_large - fitting > 1;) {
    options.max_samples = (fitting + too_large) / 2;
    const std::optional<Forecast> trial = forecast(device, program, options, config);
    (trial && trial->fits() ? fitting : too_large) = options.max_samples;
  }
  if (fitting == 0) return "No batch size fits: use a smaller model, or more memory.";
  const int64_t effective = config.batch_size * config.gradient_accumulation_steps;
  const int64_t steps = (effective + fitting - 1) / fitting;
  return fmt::format(
      "The largest batch that fits is {}. To keep about {} samples an update, set "
      "training.batch_size: {} and training.gradient_accumulation_steps: {}.",
      fitting, effective, (effective + steps - 1) / steps, steps);
}

}  // namespace

std::optional<uint64_t> run_preflight(const Device& device, const sdk::Program& program,
                                      const sdk::CompileOptions& options, const Config& config) {
  const std::optional<Forecast> result = forecast(device, program, options, config);
  if (!result) {
    spdlog::warn("the {} plugin has no memory pre-flight, so the run may not fit",
                 device.plugin().name);
    return std::nullopt;
  }
  const std::string budget =
      result->budget == 0
          ? "an unknown budget"
          : fmt::format("{} ({})", format_bytes(result->budget), result->budget_source);
  if (result->fits()) {
    spdlog::info("memory   {} predicted, of {}", format_bytes(result->total), budget);
    return result->total;
  }
  std::string breakdown;
  for (const auto& [name, bytes] : result->parts) {
    breakdown += fmt::format("  {:<18}{:>11}\n", name, format_bytes(bytes));
  }
  fail(ExitCode::refused, "the run would need {}, more than {}:\n{}{}", format_bytes(result->total),
       budget, breakdown, remedy(device, program, options, config));
}

}  // namespace trainhost
