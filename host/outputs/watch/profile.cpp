#include "outputs/watch/profile.hpp"

#include <algorithm>
#include <cmath>

#include "base/log.hpp"
#include "base/text.hpp"
#include "model/layer_rows.hpp"

namespace trainhost {
namespace {

double layer_seconds(const Json& layer) {
  return layer.at("forward_seconds").get<double>() + layer.at("backward_seconds").get<double>();
}

double sum_of(const Json& rows, const auto& seconds) {
  double sum = 0;
  for (const Json& row : rows) sum += seconds(row);
  return sum;
}

double phase_seconds(const Json& phase) {
  return phase.at("seconds");
}

void advise_on_steps(const ProfiledRun& run, double train_seconds,
                     std::vector<std::string>& advice) {
  if (run.updates == 0) return;
  const double step = train_seconds / static_cast<double>(run.updates);
  if (run.compile_backend == TH_EAGER_BACKEND) {
    advice.emplace_back("the steps are not compiled: try training.compile_model: 1");
  }
  if (step < 50e-6) {
    advice.push_back(fmt::format(
        "an update takes only {}, so fixed costs weigh: try a larger training.batch_size",
        format_duration(step)));
  }
  if (run.layers.size() < 4) return;
  const Json& slowest = *std::ranges::max_element(run.layers, {}, layer_seconds);
  if (const double share = layer_seconds(slowest) / sum_of(run.layers, layer_seconds);
      share > 0.4) {
    advice.push_back(
        fmt::format("layer {} ({}) takes {:.0f}% of a pass: a smaller input to it, or fewer "
                    "outputs, would save the most",
                    text_in(slowest.at("name")), text_in(slowest.at("op")), 100 * share));
  }
}

}  // namespace

Json time_layers(const Model& model, const Dataset& dataset, Executable& executable,
                 int64_t samples) {
  const sdk::Program& program = model.program;
  BatchBuffer buffer(dataset, samples);
  const BatchView batch = buffer.gather(std::span(dataset.training).first(samples));
  const std::vector<ThGroup> groups = step_groups(model.groups, 0, 0);
  auto step = sdk::blank_record<ThStep>();
  step.groups = sdk::array_of(groups);
  std::vector<std::vector<ThLayerTime>> passes;
  for (const auto end = seconds_from_now(0.5);
       passes.size() < 3 || (passes.size() < 51 && Clock::now() < end);)
    passes.push_back(executable.time_layers(batch, step));

  Json layers = Json::array();
  if (passes.front().empty()) return layers;
  std::vector<LayerRow> rows = layer_rows(program);
  rows.push_back({program.loss.name, program.loss.op, {program.nodes.size()}});
  for (const LayerRow& row : rows) {
    const auto median = [&](double ThLayerTime::* direction) {
      std::vector<double> sums(passes.size());
      for (size_t i = 0; i < passes.size(); ++i) {
        for (const size_t node : row.nodes) sums[i] += passes[i].at(node).*direction;
      }
      const auto middle = sums.begin() + (std::ssize(sums) / 2);
      std::ranges::nth_element(sums, middle);
      return *middle;
    };
    const bool is_fused = std::ranges::all_of(
        row.nodes, [&](size_t node) { return passes.front().at(node).fused != 0; });
    layers.push_back({{"name", row.name},
                      {"op", row.op},
                      {"forward_seconds", median(&ThLayerTime::forward_seconds)},
                      {"backward_seconds", median(&ThLayerTime::backward_seconds)},
                      {"fused", is_fused}});
  }
  return layers;
}

Json time_phases(const Timeline& timeline) {
  Json phases = Json::array();
  const auto add = [&](const Timeline::Total& total) {
    phases.push_back({{"name", total.name}, {"seconds", total.seconds}, {"count", total.count}});
  };
  for (Timeline::Total total : timeline.totals()) {
    if (total.name == "train") {
      add(timeline.waits());
      total = {total.name, total.seconds - timeline.waits().seconds, timeline.waits().count};
    }
    add(total);
  }
  add({"other", seconds_since(timeline.start()) - sum_of(phases, phase_seconds), 1});
  return phases;
}

std::vector<std::string> advise(const ProfiledRun& run) {
  const double total = sum_of(run.phases, phase_seconds);
  const auto seconds = [&](const char* name) {
    return sum_of(run.phases, [&](const Json& phase) {
      return phase.at("name") == name ? phase_seconds(phase) : 0;
    });
  };
  std::vector<std::string> advice;
  const auto consider = [&](const char* phase, double limit, const char* subject,
                            const std::string& remedy) {
    if (seconds(phase) > limit * total)
      advice.push_back(fmt::format("{} takes {:.0f}% of the run: {}", subject,
                                   100 * seconds(phase) / total, remedy));
  };
  consider("validate", 0.25, "validation",
           "validate less often, with training.validate_every_epochs or validate_every_steps, or "
           "on fewer "
           "validation_samples");
  consider("wait for data", 0.1, "waiting for batches",
           fmt::format("with a core to spare, set training.num_workers: {}",
                       std::max<int64_t>(1, 2 * run.workers)));
  consider("stop command", 0.1, "the stop command",
           "validate less often, or use training.stop_when");
  consider("checkpoint", 0.1, "saving checkpoints",
           "raise training.checkpoint_interval, or use a faster disk");
  consider("record", 0.1, "writing records",
           "raise train_logging.log_every_steps and log_every_epochs");
  // A second of start-up is nothing to act on.
  if (seconds("load") > 1) {
    consider("load", 0.3, "loading",
             "features are cached for the next run, and NPZ files are read faster than text");
  }
  if (seconds("compile") > 1)
    consider("compile", 0.3, "compiling",
             "for so short a run, leave training.compile_model at auto");
  advise_on_steps(run, seconds("train"), advice);
  return advice;
}

Json profile_json(const ProfiledRun& run) {
  return {{"phases", run.phases}, {"layers", run.layers}, {"advice", advise(run)}};
}

void log_profile(const Json& profile) {
  const Json& phases = profile.at("phases");
  const double total = sum_of(phases, phase_seconds);
  logger().info("profile  {:<32}{:>12}{:>12}{:>8}", "Phase", "Count", "Time", "Share");
  for (const Json& phase : phases) {
    logger().info("         {:<32}{:>12}{:>12}{:>7.1f}%", text_in(phase.at("name")),
                  format_count(phase.at("count")), format_duration(phase_seconds(phase)),
                  100 * phase_seconds(phase) / total);
  }
  const Json& layers = profile.at("layers");
  if (layers.empty()) {
    logger().info("         the plugin has not timed its layers");
  } else {
    logger().info("         {:<32}{:>12}{:>12}{:>8}", "Layer, for one batch", "Forward", "Backward",
                  "Share");
  }
  for (const Json& layer : layers) {
    const std::string name =
        fmt::format("{} {}", text_in(layer.at("name")), text_in(layer.at("op")));
    if (layer.at("fused") == true) {
      logger().info("         {:<32}{:>12}", name, "fused");
      continue;
    }
    logger().info("         {:<32}{:>12}{:>12}{:>7.1f}%", name,
                  format_duration(layer.at("forward_seconds")),
                  format_duration(layer.at("backward_seconds")),
                  100 * layer_seconds(layer) / sum_of(layers, layer_seconds));
  }
  for (const Json& advice : profile.at("advice")) logger().info("advice   {}", text_in(advice));
}

std::string trace_text(const Timeline& timeline) {
  Json events = Json::array();
  for (const Timeline::Event& event : timeline.events()) {
    events.push_back({{"name", event.name},
                      {"ph", "X"},
                      {"pid", 1},
                      {"tid", 1},
                      {"ts", 1e6 * seconds_between(timeline.start(), event.start)},
                      {"dur", 1e6 * seconds_between(event.start, event.end)}});
  }
  return json_text(Json{{"displayTimeUnit", "ms"}, {"traceEvents", events}}) + "\n";
}

}  // namespace trainhost
