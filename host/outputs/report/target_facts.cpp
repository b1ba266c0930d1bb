#include "outputs/report/target_facts.hpp"

#include <fmt/ranges.h>

#include <cmath>

#include "base/text.hpp"

namespace trainhost {
namespace {

std::string describe_use(const Json& review, const std::string& memory, const char* name) {
  const Json& limit = review.at(memory + "_bytes");
  const std::string used =
      format_bytes(review.at(review.at("deployed").get<std::string>()).at(memory + "_bytes"));
  return limit.is_null()
             ? fmt::format("{} of {} (no limit is known: see common.target_{})", used, name, memory)
             : fmt::format("{} of its {} of {}", used, format_bytes(limit), name);
}

const Json& deployed_form(const Json& review) {
  return review.at(review.at("deployed").get<std::string>());
}

std::string describe_buffers(const Json& sizes) {
  const std::string bytes = format_bytes(sizes.at("buffer_bytes"));
  if (!sizes.contains("stack_bytes"))
    return fmt::format("The buffers that you pass it take {} more.", bytes);
  const char* what =
      field(sizes, "/stream").is_null() ? "the buffers that you pass it" : "a stream";
  if (field(sizes, "/takes_pixels") == true) what = "the buffers of model_run_pixels";
  return fmt::format("That RAM includes {} for {}, and {} of stack.", bytes, what,
                     format_bytes(sizes.at("stack_bytes")));
}

// Nothing for a run from before there were estimates.
void add_times(const Json& review, std::vector<std::string>& lines) {
  const Json& sizes = deployed_form(review);
  if (!sizes.contains("estimated_seconds")) return;
  const Json& instructions = sizes.at("estimated_instructions");
  const Json& limit = review.at("latency_seconds");
  lines.push_back(fmt::format(
      "At {:g} MHz, a sample takes an estimated {}{}: {} instructions for its features, and {} for "
      "the model.",
      number_in(review.at("clock_hertz")) / 1e6, format_duration(sizes.at("estimated_seconds")),
      limit.is_null() ? "" : fmt::format(" of the {} allowed", format_duration(limit)),
      format_count(instructions.at("features")), format_count(instructions.at("model"))));
  if (sizes.contains("seconds_between_results")) {
    const double between = sizes.at("seconds_between_results");
    const double taken = sizes.at("estimated_stream_seconds");
    lines.push_back(fmt::format(
        "A stream gives a result each {}, which takes an estimated {:.0f}% of the core{}.",
        format_duration(between), std::ceil(100 * taken / between),
        !keeps_up(sizes)
            ? ", so it cannot keep up; raise its hop, which for sound is testing.stream_hop"
            : ""));
  }
  if (sizes.at("saves_ram") == true)
    lines.emplace_back("Its largest layers take a slower form, to fit the RAM.");
  if (sizes.at("saves_flash") == true)
    lines.emplace_back("It has the portable kernels, which are slower, to fit the flash.");
}

std::string describe_large_layer(const Json& layer) {
  const std::string op = text_in(layer.at("op"));
  const std::string amount =
      layer.contains("estimated_seconds")
          ? format_duration(layer.back())
          : format_bytes(layer.back()) +
                (layer.contains("ram_bytes") ? " of activations" : " of weights");
  return fmt::format("{} ({}{})", text_in(layer.at("name")), op.empty() ? "" : op + ", ", amount);
}

}  // namespace

bool keeps_up(const Json& sizes) {
  return !sizes.contains("seconds_between_results") ||
         sizes.at("estimated_stream_seconds") <= sizes.at("seconds_between_results");
}

TextTable layer_table(const Json& review) {
  TextTable table{{"Layer", "op", "constants", "RAM in use", "est. instructions", "est. time"}};
  for (const Json& layer : field(deployed_form(review), "/layers")) {
    table.push_back({text_in(layer.at("name")), text_in(layer.at("op")),
                     format_count(layer.at("flash_bytes")), format_count(layer.at("ram_bytes")),
                     format_count(layer.at("estimated_instructions")),
                     format_duration(layer.at("estimated_seconds"))});
  }
  return table;
}

TextTable size_table(const Json& review) {
  TextTable table{{"Bytes", "code", "read-only", "read-write", "total"}};
  const auto add = [&](const std::string& name, const Json& sizes, const char* part) {
    if (!sizes.contains(part) || sizes.at(part).is_null()) return;
    std::vector<std::string>& row = table.emplace_back(1, name);
    for (const Json& bytes : sizes.at(part)) row.push_back(format_count(bytes));
    if (sizes.at("code_is_estimate") == false) return;
    for (const size_t column : {1, 4}) row[column].insert(0, "about ");
  };
  for (const std::string form : {"float", "quantized"}) {
    if (review.contains(form)) add("model, " + form, review.at(form), "model");
  }
  const Json& deployed = deployed_form(review);
  add("features", deployed, "features");
  add("stream", deployed, "stream");
  add("libraries", deployed, "libraries");
  return table;
}

std::vector<std::string> target_findings(const Json& review) {
  const std::string form = review.at("deployed");
  const Json& sizes = review.at(form);
  const std::string device =
      review.at("device").is_null() ? "the target" : text_in(review.at("device"));
  std::vector<std::string> lines{fmt::format(
      "On {} ({}), the {} model takes {} and {}.", device, text_in(review.at("cpu")), form,
      describe_use(review, "flash", "flash"), describe_use(review, "ram", "RAM"))};
  lines.push_back(describe_buffers(sizes));
  if (sizes.at("code_is_estimate") == true)
    lines.emplace_back(
        "No compiler has measured it: code is an estimate, as is the stack, and leaves out "
        "<math.h> and any "
        "software floating point.");
  add_times(review, lines);
  if (review.at("needs_narrower_weights") == true)
    lines.emplace_back("It fits only if the bit search narrows its weights.");
  if (review.at("fits") == true) return lines;
  std::vector<std::string> layers;
  for (const Json& layer : review.at("largest_layers"))
    layers.push_back(describe_large_layer(layer));
  const bool is_slow = field(review, "/largest_layers/0").contains("estimated_seconds");
  lines.push_back(fmt::format(is_slow
                                  ? fmt::runtime("It takes too long. Its slowest layers are {}.")
                                  : fmt::runtime("It does not fit. Its largest layers are {}."),
                              fmt::join(layers, ", ")));
  const Json& ram = review.at("ram_bytes");
  const char* rounding = "set a lower training.quantization_weight_bitwidth, ";
  if (!ram.is_null() && sizes.at("ram_bytes") > ram) rounding = "";  // weights are not in RAM
  if (is_slow) rounding = "set common.target_clock if yours is faster, ";
  if (form == "float") rounding = "set training.quantization: 1, ";
  const bool lacks_only_buffers = field(review, "/refused") == false && !is_slow &&
                                  field(review, "/largest_layers/0").contains("ram_bytes");
  lines.push_back(
      lacks_only_buffers
          ? "This C needs a smaller model or input; firmware with its own buffers may not."
          : fmt::format("Use a smaller model or input, {}or skip this check with "
                        "common.target_check: false.",
                        rounding));
  return lines;
}

}  // namespace trainhost
