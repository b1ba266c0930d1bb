// Each op's outputs, gradients and updates against PyTorch's.
#include <fmt/ranges.h>
#include <trainhost/sdk/optimizer.hpp>

#include <algorithm>

#include "commands/conformance/checks.hpp"

namespace trainhost::conformance {
namespace {

// Compares states with the next numbers of one of the case's expected tensors.
class Comparison {
 public:
  explicit Comparison(std::span<const float> expected) : rest_(expected) {}

  void next(std::span<const float> given, const std::string& what) {
    require(given.size() <= rest_.size(), "trainhost's expected values end before {}", what);
    require_close(given, rest_.first(given.size()), what);
    rest_ = rest_.subspan(given.size());
  }
  void next(double given, const std::string& what) { next({{static_cast<float>(given)}}, what); }

 private:
  std::span<const float> rest_;
};

void compare_with_pytorch(const Case& model, Exercise& exercise) {
  const sdk::Program& program = model.model.program;
  Comparison(model.expected.at("output")).next(exercise.infer(), "the output");
  Comparison losses(model.expected.at("loss"));
  Comparison norms(model.expected.at("norm"));
  Comparison gradients(model.expected.at("gradient"));
  losses.next(exercise.accumulate(0).loss_sum, "the loss");
  for (const sdk::Variable& variable : program.variables) {
    if (model.model.learns(variable))
      gradients.next(exercise.read("gradient/", variable), "gradient/" + variable.name);
  }
  norms.next(exercise.apply(0).gradient_norm, "the gradient's norm");
  for (int64_t update = 1; update < kUpdates; ++update) {
    const ThResult result = exercise.update(update);
    require(result.outcome == TH_OUTCOME_DONE, "update {} has the outcome {}", update,
            result.outcome);
    losses.next(result.loss_sum, fmt::format("the loss of update {}", update));
    norms.next(result.gradient_norm, fmt::format("the gradient's norm in update {}", update));
  }
  Comparison ends(model.expected.at("end"));
  Comparison slots(model.expected.at("slots"));
  for (const sdk::Variable& variable : program.variables) {
    ends.next(exercise.read("", variable), variable.name + " after training");
    if (!model.model.learns(variable)) continue;
    for (const std::string& slot : sdk::read_optimizer(program.optimizer).slots) {
      const std::string prefix = "optimizer/" + slot + "/";
      slots.next(exercise.read(prefix, variable), prefix + variable.name);
    }
  }
}

bool names_an_op(const std::string& message, const sdk::Program& program) {
  const auto is_named = [&](const sdk::Node& node) {
    return message.find(node.op) != std::string::npos;
  };
  return is_named(program.loss) || is_named(program.optimizer) ||
         std::ranges::any_of(program.nodes, is_named);
}

std::string check_values(Subject& subject, const Case& model) {
  const Device device(subject.strict());
  std::vector<std::string> backends;
  for (const int32_t effort : {TH_COMPILE_IF_FREE, TH_COMPILE_NEVER}) {
    sdk::CompileOptions options = subject.options(model);
    options.effort = effort;
    std::optional<Exercise> exercise;
    try {
      exercise.emplace(device, model, options);
    } catch (const Refusal& refusal) {
      if (refusal.status != TH_UNSUPPORTED) throw;
      require(names_an_op(refusal.what(), model.model.program),
              "it declines without naming an op: {}", refusal.what());
      throw Skip(refusal.what());
    }
    const std::string& backend = exercise->executable.backend();
    if (std::ranges::count(backends, backend) > 0) continue;
    backends.push_back(backend);
    try {
      compare_with_pytorch(model, *exercise);
    } catch (const Violation& violation) {
      throw Violation(fmt::format("in {}, {}", backend, violation.what()));
    }
  }
  return fmt::format("{}", fmt::join(backends, ", "));
}

}  // namespace

std::vector<Check> value_checks(const std::vector<Case>& cases) {
  std::vector<Check> checks;
  checks.reserve(cases.size());
  for (const Case& model : cases) {
    checks.push_back({"values: " + model.name,
                      [&model](Subject& subject) { return check_values(subject, model); }});
  }
  return checks;
}

}  // namespace trainhost::conformance
