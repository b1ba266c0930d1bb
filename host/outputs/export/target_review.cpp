#include "outputs/export/target_review.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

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
  for (const sdk::Node& node : network.program.nodes) {
    if (!is_kernel_bank(node) || !has_whole_taps(node)) continue;
    for (float& tap : network.weights[node.variables[0]]) tap = tap < 0.33F ? 2 : -1;
  }
  return with_plain_weights(std::move(network));
}

Network quantized(const Network& network, const Scheme& scheme) {
  Network rounded = with_fake_quantization(network, scheme);
  // Steps that were all alike would let the compiler share code that trained ones do not.
  int count = 0;
  for (const sdk::Node& node : rounded.program.nodes) {
    if (node.op == "fake_quantize")
      rounded.weights[node.variables[1]] = {std::ldexp(3.0F, count++ % 3)};
  }
  update_weight_steps(rounded);
  update_activation_steps(rounded);
  return for_deployment(rounded);
}

Network quantized(const Network& network, const QuantizationSettings& config, int64_t bits) {
  return quantized(network, uniform_scheme(network.program, config, bits));
}

Firmware firmware_of(const Deployment& deployment, const Network& network, const Target& target,
                     bool may_save_flash = true) {
  return firmware_for({deployment.inference, deployment.fitted, network, {}}, target,
                      may_save_flash);
}

double latency_of(const Firmware& firmware, const Target& target) {
  return seconds_for(firmware.program.features.work() + firmware.program.model.work(), target);
}

bool is_in_time(const Firmware& firmware, const Target& target) {
  return !target.latency || latency_of(firmware, target) <= *target.latency;
}

bool fits_memory(const TargetSizes& sizes, const Target& target) {
  return sizes.flash() <= target.flash.value_or(UINT64_MAX) &&
         sizes.ram() <= target.ram.value_or(UINT64_MAX);
}

bool fits(const Firmware& firmware, const Target& target) {
  return fits_memory(firmware.sizes, target) && is_in_time(firmware, target);
}

bool lacks_memory(TargetSizes sizes, const Target& target) {
  if (target.has_own_buffers) sizes.buffers = sizes.stack = 0;
  return !fits_memory(sizes, target);
}

bool is_refused(const Firmware& firmware, const Target& target) {
  return lacks_memory(firmware.sizes, target) || !is_in_time(firmware, target);
}

// The features, and then each of the model's layers with all its parts, which are LAYER:PART.
Json layers_json(const Firmware& firmware, const Target& target) {
  std::vector<CodePart> layers{{"features", "", firmware.program.features.work(),
                                static_cast<int64_t>(firmware.sizes.features.read_only),
                                static_cast<int64_t>(firmware.sizes.features.read_write)}};
  std::map<std::string, size_t> places;
  for (const CodePart& part : firmware.program.model.parts) {
    const std::string name = part.op.empty() ? "answers" : part.name.substr(0, part.name.find(':'));
    const auto [place, is_new] = places.emplace(name, layers.size());
    if (is_new) layers.push_back({name, part.op});
    CodePart& layer = layers[place->second];
    if (part.constant_bytes > layer.constant_bytes && !part.op.empty()) layer.op = part.op;
    layer.work += part.work;
    layer.constant_bytes += part.constant_bytes;
    layer.arena_bytes = std::max(layer.arena_bytes, part.arena_bytes);
  }
  Json json = Json::array();
  for (const CodePart& layer : layers) {
    json.push_back({{"name", layer.name},
                    {"op", layer.op},
                    {"flash_bytes", layer.constant_bytes},
                    {"ram_bytes", layer.arena_bytes},
                    {"estimated_instructions", std::llround(target.core.instructions(layer.work))},
                    {"estimated_seconds", seconds_for(layer.work, target)}});
  }
  return json;
}

Json firmware_json(const Firmware& firmware, const Target& target) {
  const TargetSizes& sizes = firmware.sizes;
  const CProgram& program = firmware.program;
  const auto part = [](const Footprint& each) {
    return Json{{"code", each.code},
                {"read_only", each.read_only},
                {"read_write", each.read_write},
                {"total", each.total()}};
  };
  const auto instructions = [&](const Operations& work) {
    return std::llround(target.core.instructions(work));
  };
  Json json{{"model", part(sizes.model)},
            {"features", part(sizes.features)},
            {"stream", program.stream ? part(sizes.stream) : Json()},
            {"libraries", sizes.is_estimate ? Json() : part(sizes.libraries)},
            {"code_is_estimate", sizes.is_estimate},
            {"flash_bytes", sizes.flash()},
            {"ram_bytes", sizes.ram()},
            {"buffer_bytes", sizes.buffers},
            {"stack_bytes", sizes.stack},
            {"takes_pixels", program.takes_pixels},
            {"saves_ram", firmware.build.most_arena_bytes.has_value()},
            {"saves_flash", firmware.build.saves_flash},
            {"estimated_instructions",
             {{"features", instructions(program.features.work())},
              {"model", instructions(program.model.work())}}},
            {"estimated_seconds", latency_of(firmware, target)}};
  if (program.stream) {
    const Operations work = program.stream->unit.work() + program.model.work();
    json["estimated_instructions"]["stream"] = instructions(work);
    json["estimated_stream_seconds"] = seconds_for(work, target);
    if (program.stream->seconds_between > 0)
      json["seconds_between_results"] = program.stream->seconds_between;
  }
  json["layers"] = layers_json(firmware, target);
  return json;
}

// Those that take most of what is short.
Json largest_layers(const Firmware& firmware, const Target& target) {
  const char* measure = "flash_bytes";
  if (firmware.sizes.flash() <= target.flash.value_or(UINT64_MAX) && !fits(firmware, target))
    measure = fits_memory(firmware.sizes, target) ? "estimated_seconds" : "ram_bytes";
  std::vector<Json> layers = layers_json(firmware, target);
  std::ranges::stable_sort(layers, std::greater(),
                           [&](const Json& layer) { return layer.at(measure).get<double>(); });
  Json json = Json::array();
  for (const Json& layer : std::span(layers).first(std::min<size_t>(3, layers.size())))
    json.push_back(
        {{"name", layer.at("name")}, {"op", layer.at("op")}, {measure, layer.at(measure)}});
  return json;
}

void judge(const Firmware& firmware, const Target& target, Json& review) {
  review[review.at("deployed").get<std::string>()] = firmware_json(firmware, target);
  review["fits"] = fits(firmware, target);
  review["largest_layers"] = largest_layers(firmware, target);
}

Json start_review(const Target& target, const std::string& form) {
  const auto or_null = [](const auto& limit) { return limit ? Json(*limit) : Json(); };
  return {{"device", target.name.empty() ? Json() : Json(target.name)},
          {"cpu", target.core.name},
          {"clock_hertz", target.hertz},
          {"flash_bytes", or_null(target.flash)},
          {"ram_bytes", or_null(target.ram)},
          {"latency_seconds", or_null(target.latency)},
          {"deployed", form},
          {"needs_narrower_weights", false}};
}

}  // namespace

Json review_firmware(const Firmware& firmware, const Target& target, const std::string& form) {
  Json review = start_review(target, form);
  judge(firmware, target, review);
  review["refused"] = is_refused(firmware, target);
  return review;
}

Json review_target(const Deployment& deployment, const Model& model,
                   const QuantizationSettings& config) {
  if (!has_target(deployment.target) || !deployment.target.target_check) return nullptr;
  const bool quantizes = config.quantization != 0;
  const Target target = describe_target(deployment.target);
  Json review = start_review(target, quantizes ? "quantized" : "float");
  const Network network = untrained(model);
  const Firmware in_float = firmware_of(deployment, folded(network), target);
  // Narrower weights make room in a better way than slower kernels do.
  const Firmware rounded = firmware_of(deployment, quantized(network, config, config.weight_bits),
                                       target, !searches_bits(config));
  review["float"] = firmware_json(in_float, target);
  review["quantized"] = firmware_json(rounded, target);
  judge(quantizes ? rounded : in_float, target, review);
  review["refused"] = is_refused(quantizes ? rounded : in_float, target);
  if (quantizes && lacks_memory(rounded.sizes, target) && searches_bits(config)) {
    const Firmware narrow =
        firmware_of(deployment, quantized(network, config, kLeastAverageBits), target);
    review["fits"] = fits(narrow, target);
    review["needs_narrower_weights"] = !is_refused(narrow, target);
    review["refused"] = is_refused(narrow, target);
  }
  return review;
}

Demand demand_of(const Deployment& deployment, const Model& model,
                 const QuantizationSettings& config, const Target& target) {
  const Network network = untrained(model);
  const Firmware firmware = firmware_of(
      deployment,
      config.quantization != 0 ? quantized(network, config, config.weight_bits) : folded(network),
      target);
  return {firmware.sizes.flash(), firmware.sizes.ram(), latency_of(firmware, target),
          firmware.sizes.is_estimate};
}

bool fits_target(const Deployment& deployment, const Network& network, const Scheme& scheme) {
  const Target target = describe_target(deployment.target);
  return !lacks_memory(firmware_of(deployment, quantized(network, scheme), target, false).sizes,
                       target);
}

Json review_trained(const Deployment& deployment, const Network& quantized, Json review) {
  const Target target = describe_target(deployment.target);
  judge(firmware_of(deployment, quantized, target), target, review);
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
  const Json& sizes = review.at(review.at("deployed").get<std::string>());
  if (review.at("fits") == false || !keeps_up(sizes))
    return logger().warn("{}", fmt::join(findings, "\n"));
  for (const std::string& line : findings) logger().info("         {}", line);
}

}  // namespace trainhost
