#include "commands/conformance/comparison.hpp"

#include <trainhost/sdk/optimizer.hpp>

#include <algorithm>
#include <functional>

#include "commands/conformance/places.hpp"
#include "commands/conformance/violation.hpp"

namespace trainhost::conformance {
namespace {

// Inference on all the samples, against `entry`, and then on the short batch, against those rows.
// Sets `batches` to the ones that it ran last.
void compare_inference(const Case& model, Exercise& exercise, const std::string& entry,
                       std::string& batches) {
  const sdk::Program& program = model.model.program;
  sdk::Shape shape = program.values[program.outputs[0]].shape;
  shape.insert(shape.begin(), model.samples());
  batches = fmt::format("a batch of {}", model.samples());
  const std::vector<float> all = exercise.infer();
  Expected(model, entry).require_next(all, shape, "the output");
  if (!model.is_large()) return;
  batches = fmt::format("a batch of {} after {}", model.short_batch, batches);
  const std::vector<float> last =
      exercise.infer(exercise.batch(model.samples() - model.short_batch, model.short_batch));
  require_close(last, std::span(all).last(last.size()), "the output");
}

// The case's first `count` layers alone, for inference.
Case first_layers(Case model, size_t count) {
  sdk::Program& program = model.model.program;
  program.nodes.resize(count);
  program.outputs = program.nodes.back().outputs;
  program.values.resize(program.outputs[0] + 1);
  size_t variables = 0;
  for (const sdk::Node& node : program.nodes) variables += node.variables.size();
  program.variables.resize(variables);
  model.start.resize(variables);
  program.values[program.targets[0]] = {"target",
                                        {sdk::element_count(program.values.back().shape)}};
  program.loss = {"loss", "mse", {program.outputs[0], program.targets[0]}, {}, {}, {}};
  return model;
}

size_t node_with(const sdk::Program& program, int32_t variable) {
  const auto has_it = [&](const sdk::Node& node) {
    return std::ranges::count(node.variables, variable) > 0;
  };
  return std::ranges::find_if(program.nodes, has_it) - program.nodes.begin();
}

class Comparison {
 public:
  Comparison(const Case& model, Exercise& exercise)
      : model_(model), program_(model.model.program), exercise_(exercise) {}

  std::string place(const std::string& finding) const {
    return placed(finding, batches_, suspects_);
  }

  void inference() {
    suspects_ = describe_layers(program_, 0, program_.nodes.size());
    compare_inference(model_, exercise_, "output", batches_);
  }

  // The ABI shows no layer's output, so this compiles ever more of the layers until one is wrong.
  // Returns what is wrong with that one, or else `finding`.
  std::string narrow_inference(const Device& device, sdk::CompileOptions options,
                               const std::string& finding) {
    options.backend = exercise_.executable.backend();
    size_t sound = 0;
    for (size_t count = 1; count < program_.nodes.size(); ++count) {
      const std::string entry = "layer " + program_.nodes[count - 1].name;
      if (!model_.expected.contains(entry)) continue;
      const Case start = first_layers(model_, count);
      std::optional<Exercise> exercise;
      try {
        exercise.emplace(device, start, options);
      } catch (const std::runtime_error&) {
        continue;  // a plugin need not take a model that ends in this layer
      }
      std::string batches;
      try {
        compare_inference(start, *exercise, entry, batches);
        sound = count;
      } catch (const Violation& violation) {
        return placed(violation.what(), batches, describe_layers(program_, sound, count));
      }
    }
    suspects_ = describe_layers(program_, sound, program_.nodes.size());
    return place(finding);
  }

  void training() {
    // One update of each size of batch is made in two calls, which shows its gradients.
    const int64_t shown = model_.is_large() ? 2 : 1;
    for (int64_t update = 0; update < std::ssize(model_.expected.at("loss")); ++update) {
      batches_ = describe_batches(model_, update);
      suspects_ = describe_program(program_);
      update < shown ? update_in_two_calls(update) : update_in_one_call(update);
    }
    batches_ = describe_all_batches(model_);
    Expected ends(model_, "end");
    Expected slots(model_, "slots");
    for_each_variable([&](const sdk::Variable& variable, size_t node) {
      suspect_update(node);
      compare_state(ends, "", variable, " after training");
      if (!model_.model.learns(variable)) return;
      for (const std::string& slot : sdk::read_optimizer(program_.optimizer).slots)
        compare_state(slots, "optimizer/" + slot + "/", variable);
    });
  }

 private:
  template <class Body>
  void for_each_variable(const Body& body) const {
    for (int32_t index = 0; index < std::ssize(program_.variables); ++index)
      body(program_.variables[index], node_with(program_, index));
  }

  void compare_state(Expected& expected, const std::string& prefix, const sdk::Variable& variable,
                     const std::string& when = "") const {
    expected.require_next(exercise_.read(prefix, variable), variable.shape,
                          prefix + variable.name + when);
  }

  void suspect_update(size_t node) {
    suspects_ = fmt::format("the optimizer ({}) and {}", program_.optimizer.op,
                            describe_layers(program_, node, node + 1));
  }

  void update_in_two_calls(int64_t update) {
    const double loss = exercise_.accumulate(update).loss_sum;
    for_each_variable([&](const sdk::Variable& variable, size_t node) {
      if (variable.is_parameter) return;
      suspects_ = describe_layers(program_, node, node + 1);
      compare_state(statistics_, "", variable);
    });
    suspects_ = describe_layers(program_, 0, program_.nodes.size() + 1);
    losses_.require_next(loss, "the loss");
    compare_gradients();
    suspects_ = fmt::format("the optimizer ({}) of {} parameters", program_.optimizer.op,
                            program_.parameter_count());
    norms_.require_next(exercise_.apply(update).gradient_norm, "the gradient's norm");
    if (update == 0) compare_changes();
  }

  void compare_changes() {
    Expected changes(model_, "change");
    for (int32_t index = 0; index < std::ssize(program_.variables); ++index) {
      const sdk::Variable& variable = program_.variables[index];
      if (!variable.is_parameter) continue;
      suspect_update(node_with(program_, index));
      changes.require_next_change(model_.start[index], exercise_.read("", variable), variable.shape,
                                  "the first update's change of " + variable.name);
    }
  }

  // From the last layer back, since a wrong gradient spoils all those before it. The fault then
  // lies between the first layer that is wrong and the last that was right.
  void compare_gradients() {
    struct Gradient {
      const sdk::Variable* variable;
      size_t node;
      Expected expected;
    };
    std::vector<Gradient> all;
    for_each_variable([&](const sdk::Variable& variable, size_t node) {
      if (model_.model.learns(variable))
        all.push_back({&variable, node, gradients_.take(variable.shape)});
    });
    std::ranges::stable_sort(all, std::greater(), &Gradient::node);
    size_t sound = program_.nodes.size();
    for (Gradient& gradient : all) {
      if (gradient.node != sound) suspects_ = describe_layers(program_, gradient.node, sound + 1);
      compare_state(gradient.expected, "gradient/", *gradient.variable);
      sound = gradient.node;
    }
  }

  void update_in_one_call(int64_t update) {
    const ThResult result = exercise_.update(update);
    require(result.outcome == TH_OUTCOME_DONE, "update {} has the outcome {}", update,
            result.outcome);
    losses_.require_next(result.loss_sum, fmt::format("the loss of update {}", update));
    norms_.require_next(result.gradient_norm,
                        fmt::format("the gradient's norm in update {}", update));
  }

  const Case& model_;
  const sdk::Program& program_;
  Exercise& exercise_;
  Expected losses_{model_, "loss"};
  Expected norms_{model_, "norm"};
  Expected gradients_{model_, "gradient"};
  Expected statistics_{model_, "statistics"};
  // What is being run, and the ops that a difference in it would point at.
  std::string batches_;
  std::string suspects_;
};

}  // namespace

void compare_with_pytorch(const Device& device, const Case& model,
                          const sdk::CompileOptions& options, Exercise& exercise) {
  Comparison comparison(model, exercise);
  try {
    comparison.inference();
  } catch (const Violation& violation) {
    throw Violation(comparison.narrow_inference(device, options, violation.what()));
  }
  try {
    comparison.training();
  } catch (const Violation& violation) {
    throw Violation(comparison.place(violation.what()));
  }
}

}  // namespace trainhost::conformance
