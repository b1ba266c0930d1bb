#include "train/setup.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "model/model.hpp"
#include "text/text.hpp"

namespace trainhost {

std::vector<PlannedBatch> choose_batches(const Config& config, const Dataset& dataset,
                                         const sdk::Program& program) {
  const bool needs_two = needs_two_samples(program);
  if (needs_two && config.batch_size == 1) {
    config.reject("training.batch_size",
                  "a batch_norm of this model sees one value a channel in a sample, so it needs "
                  "batches of 2 or more");
  }
  std::vector<PlannedBatch> batches = plan_batches(std::ssize(dataset.training), config.batch_size,
                                                   config.gradient_accumulation_steps, needs_two);
  if (batches.back().samples > config.batch_size) {
    spdlog::warn("the last batch has one sample, too few for batch_norm; it joins the one before");
  }
  if (std::ssize(batches) < config.gradient_accumulation_steps) {
    spdlog::warn(
        "an epoch has {} batches, fewer than gradient_accumulation_steps ({}); it makes one update "
        "from its {} samples",
        batches.size(), config.gradient_accumulation_steps, dataset.training.size());
  }
  return batches;
}

sdk::CompileOptions choose_compile_options(const Config& config, const Device& device,
                                           const sdk::Program& program,
                                           const std::vector<PlannedBatch>& batches) {
  const auto unless = [](const char* neutral, const std::string& value) {
    return lowercase(value) == neutral ? "" : lowercase(value);
  };
  sdk::CompileOptions options;
  if (config.compile_model)
    options.effort = *config.compile_model ? TH_COMPILE_BEST : TH_COMPILE_NEVER;
  options.max_samples = std::ranges::max(batches, {}, &PlannedBatch::samples).samples;
  options.backend = unless("auto", config.compile_backend);
  options.mode = unless("default", config.compile_mode);
  options.precision =
      device.resolve_precision(program, {unless("auto", config.precision), config.native_amp});
  if (!options.precision.reason.empty()) {
    spdlog::warn("training in {}: {}", options.precision.precision, options.precision.reason);
  }
  return options;
}

}  // namespace trainhost
