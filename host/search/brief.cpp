#include "search/brief.hpp"

#include <fmt/ranges.h>

#include <cmath>

#include "base/log.hpp"
#include "base/text.hpp"
#include "config/yaml.hpp"
#include "data/memory.hpp"
#include "session/members/member.hpp"

namespace trainhost {
namespace {

// Training changes the code a little, since it decides which shifts and constants are alike.
constexpr uint64_t kFlashToSpare = 256;

Draft read_draft(const ConfigSource& source, const std::optional<Data>& data,
                 const SearchOptions& asked) {
  const auto* yaml = std::get_if<Yaml>(&source);
  Draft draft = yaml != nullptr ? Draft::of_text(yaml->text)
                                : Draft::of_file(std::get<std::filesystem::path>(source));
  if (data) draft.set("dataset.input_data_path=" + yaml_text(path_of(*data).string()));
  for (const std::string& assignment : asked.run.overrides) draft.set(assignment);
  for (const std::string& key : model_keys()) {
    if (const Setting* model = draft.find(key))
      model->reject("auto chooses the model; remove this, or train it without `auto`");
  }
  for (const char* key : {"training.init_from", "training.teacher", "training.stop_command",
                          "sweep.parameters", "model.front", "model.width", "testing.model_path"}) {
    if (const Setting* given = draft.find(key); given != nullptr && !given->is("1"))
      given->reject("auto has no use for this; remove it");
  }
  return draft;
}

bool forecasts(const Draft& draft) {
  if (const Setting* task = draft.find("common.task_type"))
    return task_of(lowercase(task->text)).forecasts();
  const Setting* horizon = draft.find(feature_key("forecast_horizon"));
  return (horizon != nullptr && !horizon->is("1")) ||
         draft.find(feature_key("future_variables")) != nullptr;
}

bool asks_for_frames(const Draft& draft) {
  const Setting* transforms = draft.find(feature_key("data_proc_transforms"));
  return transforms == nullptr
             ? forecasts(draft)
             : lowercase(yaml_flow(*transforms)).find("simplewindow") != std::string::npos;
}

}  // namespace

Brief::Brief(const ConfigSource& source, const std::optional<Data>& data,
             const SearchOptions& asked)
    : draft(read_draft(source, data, asked)) {
  if (data && !std::holds_alternative<std::filesystem::path>(*data)) memory = &*data;
  if (!asked.target.empty())
    draft.set({{forecasts(draft) ? feature_key("target_variables") : "dataset.label_column",
                "[" + yaml_text(asked.target) + "]"}});
  fixed = draft.values();
  std::erase_if(fixed, [](const auto& entry) {
    return !is_member_key(entry.first) || entry.first == "training.seed";
  });
  const bool has_size = draft.find(feature_key("frame_size")) != nullptr ||
                        draft.find(feature_key("feature_extraction_name")) != nullptr;
  wants_frames = asks_for_frames(draft) && !has_size;
  if (forecasts(draft) && draft.find(feature_key("data_proc_transforms")) == nullptr &&
      draft.find(feature_key("feature_extraction_name")) == nullptr)
    draft.set({{feature_key("data_proc_transforms"), "[SimpleWindow]"}});
  if (const Setting* horizon = draft.find(feature_key("forecast_horizon"));
      wants_frames && horizon != nullptr)
    draft.set({{feature_key("frame_size"), horizon->as_text()}});
  config = draft.resolve("mlp");
  const std::string loss = config.loss_op();
  if (config.task.reconstructs()) {
    config.reject("common.task_type",
                  "auto needs answers to choose by, and a lower reconstruction error finds no more "
                  "anomalies; name one of the AD_ models, and train it without `auto`");
  }
  if (loss == "gaussian_nll" || loss == "quantile")
    config.reject("training.loss",
                  "auto compares plain answers; for intervals, set testing.conformal instead");
  if (config.num_gpus > 1)
    config.reject("training.num_gpus",
                  "auto uses every core, and under mpirun or srun every rank; remove this");
  Target described = describe_target(config);
  if (!config.target_check)
    described = {.name = "",
                 .core = described.core,
                 .flash = {},
                 .ram = {},
                 .latency = {},
                 .hertz = described.hertz,
                 .compiler = {}};
  if (described.flash || described.ram || described.latency || config.quantization != 0)
    target = described;
  if (target && !config.places.contains("training.quantization"))
    draft.set({{"training.quantization", "1"}});
  config = config_with({});
}

Config Brief::config_with(const ConfigValues& keys) const {
  Draft own = draft;
  own.set(keys);
  Config resolved;
  quietly([&] { resolved = own.resolve("mlp"); });
  resolved.memory = memory;
  return resolved;
}

uint64_t linked_flash(const Demand& demand, const Target& target) {
  // Where a compiler will check it, this need not be as much as the libraries may take.
  const uint64_t libraries =
      (target.core.has_fpu() ? 4096 : 12288) / (target.compiler.empty() ? 1 : 4);
  return demand.flash + kFlashToSpare + (demand.is_estimate ? libraries : 0);
}

bool Brief::fits(const Demand& demand) const {
  return !target || (linked_flash(demand, *target) <= target->flash.value_or(UINT64_MAX) &&
                     demand.ram <= target->ram.value_or(UINT64_MAX) &&
                     demand.seconds <= target->latency.value_or(INFINITY));
}

std::string Brief::describe_limits() const {
  const Target limits = target.value_or(Target());
  std::vector<std::string> parts;
  if (limits.flash) parts.push_back(format_bytes(*limits.flash) + " of flash");
  if (limits.ram) parts.push_back(format_bytes(*limits.ram) + " of RAM");
  if (limits.latency) parts.push_back(format_duration(*limits.latency));
  return fmt::format("{} on a {}",
                     parts.empty() ? "any size" : fmt::to_string(fmt::join(parts, " and ")),
                     limits.core.name);
}

}  // namespace trainhost
