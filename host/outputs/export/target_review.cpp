#include "outputs/export/target_review.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "model/fixed_values.hpp"
#include "model/quantization_steps.hpp"
#include "outputs/report/facts.hpp"
#include "outputs/report/target_facts.hpp"
#include "train/bit_search.hpp"

namespace trainhost {
namespace {

// No two arrays alike, as after training, since a compiler stores equal ones once. No number is
// negative, since a model may take the root of a weight.
Network untrained(const Model& model) {
  Network network{model.program, initial_weights(model)};
  Random random(0, Random::Purpose::weights, 0);
  for (std::vector<float>& values : network.weights) {
    for (float& value : values)
      value = std::abs(value) + static_cast<float>(random.uniform(0, 0.01));
  }
  return with_plain_weights(std::move(network));
}

Network quantized(const Network& network, const Scheme& scheme) {
  Network rounded = with_fake_quantization(network, scheme);
  for (const sdk::Node& node : rounded.program.nodes) {
    if (node.op == "fake_quantize") rounded.weights[node.variables[1]] = {4};
  }
  update_weight_steps(rounded);
  update_activation_steps(rounded);
  return for_deployment(rounded);
}

Network quantized(const Network& network, const QuantizationSettings& config, int64_t bits) {
  return quantized(network, uniform_scheme(network.program, config, bits));
}

TargetSizes sizes_of(const Deployment& deployment, const Network& network, const Target& target) {
  return measure_sizes({deployment.inference, deployment.fitted, network, {}}, target);
}

bool fits(const TargetSizes& sizes, const Target& target) {
  return sizes.flash() <= target.flash.value_or(UINT64_MAX) &&
         sizes.ram() <= target.ram.value_or(UINT64_MAX);
}

// ModelZoo's configs are made for TI's firmware, whose buffers are not the floats that this C
// takes. So the buffers and the stack alone do not refuse one of them.
bool is_refused(const TargetSizes& sizes, const Target& target) {
  TargetSizes counted = sizes;
  if (!target.name.empty()) counted.buffers = counted.stack = 0;
  return !fits(counted, target);
}

// By their weights, or by their input and output where it is RAM that is short.
Json largest_layers(const Network& network, bool by_ram, const Target& target) {
  const sdk::Program& program = network.program;
  const int64_t byte = target.cpu == "c28x" ? 2 : 1;
  std::vector<std::pair<int64_t, const sdk::Node*>> layers;
  std::set<int32_t> seen;
  for (const sdk::Node& node : program.nodes) {
    const int64_t bits = node.integer_or("weight_bits", 0);
    if (node.inputs.empty() && (by_ram || node.variables.empty())) continue;
    int64_t bytes = ((node.inputs.empty() ? 0 : sdk::element_count(program.input_of(node).shape)) +
                     sdk::element_count(program.output_of(node).shape)) *
                    (is_quantized(program) ? byte : 4);
    if (!by_ram)
      bytes = bits > 0 ? std::ssize(network.variable(node, 0)) * bits * byte / 8
                       : 4 * parameter_count(program, node);
    // A layer that a recurrence repeats is named once.
    const bool is_first = !node.variables.empty() && seen.insert(node.variables[0]).second;
    if (is_first && node.op != "fake_quantize") layers.emplace_back(bytes, &node);
  }
  std::ranges::stable_sort(layers, std::greater(), &std::pair<int64_t, const sdk::Node*>::first);
  Json json = Json::array();
  for (const auto& [bytes, node] : std::span(layers).first(std::min<size_t>(3, layers.size())))
    json.push_back(
        {{"name", node->name}, {"op", node->op}, {by_ram ? "ram_bytes" : "flash_bytes", bytes}});
  return json;
}

void judge(const Network& network, const TargetSizes& sizes, const Target& target, Json& review) {
  review[review.at("deployed").get<std::string>()] = sizes_json(sizes);
  review["fits"] = fits(sizes, target);
  review["largest_layers"] = largest_layers(
      network, sizes.flash() <= target.flash.value_or(UINT64_MAX) && !fits(sizes, target), target);
}

}  // namespace

Json sizes_json(const TargetSizes& sizes) {
  const auto part = [](const Footprint& each) {
    return Json{{"code", each.code},
                {"read_only", each.read_only},
                {"read_write", each.read_write},
                {"total", each.total()}};
  };
  return {{"model", part(sizes.model)},
          {"features", part(sizes.features)},
          {"libraries", sizes.is_estimate ? Json() : part(sizes.libraries)},
          {"code_is_estimate", sizes.is_estimate},
          {"flash_bytes", sizes.flash()},
          {"ram_bytes", sizes.ram()},
          {"buffer_bytes", sizes.buffers},
          {"stack_bytes", sizes.stack}};
}

Json review_target(const Deployment& deployment, const Model& model,
                   const QuantizationSettings& config) {
  if (!has_target(deployment.target) || !deployment.target.target_check) return nullptr;
  const bool quantizes = config.quantization != 0;
  const Target target = describe_target(deployment.target);
  const auto or_null = [](const std::optional<uint64_t>& bytes) {
    return bytes ? Json(*bytes) : Json();
  };
  Json review{{"device", target.name.empty() ? Json() : Json(target.name)},
              {"cpu", target.cpu},
              {"flash_bytes", or_null(target.flash)},
              {"ram_bytes", or_null(target.ram)},
              {"deployed", quantizes ? "quantized" : "float"},
              {"needs_narrower_weights", false}};
  const Network network = untrained(model);
  const Network in_float = folded(network);
  const TargetSizes float_sizes = sizes_of(deployment, in_float, target);
  const Network rounded = quantized(network, config, config.weight_bits);
  const TargetSizes rounded_sizes = sizes_of(deployment, rounded, target);
  review["float"] = sizes_json(float_sizes);
  review["quantized"] = sizes_json(rounded_sizes);
  judge(quantizes ? rounded : in_float, quantizes ? rounded_sizes : float_sizes, target, review);
  review["refused"] = is_refused(quantizes ? rounded_sizes : float_sizes, target);
  if (review.at("refused") == true && quantizes && searches_bits(config)) {
    const TargetSizes narrow =
        sizes_of(deployment, quantized(network, config, kLeastAverageBits), target);
    review["fits"] = fits(narrow, target);
    review["needs_narrower_weights"] = !is_refused(narrow, target);
    review["refused"] = is_refused(narrow, target);
  }
  return review;
}

bool fits_target(const Deployment& deployment, const Network& network, const Scheme& scheme) {
  const Target target = describe_target(deployment.target);
  return !is_refused(sizes_of(deployment, quantized(network, scheme), target), target);
}

Json review_trained(const Deployment& deployment, const Network& quantized, Json review) {
  const Target target = describe_target(deployment.target);
  judge(quantized, sizes_of(deployment, quantized, target), target, review);
  review["needs_narrower_weights"] = false;
  const bool does_fit = review.at("fits");
  logger().log(does_fit ? spdlog::level::info : spdlog::level::warn, "{}",
               fmt::join(target_findings(review), "\n"));
  return review;
}

void admit_to_target(const Json& review) {
  if (review.is_null()) return;
  const char* lead = "target";
  for (const std::string& line : table_lines(size_table(review)))
    logger().info("{:<9}{}", std::exchange(lead, ""), line);
  const std::vector<std::string> findings = target_findings(review);
  if (review.at("refused") == true) fail(ExitCode::refused, "{}", fmt::join(findings, "\n"));
  if (review.at("fits") == false) return logger().warn("{}", fmt::join(findings, "\n"));
  for (const std::string& line : findings) logger().info("         {}", line);
}

}  // namespace trainhost
