#include "outputs/report/target_facts.hpp"

#include <fmt/ranges.h>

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

}  // namespace

TextTable size_table(const Json& review) {
  TextTable table{{"Bytes", "code", "read-only", "read-write", "total"}};
  const auto add = [&](const std::string& name, const Json& sizes, const char* part) {
    if (sizes.at(part).is_null()) return;
    std::vector<std::string>& row = table.emplace_back(1, name);
    for (const Json& bytes : sizes.at(part)) row.push_back(format_count(bytes));
    if (sizes.at("code_is_estimate") == false) return;
    for (const size_t column : {1, 4}) row[column].insert(0, "about ");
  };
  for (const std::string form : {"float", "quantized"}) {
    if (review.contains(form)) add("model, " + form, review.at(form), "model");
  }
  const Json& deployed = review.at(review.at("deployed").get<std::string>());
  add("features", deployed, "features");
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
  const std::string buffers = format_bytes(sizes.at("buffer_bytes"));
  lines.push_back(
      sizes.contains("stack_bytes")
          ? fmt::format("That RAM includes {} for the buffers that you pass it, and {} of stack.",
                        buffers, format_bytes(sizes.at("stack_bytes")))
          : fmt::format("The buffers that you pass it take {} more.", buffers));
  if (sizes.at("code_is_estimate") == true)
    lines.emplace_back(
        "No compiler has measured it: code is an estimate, as is the stack, and leaves out "
        "<math.h> and any "
        "software floating point.");
  if (review.at("needs_narrower_weights") == true)
    lines.emplace_back("It fits only if the bit search narrows its weights.");
  if (review.at("fits") == true) return lines;
  std::vector<std::string> layers;
  for (const Json& layer : review.at("largest_layers")) {
    const bool by_ram = layer.contains("ram_bytes");
    layers.push_back(fmt::format("{} ({}, {} of {})", text_in(layer.at("name")),
                                 text_in(layer.at("op")), format_bytes(layer.back()),
                                 by_ram ? "activations" : "weights"));
  }
  lines.push_back(
      fmt::format("It does not fit. Its largest layers are {}.", fmt::join(layers, ", ")));
  const Json& ram = review.at("ram_bytes");
  const char* rounding = "set a lower training.quantization_weight_bitwidth, ";
  if (!ram.is_null() && sizes.at("ram_bytes") > ram) rounding = "";  // weights are not in RAM
  if (form == "float") rounding = "set training.quantization: 1, ";
  lines.push_back(
      field(review, "/refused") == false
          ? "This C needs a smaller model or input; firmware with its own buffers may not."
          : fmt::format("Use a smaller model or input, {}or skip this check with "
                        "common.target_check: false.",
                        rounding));
  return lines;
}

}  // namespace trainhost
