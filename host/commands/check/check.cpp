#include <fmt/ranges.h>

#include "base/failure.hpp"
#include "base/format_version.hpp"
#include "base/json.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "commands/check/findings.hpp"
#include "commands/commands.hpp"
#include "config/programs.hpp"
#include "device/discovery.hpp"
#include "outputs/export/npu/rules.hpp"
#include "outputs/export/target_review.hpp"
#include "outputs/report/facts.hpp"
#include "outputs/report/target_facts.hpp"
#include "store/transfer.hpp"

namespace trainhost {
namespace {

Json layer_json(const LayerReview& layer) {
  Json misaligned = Json::array();
  for (const Misalignment& size : layer.misaligned) {
    misaligned.push_back({{"what", size.what}, {"size", size.size}, {"multiple", size.multiple}});
  }
  return {{"name", layer.name},
          {"op", layer.op},
          {"output", layer.output},
          {"precision", layer.precision},
          {"parameters", layer.parameters},
          {"multiply_adds", layer.multiply_adds},
          {"misaligned", misaligned}};
}

Json run_json(const TrialRun& run) {
  return {{"backend", run.backend},
          {"steps", run.steps},
          {"step_milliseconds", run.step_milliseconds},
          {"overflows", run.overflows},
          {"diverged", run.diverged}};
}

Json review_json(const Review& review, const std::vector<Part>& parts) {
  Json json{{"format_version", kFormatVersion}};
  for (const Part& part : parts) json[part.key] = part.findings;
  json.update({{"device", review.device},
               {"estimate", review.assumed},
               {"precision", review.policy.precision},
               {"precision_reason", review.policy.reason},
               {"batch_size", review.batch},
               {"memory", nullptr},
               {"comparison", nullptr},
               {"trial", nullptr}});
  if (review.memory) {
    json["memory"] = {{"predicted_bytes", review.memory->total},
                      {"budget_bytes", review.memory->budget},
                      {"fits", review.fits()}};
    for (const auto& [name, bytes] : review.memory->parts) json["memory"]["parts"][name] = bytes;
  }
  if (review.fp32_bytes && review.compared_bytes) {
    json["comparison"] = {{"precision", review.compared},
                          {"fp32_bytes", *review.fp32_bytes},
                          {"reduced_bytes", *review.compared_bytes}};
  }
  if (review.trial) {
    json["trial"] = {{"fp32", run_json(review.trial->fp32)},
                     {"reduced", run_json(review.trial->reduced)},
                     {"gradient_error", review.trial->gradient_error},
                     {"underflow", review.trial->underflow}};
  }
  for (const LayerReview& layer : review.layers) json["layers"].push_back(layer_json(layer));
  return json;
}

void print_review(const sdk::Program& program, const Review& review,
                  const std::vector<Part>& parts) {
  std::vector<std::string> precisions(review.layers.size());
  std::ranges::transform(review.layers, precisions.begin(), &LayerReview::precision);
  for (const std::string& line : layer_table(program, precisions)) fmt::print("{}\n", line);
  for (const Part& part : parts) {
    fmt::print("\n{}\n", part.title);
    for (const std::string& finding : part.findings) fmt::print("  - {}\n", finding);
    if (part.findings.empty()) fmt::print("  None found.\n");
  }
}

}  // namespace

int run_check(const Request& request, const std::string& assumed_device, bool prints_json) {
  set_verbosity("quiet");  // stdout is the review's alone
  Config config = load_config(request.file, request.overrides);
  withhold_programs(config, request.options.allows_programs);
  std::optional<AssumedDevice> assumed;
  if (!assumed_device.empty()) assumed = find_assumed_device(assumed_device);
  Options options = request.options;
  if (assumed && options.backend == "auto") options.backend = kCpuBackend;
  DataCache cache;
  BackendChooser chooser;
  const Setup setup(config, options, cache, chooser);
  if (setup.trained || !config.init_from.empty()) setup.first_weights();  // which rejects a misfit

  const Review review = review_setup(setup, assumed);
  std::vector<Part> parts = write_findings(setup, review);
  // It needs the weights in memory.
  const Json target = review.fits() ? setup.review_target() : Json();
  if (!target.is_null()) parts.push_back({"target_findings", "Target", target_findings(target)});
  Json npu;
  if (review.fits() && setup.quantizes_for_npu()) {
    const NpuReview layers = review_for_npu(setup.model, config);
    // The target's table of sizes follows the last part.
    parts.insert(parts.end() - (target.is_null() ? 0 : 1),
                 {"npu_findings", "NPU", npu_findings(layers)});
    npu = npu_json(layers);
  }
  if (prints_json) {
    Json json = review_json(review, parts);
    json["target"] = target;
    json["npu"] = npu;
    fmt::print("{}\n", json_text(json, 2));
  } else {
    print_review(setup.model.program, review, parts);
    if (!target.is_null()) {
      for (const TextTable& table : {size_table(target), layer_table(target)})
        fmt::print("\n    {}\n", fmt::join(table_lines(table), "\n    "));
    }
  }
  return static_cast<int>(review.fits() && field(target, "/fits") != false ? ExitCode::done
                                                                           : ExitCode::refused);
}

}  // namespace trainhost
