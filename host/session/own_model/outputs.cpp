#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "session/own_model/ports.hpp"

namespace trainhost {
namespace {

constexpr const char* kNewHead = "set training.replace_head: true for a new last layer";

[[noreturn]] void reject_output(const Fitting& fitting, const Traced& output,
                                const std::string& need, const std::string& remedy = kNewHead) {
  fitting.config.reject("model.path", fmt::format("the model's output is {}, but {}; {}",
                                                  sdk::describe(output.shape), need, remedy));
}

[[noreturn]] void ask_for_layout(const Fitting& fitting, const Traced& output) {
  fitting.config.reject(
      "model.layout",
      fmt::format("the model's output is {}, which does not say where its channels are; write "
                  "channels_first or channels_last",
                  sdk::describe(output.shape)));
}

// The losses take logits. On probabilities they would learn slowly, and never become sure.
Traced logits_of(Fitting& fitting, const Traced& output) {
  Tracer& tracer = fitting.tracer;
  std::vector<sdk::Node> moves;
  const sdk::Node* last = tracer.producer(tracer.value(output.value));
  for (; last != nullptr && (last->op == "reshape" || last->op == "permute");
       last = tracer.producer(tracer.value(last->inputs[0])))
    moves.push_back(*last);
  if (last == nullptr || (last->op != "softmax" && last->op != "sigmoid")) return output;
  fitting.notes.push_back(fmt::format("its last {} is left to the loss", last->op));
  Traced logits = tracer.value(last->inputs[0]);
  for (const sdk::Node& move : std::views::reverse(moves))
    logits = tracer.call(move.op, {logits}, move.attributes);
  return Tracer::reshape(logits, output.shape);
}

// Gives [classes], or [classes, steps].
Traced fit_labels(Fitting& fitting, const Traced& output) {
  const Config& config = fitting.config;
  const Dataset& dataset = fitting.dataset;
  const sdk::Shape needed = member_output_shape(dataset.sample_shape, dataset.answers, config);
  const bool is_binary = dataset.answers == 2 && !config.task.is_multilabel() &&
                         2 * sdk::element_count(output.shape) == sdk::element_count(needed);
  sdk::Shape given = needed;
  if (is_binary) given[0] = 1;
  const ChannelPlace place = find_channels(given, output.shape, config.model_layout);
  if (place == ChannelPlace::unknown) ask_for_layout(fitting, output);
  if (place == ChannelPlace::misfit || squeezed(output.shape).size() > needed.size()) {
    reject_output(fitting, output,
                  fmt::format("{} need {}", dataset.describe_answers(), sdk::describe(needed)));
  }
  Traced logits = to_our_layout(fitting.tracer, logits_of(fitting, output), place, given);
  if (!is_binary) return logits;
  // Cross-entropy on (0, z) is binary cross-entropy on z.
  fitting.notes.emplace_back("its one output is the logit of the second class");
  return fitting.tracer.call("concat", {fitting.tracer.constant({0}, given), logits});
}

Traced fit_reconstruction(Fitting& fitting, const Traced& output, const sdk::Shape& first_input) {
  const sdk::Shape& sample = fitting.dataset.sample_shape;
  ChannelPlace place = find_channels(sample, output.shape, fitting.config.model_layout);
  if (squeezed(output.shape) == squeezed(first_input) &&
      fitting.input_place != ChannelPlace::misfit)
    place = fitting.input_place;
  if (place == ChannelPlace::unknown) ask_for_layout(fitting, output);
  if (place == ChannelPlace::misfit) {
    reject_output(fitting, output,
                  "an autoencoder must give back its sample's " + sdk::describe(sample),
                  "check common.task_type");
  }
  return to_our_layout(fitting.tracer, output, place, sample);
}

// Gives [parts, ...]. The parts are the quantiles, or the means and the variances.
Traced with_parts_first(Fitting& fitting, const Traced& output, int64_t parts) {
  sdk::Shape sizes = squeezed(output.shape);
  if (parts == 1) {
    sizes.insert(sizes.begin(), 1);
  } else if (sizes.size() < 2) {
    sizes = {parts, -1};
  } else if ((sizes.front() == parts) == (sizes.back() == parts)) {
    reject_output(fitting, output,
                  fmt::format("one end of it, and not both, must hold the {} numbers that the "
                              "loss needs for each answer",
                              parts),
                  "or flatten it, with each of those numbers' answers in turn");
  } else if (sizes.back() == parts) {
    std::ranges::rotate(sizes, sizes.end() - 1);
    return to_our_layout(fitting.tracer, output, ChannelPlace::last, sizes);
  }
  return Tracer::reshape(output, sizes);
}

// Where each target is among the channels. Empty unless all are.
std::vector<int64_t> channels_of_targets(const Dataset& dataset) {
  std::vector<int64_t> places;
  for (const std::string& target : dataset.target_names) {
    const auto found = std::ranges::find(dataset.channel_names, target);
    if (found == dataset.channel_names.end()) return {};
    places.push_back(found - dataset.channel_names.begin());
  }
  return places;
}

// Gives [part][step][target], flattened.
Traced fit_values(Fitting& fitting, const Traced& output) {
  const Config& config = fitting.config;
  const Dataset& dataset = fitting.dataset;
  const int64_t parts = member_outputs(1, config);
  const int64_t targets = std::ssize(dataset.target_names);
  const int64_t steps = dataset.answers / targets;
  const int64_t count = sdk::element_count(output.shape);
  // Many forecasters give every channel's future, whichever are wanted.
  const std::vector<int64_t> chosen = channels_of_targets(dataset);
  const bool gives_all = config.task.forecasts() && !chosen.empty() && targets < dataset.channels &&
                         count == parts * steps * dataset.channels;
  const int64_t channels = gives_all ? dataset.channels : targets;
  const auto refuse = [&] {
    sdk::Shape needed = squeezed({parts, steps, targets});
    const bool has_other_horizon = config.task.forecasts() && count % (parts * targets) == 0;
    reject_output(fitting, output,
                  fmt::format("{} and the loss need {}", dataset.describe_answers(),
                              sdk::describe(needed.empty() ? sdk::Shape{1} : needed)),
                  has_other_horizon
                      ? fmt::format("set {}: {}, or {}", feature_key("forecast_horizon"),
                                    count / (parts * targets), kNewHead)
                      : kNewHead);
  };
  if (count != parts * steps * channels) refuse();
  // A regression's targets are the output's elements, in their order.
  const sdk::Shape ours =
      config.task.forecasts() ? sdk::Shape{channels, steps} : sdk::Shape{channels};
  Traced values = with_parts_first(fitting, output, parts);
  const ChannelPlace place =
      find_channels(ours, {values.shape.begin() + 1, values.shape.end()}, config.model_layout);
  if (place == ChannelPlace::misfit) refuse();
  if (place == ChannelPlace::unknown) ask_for_layout(fitting, output);
  if (place == ChannelPlace::first) {
    values = fitting.tracer.call("permute", {Tracer::reshape(values, {parts, channels, steps})},
                                 {{"order", sdk::Shape{0, 2, 1}}});
  }
  if (gives_all) {
    fitting.notes.emplace_back("it forecasts every channel, and the targets are taken from those");
    values = take_positions(fitting.tracer, Tracer::reshape(values, {-1, channels}), 1, chosen);
  }
  return Tracer::reshape(values, {-1});
}

}  // namespace

Traced fit_output(Fitting& fitting, const Traced& output, const sdk::Shape& first_input) {
  const Task& task = fitting.config.task;
  fitting.tracer.name_nodes("outputs");
  if (task.predicts_labels()) return fit_labels(fitting, output);
  if (task.reconstructs()) return fit_reconstruction(fitting, output, first_input);
  return fit_values(fitting, output);
}

}  // namespace trainhost
