#include "store/transfer.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/json.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "store/run_folder.hpp"
#include "store/weights_file.hpp"

namespace trainhost {
namespace {

using Tensors = std::map<std::string, TensorFile::Tensor>;

constexpr const char* kInitFromKey = "training.init_from";

TensorFile read_start(const TrainingSettings& config) {
  const std::filesystem::path path = weights_path(config.init_from);
  std::error_code unreadable;
  if (!std::filesystem::is_regular_file(path, unreadable)) {
    config.reject(
        kInitFromKey,
        fmt::format("there is no file {}; give a run folder or a safetensors file", path.string()));
  }
  if (std::ranges::count(std::array{".pt", ".pth", ".ckpt", ".bin"}, path.extension()) > 0) {
    config.reject(kInitFromKey,
                  "a pickle is not read, since it can run code; save the weights with "
                  "safetensors.torch.save_file(model.state_dict(), \"model.safetensors\")");
  }
  return read_tensor_file(path);
}

std::string without_last_dot(const std::string& text) {
  return text.ends_with('.') ? text.substr(0, text.size() - 1) : text;
}

// The longest entry of training.init_rename that fits decides, whatever their order.
std::string renamed(const std::string& name, std::span<const Setting> renames,
                    std::vector<bool>& is_used) {
  std::optional<size_t> longest;
  size_t length = 0;
  for (size_t i = 0; i < renames.size(); ++i) {
    const std::string theirs = without_last_dot(renames[i].key);
    if (name != theirs && !name.starts_with(theirs + ".")) continue;
    is_used[i] = true;
    if (longest && theirs.size() <= length) continue;
    longest = i;
    length = theirs.size();
  }
  if (!longest) return name;
  const Setting& ours = renames[*longest];
  if (ours.kind == Setting::Kind::null || ours.is(""))
    return name.substr(std::min(name.size(), length + 1));
  return without_last_dot(ours.as_text()) + name.substr(length);
}

Tensors offered_tensors(const TrainingSettings& config, const TensorFile& file) {
  const std::vector<Setting> renames = config.init_rename.value_or(Setting()).items;
  std::vector<bool> is_used(renames.size());
  const bool is_checkpoint = file.metadata.contains("trainhost.training");
  Tensors tensors;
  for (const auto& [name, tensor] : file.tensors) {
    // Batch norm has no use for its count, since its momentum is fixed.
    if (name.ends_with(".num_batches_tracked") ||
        (is_checkpoint && name.find('/') != std::string::npos))
      continue;
    const std::string own = renamed(name, renames, is_used);
    if (!tensors.emplace(own, tensor).second) {
      config.reject(
          "training.init_rename",
          fmt::format("two tensors would be called {}; rename one otherwise", quote(own)));
    }
  }
  for (size_t i = 0; i < renames.size(); ++i) {
    if (!is_used[i]) renames[i].reject("no tensor of the file starts so; remove this");
  }
  return tensors;
}

// Marks the variables that start anew, and drops the tensors that the config excuses.
std::vector<bool> apply_excuses(const TrainingSettings& config, const sdk::Program& program,
                                Tensors& tensors) {
  std::vector<bool> is_fresh(program.variables.size());
  const auto excuse = [&](const std::vector<size_t>& variables) {
    for (const size_t i : variables) {
      is_fresh[i] = true;
      tensors.erase(program.variables[i].name);
    }
  };
  for (const std::string& pattern : config.init_skip) {
    const std::vector<size_t> selected = select_variables(program, pattern);
    const size_t dropped = std::erase_if(
        tensors, [&](const auto& entry) { return name_matches(entry.first, pattern); });
    if (selected.empty() && dropped == 0)
      reject_pattern(config, "training.init_skip", program, pattern);
    excuse(selected);
  }
  if (config.replace_head) excuse(head_variables(program));
  return is_fresh;
}

// An output of the same shape would load, and mean something else.
void check_labels(const TrainingSettings& config, const TensorFile& file, const Dataset& dataset) {
  const auto theirs = file.metadata.find("trainhost.labels");
  if (!config.task.predicts_labels() || theirs == file.metadata.end() ||
      theirs->second == json_text(Json(dataset.labels))) {
    return;
  }
  config.reject(
      kInitFromKey,
      fmt::format("that run's classes are {}, and this one's {}; set training.replace_head: true",
                  theirs->second.substr(0, 200), json_text(Json(dataset.labels)).substr(0, 200)));
}

// Empty if the tensor could be taken.
std::string take(const sdk::Variable& variable, Tensors& tensors, std::vector<float>& values) {
  const auto entry = tensors.extract(variable.name);
  if (entry.empty()) return fmt::format("{} is not in the file", variable.name);
  const TensorFile::Tensor& tensor = entry.mapped();
  if (tensor.shape != variable.shape) {
    return fmt::format("{} is {} in the file, and {} in the model", variable.name,
                       sdk::describe(tensor.shape), sdk::describe(variable.shape));
  }
  std::optional<std::vector<float>> floats = tensor.floats();
  if (!floats) return fmt::format("{} holds whole numbers, as quantized weights do", variable.name);
  if (!std::ranges::all_of(*floats, [](float value) { return std::isfinite(value); }))
    return fmt::format("{} holds a NaN or an infinity", variable.name);
  values = std::move(*floats);
  return "";
}

}  // namespace

Weights starting_weights(const TrainingSettings& config, const Model& model, const Dataset& dataset,
                         Weights weights) {
  if (config.init_from.empty()) return weights;
  const sdk::Program& program = model.program;
  const TensorFile file = read_start(config);
  Tensors tensors = offered_tensors(config, file);
  const std::vector<bool> is_fresh = apply_excuses(config, program, tensors);
  if (!is_fresh[head_variables(program).front()]) check_labels(config, file, dataset);

  std::vector<std::string> problems;
  std::vector<std::string> fresh;
  for (size_t i = 0; i < weights.size(); ++i) {
    const sdk::Variable& variable = program.variables[i];
    if (is_fresh[i]) {
      fresh.push_back(variable.name);
    } else if (std::string problem = take(variable, tensors, weights[i]); !problem.empty()) {
      problems.push_back(std::move(problem));
    }
  }
  for (const auto& [name, tensor] : tensors) {
    problems.push_back(
        fmt::format("the file's {}, {}, is not in the model", name, sdk::describe(tensor.shape)));
  }
  if (constexpr size_t kShown = 20; problems.size() > kShown + 1) {
    problems[kShown] = fmt::format("and {} more", problems.size() - kShown);
    problems.resize(kShown + 1);
  }
  if (!problems.empty()) {
    config.reject(
        kInitFromKey,
        fmt::format(
            "these weights do not fit the model:\n  {}\nMatch names with training.init_rename, "
            "leave layers out with init_skip, or set replace_head: true",
            fmt::join(problems, "\n  ")));
  }
  warn_of_other_inputs(file, weights_path(config.init_from), dataset, config);
  logger().info("start    {} tensors from {}{}", weights.size() - fresh.size(),
                weights_path(config.init_from).string(),
                fresh.empty() ? "" : fmt::format("; anew: {}", fmt::join(fresh, ", ")));
  return weights;
}

}  // namespace trainhost
