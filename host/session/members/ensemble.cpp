#include "session/members/ensemble.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "config/yaml.hpp"
#include "model/joining.hpp"
#include "train/distillation.hpp"
#include "train/fitted_layers.hpp"
#include "train/quiet_training.hpp"
#include "train/ridge/head.hpp"

namespace trainhost {
namespace {

// One network of an ensemble.
struct Part {
  Member member;
  int64_t fold = kWhole;
};

// Within a fold, nothing may learn from what that holds out, so no member is bagged there.
std::vector<Part> parts_of(const Setting& members, const Folds& folds, int64_t within) {
  std::vector<Part> parts;
  for (Member member : read_members(members)) {
    if (!member.is_bagged || within != kWhole) {
      parts.push_back({member, within});
      continue;
    }
    if (folds.count == 0) members.reject("there is too little data for folds; remove `bagged`");
    member.weight /= static_cast<double>(folds.count);
    for (int64_t fold = 0; fold < folds.count; ++fold) parts.push_back({member, fold});
  }
  return parts;
}

// A member's keys reach its config as --set's do, which is no place that the user knows.
[[noreturn]] void fail_in(const Member& member, ExitCode code, std::string message) {
  if (message.starts_with(kTyped)) message.erase(0, message.find(": ") + 2);
  fail(code, "{}: {}: {}", member.where, describe_member(member.keys), message);
}

Model join_parts(std::span<const Part> parts, const Ground& ground, const Config& config) {
  std::vector<WeightedModel> models;
  for (const Part& part : parts) {
    // The folds of one member have the same layers.
    if (part.fold > 0 && !models.empty() && (&part)[-1].fold == part.fold - 1) {
      models.push_back(models.back());
      continue;
    }
    try {
      const PreparedMember prepared(ground, part.member.keys, part.fold);
      const std::string loss = prepared.config.loss_op();
      if (loss == "gaussian_nll" || loss == "quantile")
        reject("a member gives plain answers; remove its training.loss");
      models.push_back({prepared.model, part.member.weight});
    } catch (const Failure& failure) {
      fail_in(part.member, failure.code(), failure.what());
    }
  }
  ModelSettings plain = config;
  plain.ensemble_size = 1;
  if (config.teacher) plain.freeze.clear();
  if (config.teacher) plain.lr_scales.reset();
  return join_models(models, ground.dataset.sample_shape, ground.dataset.answers, plain);
}

// With `workers`, those that the store lacks are trained side by side.
Weights train_parts(const Workbench& bench, const Workers* workers, std::span<const Part> parts,
                    const Ground& ground, MemberStore& store) {
  std::vector<const Part*> missing;
  for (const Part& part : parts) {
    if (!store.contains(member_id(part.member.keys, part.fold))) missing.push_back(&part);
  }
  const auto train = [&](size_t index, const Workbench& own) {
    const Part& part = *missing[index];
    PreparedMember prepared(ground, part.member.keys, part.fold);
    if (workers != nullptr && workers->are_copies()) prepared.config.num_threads = 1;
    return Json{
        {"weights", packed_weights(train_member(own, ground, prepared, part.fold, store).weights)}};
  };
  size_t trained = 0;
  const auto keep = [&](size_t index, const Json& report) {
    const Part& part = *missing[index];
    if (report.contains("error")) fail_in(part.member, report.at("code"), report.at("error"));
    store[member_id(part.member.keys, part.fold)] = unpacked_weights(report.at("weights"));
    logger().info("member   {}/{}  {}{}", ++trained, missing.size(),
                  describe_member(part.member.keys),
                  part.fold == kWhole ? "" : fmt::format(", fold {}", part.fold + 1));
  };
  if (workers != nullptr) workers->run(missing.size(), train, keep, bench.heartbeat);
  for (size_t i = 0; workers == nullptr && i < missing.size(); ++i) keep(i, train(i, bench));
  Weights all;
  for (const Part& part : parts)
    std::ranges::copy(store.at(member_id(part.member.keys, part.fold)), std::back_inserter(all));
  return all;
}

void require_shapes(const sdk::Program& program, const Weights& weights) {
  const auto suits = [](const sdk::Variable& variable, const std::vector<float>& values) {
    return sdk::element_count(variable.shape) == std::ssize(values);
  };
  if (!std::ranges::equal(program.variables, weights, suits))
    reject("the search's saved weights are not those of its models; add --overwrite");
}

Network trained_teacher(const Workbench& bench, const Workers* workers, const Config& config,
                        const Setting& members, const Ground& ground, int64_t fold,
                        MemberStore& store) {
  const std::vector<Part> parts = parts_of(members, ground.folds, fold);
  Network teacher{join_parts(parts, ground, config).program,
                  train_parts(bench, workers, parts, ground, store)};
  require_shapes(teacher.program, teacher.weights);
  return teacher;
}

}  // namespace

std::string member_id(const ConfigValues& keys, int64_t fold) {
  std::string id = std::to_string(fold);
  for (const auto& [key, value] : keys)
    id += fmt::format(" {}={}", key, yaml_flow(parse_yaml_value(value, "", key)));
  return id;
}

TrainedMember train_member(const Workbench& bench, const Ground& ground,
                           const PreparedMember& member, int64_t fold, MemberStore& store) {
  const auto& [config, dataset, model] = member;
  Network network{model.program, initial_weights(model)};
  fit_layers(bench, network, dataset, config.num_threads);
  TrainedMember result;
  if (config.is_ridge())
    result.held_out =
        fit_head(bench, config, network, dataset, fold == kWhole ? ground.folds : Folds(dataset))
            .held_out;
  if (config.teacher) {
    network.weights =
        distil(bench, config, dataset, model, network.weights,
               trained_teacher(bench, nullptr, config, *config.teacher, ground, fold, store));
  }
  result.weights = config.training_epochs > 0
                       ? train_quietly(bench, config, dataset, model, network.weights)
                       : std::move(network.weights);
  return result;
}

Model ensemble_model(const Config& config, const Dataset& dataset) {
  const Ground ground(config, dataset);
  return join_parts(parts_of(config.members.value_or(Setting()), ground.folds, kWhole), ground,
                    config);
}

bool fits_first_weights(const Config& config, const Model& model) {
  return config.wants_folds || (config.init_from.empty() && config.model_file.empty() &&
                                has_fitted_layers(model.program));
}

Weights fit_first_weights(const Workbench& bench, const Config& config, const Dataset& dataset,
                          const Model& model, Weights start, MemberStore& store) {
  const Workers workers(bench.device);
  if (config.members) {
    const Ground ground(config, dataset);
    start = train_parts(bench, &workers, parts_of(*config.members, ground.folds, kWhole), ground,
                        store);
    require_shapes(model.program, start);
    return start;
  }
  Network network{model.program, std::move(start)};
  if (config.init_from.empty() && config.model_file.empty())
    fit_layers(bench, network, dataset, config.num_threads);
  if (config.is_ridge()) {
    const Folds folds(dataset, config.conformal);
    const HeadFit fit = fit_head(bench, config, network, dataset, folds);
    logger().info(
        "ridge    on {}{}, with a penalty of {:.3g}", counted(fit.samples, "sample"),
        fit.samples < std::ssize(dataset.training) ? " (training.ridge_samples allows more)" : "",
        fit.penalty);
  }
  if (!config.teacher) return std::move(network.weights);
  const Ground ground(config, dataset);
  const Network teacher =
      trained_teacher(bench, &workers, config, *config.teacher, ground, kWhole, store);
  logger().info("distil   {} updates", format_count(config.distillation_steps));
  return distil(bench, config, dataset, model, network.weights, teacher);
}

}  // namespace trainhost
