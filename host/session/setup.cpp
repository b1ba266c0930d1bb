#include "session/setup.hpp"

#include <algorithm>
#include <cmath>

#include "base/installation.hpp"
#include "base/log.hpp"
#include "base/suggestion.hpp"
#include "base/text.hpp"
#include "device/discovery.hpp"
#include "device/plugin_options.hpp"
#include "model/fixed_values.hpp"
#include "model/layer_costs.hpp"
#include "model/quantized_rewrite.hpp"
#include "outputs/export/target_review.hpp"
#include "session/members/ensemble.hpp"
#include "session/own_model/fitting.hpp"
#include "session/positions.hpp"
#include "session/run_length.hpp"
#include "store/migration.hpp"
#include "store/transfer.hpp"
#include "train/class_weights.hpp"
#include "train/feed.hpp"
#include "train/recipe.hpp"

namespace trainhost {
namespace {

Network plain_shapes(const sdk::Program& program) {
  return with_plain_weights({program, Weights(program.variables.size())});
}

bool has_products(const sdk::Program& program) {
  return std::ranges::any_of(plain_shapes(program).program.nodes, is_product);
}

std::vector<PluginFile> find_plugins(const Config& config, const Options& options) {
  const std::vector<std::filesystem::path> folders = plugin_folders(options.plugin_folders);
  std::vector<PluginFile> plugins;
  if (options.backend == "auto" && config.num_gpus > 0) {
    plugins = candidate_plugins(folders);
  } else {
    const std::string name = options.backend == "auto" ? kCpuBackend : options.backend;
    plugins.push_back({name, find_plugin(name, folders)});
  }
  if (config.plugin_sections.empty()) return plugins;
  std::vector<std::string> names;
  for (const PluginFile& plugin : list_plugins(folders)) names.push_back(plugin.name);
  for (const auto& [given, section] : config.plugin_sections) {
    if (const auto near = nearest(given, names); near && std::ranges::count(names, given) == 0) {
      logger().warn("{}: {}: no plugin here has this name; did you mean {}?", section.where,
                    section.path, *near);
    }
  }
  if (plugins.size() == 1) read_options(load_plugin(plugins[0].path), config.plugin_sections);
  return plugins;
}

std::string unless(const char* neutral, const std::string& value) {
  return lowercase(value) == neutral ? "" : lowercase(value);
}

int64_t least_of(Ranks& ranks, int64_t own) {
  for (const std::string& other : ranks.all_gather(std::to_string(own)))
    own = std::min<int64_t>(own, std::stoll(other));
  return own;
}

void forbid_dropout(const Settings& config, const sdk::Program& program) {
  for (const sdk::Node& node : program.nodes) {
    if (node.real_or(node.op == "dropout" ? "p" : "dropout", 0) == 0) continue;
    config.reject("training.optimizer",
                  fmt::format("lbfgs needs the same loss at every step, but layer {} is a dropout; "
                              "remove that, or use adam",
                              node.name));
  }
}

void warn_of_slow_average(const TrainingSettings& config, int64_t updates_in_epoch) {
  const int64_t updates = config.total_updates(updates_in_epoch);
  const double first_share = std::pow(config.ema_decay, updates);
  if (updates == 0 || first_share < 0.05) return;
  logger().warn(
      "after this run's {} updates, the averaged weights will still be {:.0f}% the first ones; "
      "lower training.ema_decay",
      updates, 100 * first_share);
}

std::optional<WeightsFile> open_trained(Config& config) {
  if (!config.init_from.empty()) adopt_preprocessing(config, config.init_from);
  if (!config.skip_train) return std::nullopt;
  adopt_preprocessing(config, config.model_path);
  return WeightsFile(config);
}

sdk::CompileOptions usual_stage_options(const sdk::CompileOptions& first,
                                        std::string_view first_backend) {
  sdk::CompileOptions options;
  options.effort = first_backend == TH_EAGER_BACKEND ? TH_COMPILE_NEVER : TH_COMPILE_IF_FREE;
  options.max_samples = first.max_samples;
  options.usual_samples = first.usual_samples;
  return options;
}

}  // namespace

const Dataset& Setup::load_and_choose(Config& settings, DataCache& cache,
                                      const RunFolder& resumed) {
  // The user's own code gives such a model the data as it is.
  if (!settings.model_file.empty()) settings.choose("dataset.normalize", "none");
  dataset_ = cache.load(settings, trained ? &trained->fitted : nullptr, ranks);
  const Dataset& loaded = *dataset_;
  settings.adopt({loaded.choices.begin(), loaded.choices.end()});
  suit_to_data(settings, chosen_, loaded);
  if (!imported) imported = open_model_file(settings, resumed, loaded.sample_shape);
  FittedModel draft;
  if (imported) {
    draft = fit_model(*imported, settings, loaded);
    fitting_notes = draft.notes;
    // Without training, the model is to stay just as it is.
    if (!settings.is_open("training.training_epochs") && settings.training_epochs == 0)
      settings.choose("training.batch_statistics", "running");
  } else {
    draft.model = build(settings);
  }
  RecipeFacts facts = recipe_facts(settings, settings, loaded, draft.model);
  facts.is_trained = facts.is_trained || (imported && may_be_trained(*imported));
  if (imported && !has_time_last(draft.model.program, settings, loaded))
    facts.is_raw_series = false;
  // A shifted or scaled position would be another one.
  facts.is_raw_series = !check_positions(draft.model.program, loaded) && facts.is_raw_series;
  choose_recipe(settings, facts);
  if (imported) warn_of_units(*imported, settings, loaded);
  settings.weight_of_class = weigh_classes(settings, loaded);
  return loaded;
}

Model Setup::build(const Config& settings) const {
  if (imported) return fit_model(*imported, settings, *dataset_).model;
  if (settings.members) return ensemble_model(settings, *dataset_);
  return build_model(chosen_.layers, dataset_->sample_shape, dataset_->answers, settings);
}

Setup::Setup(Config& settings, const Options& options, DataCache& cache, BackendChooser& chooser,
             Ranks& together, const RunFolder& resumed)
    : chosen_(choose_model(settings, installed_data("models"))),
      plugins_(find_plugins(settings, options)),
      config(settings),
      ranks(together),
      model_name(chosen_.name),
      trained(open_trained(settings)),
      imported(open_model_file(settings, resumed, std::nullopt)),
      dataset(load_and_choose(settings, cache, resumed)),
      validation(config, config, dataset),
      model(build(config)),
      device(load_plugin(choose_plugin(options, chooser)), ranks.local_rank()) {
  device.set_options(config.plugin_sections);
  device.configure(static_cast<int>(config.num_threads.value_or(0)),
                   static_cast<int>(ranks.core_sharers()));
  if (ranks.are_several()) join_devices();
  suit_plugin(settings);
  if (config.is_lbfgs()) forbid_dropout(config, model.program);
  if (quantizes() && !has_products(model.program))
    config.reject("training.quantization",
                  "this model has no convolution or linear layer to quantize; write 0");
}

std::filesystem::path Setup::choose_plugin(const Options& options, BackendChooser& chooser) const {
  const auto misfit = [&](const Appraisal& appraisal) -> std::string {
    if (!config.batch_size) return "";  // the batch will be one that fits
    for (const ThMemoryEstimate& estimate : appraisal.memory) {
      const Preflight check(
          config, model.program, loader_workers(config.num_workers, appraisal.is_host_cpu),
          config.quantization != 0,
          [&](int64_t) { return with_share_of_ram(estimate, ranks.neighbours().size()); });
      const MemoryPrediction memory =
          check.predict_memory(expected_batch(config, dataset)).value_or(MemoryPrediction());
      if (!memory.fits()) {
        return fmt::format("the run would need {}, more than {}", format_bytes(memory.total),
                           memory.describe_budget());
      }
    }
    return "";
  };
  PluginFile own = plugins_.front();
  if (plugins_.size() > 1 && ranks.is_first())
    own =
        chooser.choose(plugins_, {workload(), ranks.are_several() || config.num_gpus > 1, misfit});
  const std::string first = ranks.broadcast(own.name);
  if (ranks.is_first() || options.backend != "auto") return own.path;
  return find_plugin(first, plugin_folders(options.plugin_folders));
}

Workload Setup::workload() const {
  const int64_t batch = expected_batch(config, dataset);
  const sdk::CompileOptions options =
      with_samples(requested_options(), largest_share(batch, model.program, ranks));
  const auto stages = [&](const sdk::Program& program) {
    std::vector<Workload::Stage> all{
        {program, precision_request(), options, float_stage_steps(config, dataset, batch)}};
    if (quantizes() && has_products(program)) {
      all.push_back({rounded(program),
                     {"fp32"},
                     usual_stage_options(options, ""),
                     quantization_stage_steps(config, dataset, batch)});
    }
    return all;
  };
  Workload work{{stages(model.program)},
                static_cast<int>(config.num_threads.value_or(0)),
                static_cast<int>(ranks.core_sharers()),
                config.plugin_sections};
  Config basic = config;
  take_back_advanced_choices(basic);
  if (basic.choices != config.choices) {
    work.recipes.push_back(stages(build(basic).program));
  }
  return work;
}

sdk::Program Setup::rounded(const sdk::Program& program) const {
  const Network shapes = plain_shapes(program);
  return with_fake_quantization(shapes, uniform_scheme(shapes.program, config, config.weight_bits))
      .program;
}

bool Setup::is_accepted(const sdk::Program& program) const try {
  sdk::CompileOptions options = with_samples(requested_options(), 2);
  if (device.preflight(program, options)) return true;
  options.effort = TH_COMPILE_NEVER;
  options.backend = options.mode = "";
  device.compile(program, options);
  return true;
} catch (const Failure&) {
  return false;  // the run's own call reports it
}

void Setup::suit_plugin(Config& settings) {
  Config basic = settings;
  take_back_advanced_choices(basic);
  if (basic.choices == settings.choices || is_accepted(model.program)) return;
  Model simpler = build(basic);
  if (!is_accepted(simpler.program)) return;
  settings = basic;
  model = std::move(simpler);
}

void Setup::join_devices() {
  const int32_t devices = std::max(device.info().device_count, 1);
  if (device.info().is_host_cpu == 0 && config.num_gpus > devices) {
    config.reject("training.num_gpus",
                  fmt::format("this machine has {} {} device{}; write that", devices,
                              device.plugin().name, devices == 1 ? "" : "s"));
  }
  const std::vector<std::string> backends = ranks.all_gather(device.plugin().name);
  if (const auto other = std::ranges::adjacent_find(backends, std::not_equal_to());
      other != backends.end()) {
    fail(ExitCode::backend_unavailable,
         "some ranks have chosen the {} plugin, and others {}; name one with --backend", other[0],
         other[1]);
  }
  const auto broadcast = [](void* context, void* bytes, uint64_t size) noexcept -> ThStatus {
    const char* problem =
        static_cast<Ranks*>(context)->broadcast_unannounced({static_cast<char*>(bytes), size});
    return problem == nullptr ? TH_OK : TH_DEVICE_ERROR;
  };
  const Watchdog::Watch watch = ranks.watch();
  device.join({sizeof(ThRanks), static_cast<int32_t>(ranks.rank().index),
               static_cast<int32_t>(ranks.rank().count), &ranks, broadcast});
}

std::optional<ThMemoryEstimate> Setup::estimate_memory(const sdk::CompileOptions& options) const {
  const sdk::Program& program = model.program;
  const auto estimate = [&](const sdk::Program& stage_program,
                            const sdk::CompileOptions& its_options) {
    std::optional<ThMemoryEstimate> own = device.preflight(stage_program, its_options);
    if (own && device.info().is_host_cpu != 0 && sdk::field_text(own->backend) == "native" &&
        !ranks.are_several())
      own->workspace_bytes += bytes_kept_on_host(config, dataset);
    return with_share_of_ram(own, ranks.neighbours().size());
  };
  const std::optional<ThMemoryEstimate> first = estimate(program, options);
  if (!first || !quantizes()) return first;
  const auto total = [](const ThMemoryEstimate& each) {
    return each.parameter_bytes + each.gradient_bytes + each.optimizer_bytes +
           each.activation_bytes + each.workspace_bytes;
  };
  const ThMemoryEstimate second =
      estimate(rounded(program), stage_options(options, sdk::field_text(first->backend)))
          .value_or(*first);
  return total(second) > total(*first) ? second : *first;
}

Preflight Setup::preflight(Preflight::Estimator estimator) const {
  return {config, model.program, loader_workers(config.num_workers, device),
          config.quantization != 0, std::move(estimator)};
}

Weights Setup::first_weights() const {
  if (trained) return trained->weights_for(model.program);
  return starting_weights(
      config, model, dataset,
      imported ? fit_model(*imported, config, dataset).weights : initial_weights(model));
}

Json Setup::review_target() const {
  return trained ? Json() : trainhost::review_target({config, config, dataset}, model, config);
}

sdk::PrecisionRequest Setup::precision_request() const {
  return {unless("auto", config.precision), config.native_amp};
}

sdk::CompileOptions Setup::requested_options() const {
  sdk::CompileOptions options;
  if (config.compile_model)
    options.effort = *config.compile_model ? TH_COMPILE_BEST : TH_COMPILE_NEVER;
  options.backend = unless("auto", config.compile_backend);
  options.mode = unless("default", config.compile_mode);
  options.usual_groups = step_groups(model.groups, config.learning_rate, config.weight_decay);
  return options;
}

std::vector<PlannedBatch> Setup::choose_batches(const Preflight& preflight,
                                                sdk::CompileOptions& options) const {
  const bool needs_two = needs_two_samples(model.program);
  const int64_t samples = std::ssize(dataset.training);
  const int64_t size = config.batch_size
                           ? *config.batch_size
                           : std::max<int64_t>(least_of(ranks, preflight.automatic_batch(samples)),
                                               needs_two ? 2 : 1);
  if (needs_two && size == 1) {
    config.reject("training.batch_size",
                  "a batch_norm of this model sees one value a channel in a sample, so it needs "
                  "batches of 2 or more");
  }
  std::vector<PlannedBatch> batches =
      plan_batches(samples, size, config.is_lbfgs() ? samples : config.gradient_accumulation_steps,
                   needs_two, ranks.rank());
  if (!config.batch_size) logger().info("batch    {}, so an epoch has {}", size, batches.size());
  if (batches.back().samples > size) {
    logger().warn("the last batch has one sample, too few for batch_norm; it joins the one before");
  }
  if (std::ssize(batches) < config.gradient_accumulation_steps) {
    logger().warn(
        "an epoch has {} batches, fewer than gradient_accumulation_steps ({}); it makes one update "
        "from its {} samples",
        batches.size(), config.gradient_accumulation_steps, samples);
  }
  warn_of_slow_average(config, std::ranges::count_if(batches, &PlannedBatch::ends_update));
  const Rank last{ranks.rank().count - 1, ranks.rank().count};
  if (share_of(batches.front().samples, last, needs_two).samples == 0) {
    logger().warn(
        "a batch of {} leaves some of the {} ranks idle; training.batch_size is that of all the "
        "ranks together",
        batches.front().samples, last.count);
  }
  options.usual_samples = batches.front().own.samples;
  options.max_samples = largest_share(batches, model.program, ranks);
  return batches;
}

sdk::CompileOptions Setup::stage_options(const sdk::CompileOptions& first,
                                         std::string_view first_backend) const {
  sdk::CompileOptions usual = usual_stage_options(first, first_backend);
  if (first.backend != first_backend) return usual;
  sdk::CompileOptions named = usual;
  named.backend = first.backend;
  const auto own = device.estimate_time(model.program, named);
  const auto other = device.estimate_time(model.program, usual);
  return own && other && own->start_seconds <= other->start_seconds ? named : usual;
}

sdk::CompileOptions with_samples(sdk::CompileOptions options, int64_t samples) {
  options.max_samples = options.usual_samples = samples;
  return options;
}

}  // namespace trainhost
