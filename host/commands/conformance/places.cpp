#include "commands/conformance/places.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace trainhost::conformance {

std::string describe_layers(const sdk::Program& program, size_t first, size_t end) {
  std::vector<std::string> layers;
  for (size_t index = first; index < end; ++index) {
    if (index == program.nodes.size()) {
      layers.push_back(fmt::format("the loss ({}) of {}", program.loss.op,
                                   sdk::describe(program.input_of(program.loss).shape)));
      continue;
    }
    const sdk::Node& node = program.nodes[index];
    const std::string from =
        node.inputs.empty() ? "of" : "from " + sdk::describe(program.input_of(node).shape) + " to";
    layers.push_back(fmt::format("layer {} ({}) {} {}", node.name, node.op, from,
                                 sdk::describe(program.output_of(node).shape)));
  }
  return fmt::format("{}", fmt::join(layers, ", "));
}

std::string describe_program(const sdk::Program& program) {
  return fmt::format("{}, the optimizer ({})",
                     describe_layers(program, 0, program.nodes.size() + 1), program.optimizer.op);
}

std::string describe_batches(const Case& model, int64_t update) {
  const std::string usual = fmt::format("{} of {}", model.parts.size() == 1 ? "a batch" : "batches",
                                        fmt::join(model.parts, " + "));
  return model.is_short(update) ? fmt::format("a batch of {} after {}", model.short_batch, usual)
                                : usual;
}

std::string describe_all_batches(const Case& model) {
  const std::string usual = describe_batches(model, 0);
  return model.is_large() ? fmt::format("{} and one of {} in turn", usual, model.short_batch)
                          : usual;
}

std::string placed(const std::string& finding, const std::string& batches,
                   const std::string& suspects) {
  return fmt::format("with {}, {}; look at {}", batches, finding, suspects);
}

std::string placed(const std::string& finding, const Case& model) {
  return placed(finding, describe_all_batches(model), describe_program(model.model.program));
}

}  // namespace trainhost::conformance
