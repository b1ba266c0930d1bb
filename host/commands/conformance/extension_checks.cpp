// The extensions that decide what a run computes, or where.
#include <algorithm>
#include <set>

#include "commands/conformance/checks.hpp"

namespace trainhost::conformance {
namespace {

// Rows in another order than they were written in, one of them twice, against the same as a batch.
std::string kept_samples(Subject& subject) {
  const Device device(subject.strict());
  const Case& model = subject.simplest(device);
  const int64_t samples = model.samples();
  Exercise by_rows(device, model, subject.options(model));
  if (!by_rows.executable.keep_samples(samples)) return "it keeps none";
  by_rows.executable.write_samples(2, by_rows.batch(2, samples - 2));
  by_rows.executable.write_samples(0, by_rows.batch(0, 2));

  const std::vector<int64_t> rows{samples - 1, 0, 2, samples - 1};
  const int64_t size = by_rows.executable.input_size();
  std::vector<float> inputs;
  std::vector<int64_t> labels;
  for (const int64_t row : rows) {
    std::copy_n(model.inputs.begin() + (row * size), size, std::back_inserter(inputs));
    labels.push_back(model.labels[row]);
  }
  Exercise by_batch(device, model, subject.options(model));
  const int64_t count = std::ssize(rows);
  for (int64_t update = 0; update < kUpdates; ++update) {
    by_batch.executable.train_step({count, 0, inputs.data(), labels.data()}, by_batch.step(update));
    by_rows.executable.train_on_rows(rows, 0, by_rows.step(update), update > 0);
    if (update == 0) by_rows.executable.apply_update(by_rows.step(update));
    require_close({{static_cast<float>(by_rows.results(update, count).loss_sum)}},
                  {{static_cast<float>(by_batch.results(update, count).loss_sum)}},
                  fmt::format("the loss of update {} on kept rows", update));
  }
  return "it keeps them";
}

std::string time_estimate(Subject& subject) {
  const Device device(subject.strict());
  const Case& model = subject.simplest(device);
  const auto estimate = [&] {
    return device.estimate_time(model.model.program, subject.options(model));
  };
  const std::optional<sdk::TimeEstimate> first = estimate();
  if (!first) return "it gives none";
  const sdk::TimeEstimate second = estimate().value_or(sdk::TimeEstimate());
  require(
      first->start_seconds == second.start_seconds && first->step_seconds == second.step_seconds,
      "two estimates of one step differ, so --backend auto would not choose alike each time");
  return fmt::format("{:.2g} s to start", first->start_seconds);
}

// A plugin that claims a composite and then declines it loses a model that it could have run.
std::string claimed_ops(Subject& subject) {
  const Device device(subject.strict());
  if (device.plugin().ops.supports == nullptr) return "it gets every model as it was written";
  std::set<std::string> decomposed;
  for (const Case& model : subject.cases()) {
    if (model.section != "values") continue;
    const sdk::Program& program = model.model.program;
    sdk::CompileOptions options = subject.options(model);
    options.backend.clear();
    options.effort = TH_COMPILE_NEVER;
    const Rewritten own = device.suited(program, options);
    require(std::ranges::equal(own.program.nodes, device.suited(program, options).program.nodes, {},
                               &sdk::Node::op, &sdk::Node::op),
            "for the case {}, two answers differ, so the pre-flight is not of what is compiled",
            model.name);
    for (const sdk::Node& node : program.nodes) {
      if (std::ranges::count(own.program.nodes, node.op, &sdk::Node::op) == 0)
        decomposed.insert(node.op);
    }
    require(is_accepted([&] { device.compile(program, options); }) ||
                !is_accepted([&] { device.compile(in_primitives(program), options); }),
            "it declines the case {}, but takes it in primitives; `supports` must give 0 for what "
            "compile declines",
            model.name);
  }
  return fmt::format("it has the host decompose {} of the cases' ops", decomposed.size());
}

}  // namespace

std::vector<Check> extension_checks() {
  return {{"kept samples", kept_samples},
          {"time estimate", time_estimate},
          {"claimed ops", claimed_ops}};
}

}  // namespace trainhost::conformance
