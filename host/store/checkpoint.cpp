#include "store/checkpoint.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/format_version.hpp"
#include "base/log.hpp"
#include "base/text_file.hpp"
#include "base/url.hpp"
#include "config/keys.hpp"
#include "data/identity.hpp"
#include "store/migration.hpp"
#include "store/records.hpp"
#include "store/state_json.hpp"

namespace trainhost {
namespace {

constexpr const char* kTrainingKey = "trainhost.training";
constexpr const char* kConfigKey = "trainhost.config";
constexpr const char* kOtherWay = "or start a new run from its weights with training.init_from";

std::string lbfgs_name(const char* part, size_t index) {
  return fmt::format("lbfgs/{}/{}", part, index);
}

void add_lbfgs(const LbfgsMemory& memory, std::vector<TensorSource>& tensors) {
  const auto add = [&](const std::string& name, const std::vector<float>& values) {
    if (!values.empty()) tensors.push_back(float_source(name, {std::ssize(values)}, values));
  };
  add("lbfgs/gradient", memory.current.gradient);
  for (size_t i = 0; i < memory.pairs.size(); ++i) {
    add(lbfgs_name("move", i), memory.pairs[i].move);
    add(lbfgs_name("gradient_change", i), memory.pairs[i].gradient_change);
  }
}

}  // namespace

RunIdentity::RunIdentity(const Dataset& dataset, std::span<const PlannedBatch> batches)
    : data_digest(digest_dataset(dataset)),
      update_samples(batches.front().update_samples),
      updates_in_epoch(std::ranges::count_if(batches, &PlannedBatch::ends_update)) {}

void save_sources(const RunFolder& folder, const Dataset& dataset) {
  Json sources = Json::array();
  for (const SourceDigest& source : dataset.sources)
    sources.push_back(Json::array({source.name, source.digest}));
  replace_file(folder.sources(),
               json_text(Json{{"format_version", kFormatVersion}, {"sources", sources}}) + "\n",
               Durability::unsynced);
}

void save_checkpoint(const RunFolder& folder, const Config& config, const Dataset& dataset,
                     const sdk::Program& program, const RunIdentity& identity,
                     const Executable& executable, const TrainingState& state,
                     uint64_t metrics_bytes) {
  Metadata metadata = describe_weights(program, state.epochs, {}, dataset, config);
  metadata[kConfigKey] = config.resolved;
  metadata[kTrainingKey] = json_text(Json{{"data_digest", identity.data_digest},
                                          {"update_samples", identity.update_samples},
                                          {"updates_in_epoch", identity.updates_in_epoch},
                                          {"backend", executable.plugin_name()},
                                          {"metrics_bytes", metrics_bytes},
                                          {"state", state_json(state)}});
  std::vector<StateEntry> entries = executable.training_state();
  std::vector<TensorSource> tensors;
  for (size_t i = 0; i < program.variables.size(); ++i) {
    const sdk::Variable& variable = program.variables[i];
    entries.push_back({variable.name, sdk::kFloat32, variable.shape});
    if (state.best)
      tensors.push_back(
          float_source("best/" + variable.name, variable.shape, state.best_weights[i]));
  }
  for (const StateEntry& entry : entries) {
    tensors.push_back({entry.name, entry.dtype, entry.shape,
                       [&](char* destination) { executable.read_state(entry, destination); }});
  }
  add_lbfgs(state.lbfgs, tensors);
  write_tensor_file(folder.checkpoint(), metadata, tensors, folder.previous_checkpoint());
}

std::optional<Checkpoint> Checkpoint::find(const RunFolder& folder) {
  if (is_present(folder.checkpoint())) return Checkpoint(folder, folder.checkpoint());
  if (is_present(folder.previous_checkpoint()))
    return Checkpoint(folder, folder.previous_checkpoint());
  // Only a run that fails saves its best weights before its first checkpoint.
  if (is_present(folder.best_weights()) &&
      field(read_json_file(folder.summary()), "/status") != "failed") {
    reject("{}: is missing, so this run cannot go on; start it again with --overwrite, {}",
           folder.checkpoint().string(), kOtherWay);
  }
  return std::nullopt;
}

std::optional<Checkpoint> Checkpoint::share(std::optional<Checkpoint> found,
                                            const RunFolder& folder, Ranks& ranks) {
  if (!ranks.are_several()) return found;
  std::string content = ranks.broadcast(found ? *found->file_.content : "");
  if (found || content.empty()) return found;
  return Checkpoint(folder, parse_safetensors(std::move(content), folder.checkpoint().string()));
}

Checkpoint::Checkpoint(RunFolder folder, TensorFile whole)
    : folder_(std::move(folder)),
      path_(folder_.checkpoint()),
      file_(std::move(whole)),
      training_(Json::parse(file_.metadata.at(kTrainingKey))) {}

Checkpoint::Checkpoint(RunFolder folder, std::filesystem::path path)
    : folder_(std::move(folder)), path_(std::move(path)) {
  const bool has_spare = path_ == folder_.checkpoint() && is_present(folder_.previous_checkpoint());
  const std::string remedy =
      has_spare ? "delete it, and --resume will go on from previous.safetensors"
                : "copy it again, or start a new run from best.safetensors with training.init_from";
  file_ = read_tensor_file(path_, remedy);
  for (const char* key : {kChecksumKey, kTrainingKey, kConfigKey}) {
    if (!file_.metadata.contains(key))
      reject("{}: is damaged, since it has no {}; {}", path_.string(), key, remedy);
  }
  check_format(file_, path_);
  training_ = Json::parse(file_.metadata.at(kTrainingKey));
}

std::string Checkpoint::backend() const {
  return training_.value("backend", text_in(field(read_json_file(folder_.summary()), "/backend")));
}

ConfigValues Checkpoint::stored_config() const {
  return migrated(config_values(file_.metadata.at(kConfigKey), path_.string()),
                  check_format(file_, path_));
}

std::vector<KeyChange> Checkpoint::changes_in(const Config& config) const {
  return changed_keys(stored_config(), config_values(config.resolved, config.file.string()));
}

void Checkpoint::adapt(Config& config) const {
  const ConfigValues stored = stored_config();
  config.adopt(stored);
  if (!config.batch_size) config.set("training.batch_size", stored.at("training.batch_size"));
  std::string others;
  for (const KeyChange& change : changes_in(config)) {
    if (find_key(change.key)->on_resume == OnResume::fixed) {
      config.reject(change.key,
                    fmt::format("the run in {} has {}, so it cannot go on with {}; set it back, {}",
                                folder_.path.string(), change.before, change.after, kOtherWay));
    }
    if (!change.key.starts_with("train_logging.") && !change.key.starts_with("model."))
      others += fmt::format("\n  {} was {}, and is now {}", change.key,
                            without_secrets(change.before), without_secrets(change.after));
  }
  if (!others.empty()) logger().warn("the config has changed since the checkpoint:{}", others);
}

bool Checkpoint::has_new_objective(const Config& config) const {
  const std::set<std::string> keys{"training.weight_decay", "training.lambda_reg",
                                   "training.label_smoothing", "training.huber_delta",
                                   "training.batch_size"};
  return std::ranges::any_of(changes_in(config),
                             [&](const KeyChange& change) { return keys.contains(change.key); });
}

std::string Checkpoint::describe_data_change(const Dataset& dataset) const {
  const Json stored = Json::parse(
      is_present(folder_.sources()) ? read_bytes(folder_.sources()) : "", nullptr, false);
  std::vector<SourceDigest> before;
  for (const Json& source : field(stored, "/sources"))
    before.push_back({text_in(field(source, "/0")), text_in(field(source, "/1"))});
  if (before.empty()) return "its files or their split differ";
  const std::string change = describe_change(before, dataset.sources);
  return change.empty() ? "its files hold the same, but their order or their split differs"
                        : change;
}

void Checkpoint::check(const Config& config, const Dataset& dataset, const sdk::Program& program,
                       const RunIdentity& identity) const {
  if (training_.at("data_digest") != identity.data_digest) {
    reject("{}: was trained on other data: {}; restore the data, {}", folder_.path.string(),
           describe_data_change(dataset), kOtherWay);
  }
  if (const std::string change = describe_model_change(file_, program, config); !change.empty()) {
    const char* key = config.model_file.empty() ? "training.model_name" : "model.path";
    config.reject(config.layers ? "model.layers" : key,
                  fmt::format("the run in {} has another model: {}; set it back, {}",
                              folder_.path.string(), change, kOtherWay));
  }
  if (training_.at("update_samples") != identity.update_samples ||
      training_.at("updates_in_epoch") != identity.updates_in_epoch) {
    config.reject(
        "training.batch_size",
        fmt::format(
            "the run in {} has {} samples an update, and this makes {}; keep batch_size times "
            "gradient_accumulation_steps as it was, {}",
            folder_.path.string(), text_in(training_.at("update_samples")), identity.update_samples,
            kOtherWay));
  }
}

std::vector<float> Checkpoint::floats(const std::string& name) const {
  const auto found = file_.tensors.find(name);
  if (found == file_.tensors.end()) return {};
  return found->second.floats().value_or(std::vector<float>());
}

void Checkpoint::restore_device_state(const sdk::Program& program, Executable& executable) const {
  std::set<std::string> unused;
  for (const auto& [name, tensor] : file_.tensors) {
    const bool is_hosts = name.starts_with("best/") || name.starts_with("lbfgs/") ||
                          std::ranges::count(program.variables, name, &sdk::Variable::name) > 0;
    if (!is_hosts) unused.insert(name);
  }
  std::vector<std::string> missing;
  for (const StateEntry& entry : executable.training_state()) {
    const auto found = file_.tensors.find(entry.name);
    if (found == file_.tensors.end() || found->second.shape != entry.shape ||
        dtype_name(found->second.dtype) != dtype_name(entry.dtype)) {
      missing.push_back(entry.name);
      continue;
    }
    const std::vector<char> aligned(found->second.bytes.begin(), found->second.bytes.end());
    executable.write_state(entry, aligned.data());
    unused.erase(entry.name);
  }
  if (!missing.empty())
    logger().warn("{}: has no {}, so that starts anew", path_.string(), fmt::join(missing, ", "));
  if (!unused.empty())
    logger().warn("{}: this backend and precision have no use for {}", path_.string(),
                  fmt::join(unused, ", "));
}

TrainingState Checkpoint::restore(const Config& config, const sdk::Program& program,
                                  Executable& executable) const {
  TrainingState state = state_from(training_.at("state"));
  for (const sdk::Variable& variable : program.variables) {
    const auto whole = [&](const std::string& name) {
      std::vector<float> values = floats(name);
      if (std::ssize(values) != sdk::element_count(variable.shape)) {
        reject("{}: has no tensor {} of shape {}; restore the model, {}", path_.string(), name,
               sdk::describe(variable.shape), kOtherWay);
      }
      return values;
    };
    executable.write_state(variable.name, variable.shape, whole(variable.name));
    if (state.best) state.best_weights.push_back(whole("best/" + variable.name));
  }
  restore_device_state(program, executable);
  state.lbfgs.current.gradient = floats("lbfgs/gradient");
  for (size_t i = 0; file_.tensors.contains(lbfgs_name("move", i)); ++i)
    state.lbfgs.pairs.push_back(
        {floats(lbfgs_name("move", i)), floats(lbfgs_name("gradient_change", i))});
  if (has_new_objective(config)) state.lbfgs = {};
  logger().info("resume   after step {} and {} whole epochs, from {}", state.global_step,
                state.epochs, path_.string());
  return state;
}

}  // namespace trainhost
