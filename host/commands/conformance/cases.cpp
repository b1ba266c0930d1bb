#include "commands/conformance/cases.hpp"

#include <algorithm>
#include <numeric>

#include "base/failure.hpp"
#include "base/installation.hpp"
#include "commands/conformance/draws.hpp"
#include "config/yaml.hpp"
#include "model/quantized_rewrite.hpp"
#include "model/rewriting.hpp"
#include "model/zoo.hpp"
#include "store/tensor_file.hpp"

namespace trainhost::conformance {
namespace {

constexpr int64_t kAnswers = 3;
constexpr int64_t kLargest = int64_t{1} << 31;

std::filesystem::path file_of(const char* name) {
  return installed_data("conformance") / name;
}

const Setting& member(const Setting& map, const std::string& key) {
  const Setting* found = map.find(key);
  if (found == nullptr) map.reject(key + " is missing; install trainhost again");
  return *found;
}

std::vector<int64_t> integers(const Setting* list, std::vector<int64_t> absent) {
  if (list == nullptr) return absent;
  std::vector<int64_t> numbers;
  for (const Setting& item : list->as_list()) numbers.push_back(item.as_integer(1, kLargest));
  return numbers;
}

int64_t integer(const Setting* number, int64_t absent) {
  return number == nullptr ? absent : number->as_integer(1, kLargest);
}

Config config_of(const Setting& entry, const Setting* usual_training) {
  std::map<std::string, std::string> keys;
  for (const Setting* training : {usual_training, entry.find("training")}) {
    if (training == nullptr) continue;
    for (const Setting& key : training->items) keys["training." + key.key] = yaml_flow(key);
  }
  if (const Setting* task = entry.find("task")) keys["common.task_type"] = task->text;
  std::vector<std::string> overrides;
  overrides.reserve(keys.size());
  for (const auto& [key, value] : keys) overrides.push_back(fmt::format("{}={}", key, value));
  return load_config(file_of("config.yaml"), overrides);
}

Case read_case(const Setting& entry, const Setting* usual_training = nullptr,
               const Setting* layers = nullptr) {
  Case result;
  result.name = entry.key;
  result.config = config_of(entry, usual_training);
  result.parts = integers(entry.find("parts"), {5});
  result.short_batch = integer(entry.find("short_batch"), 0);
  if (layers == nullptr) layers = entry.find("layers");
  result.model = build_model(layers != nullptr ? *layers : result.config.layers.value_or(Setting()),
                             integers(entry.find("shape"), {4}),
                             integer(entry.find("answers"), kAnswers), result.config);
  if (const Setting* bits = entry.find("weight_bits")) {
    const sdk::Program& program = result.model.program;
    const Scheme scheme = uniform_scheme(program, result.config, bits->as_integer(2, 8));
    result.model = adopt_program(
        with_fake_quantization({program, initial_weights(result.model)}, scheme).program,
        result.config);
  }
  return result;
}

void add_expected(const TensorFile& file, Case& into) {
  const std::string prefix = into.name + "/";
  for (const auto& [name, tensor] : file.tensors) {
    if (name.starts_with(prefix))
      into.expected[name.substr(prefix.size())] = tensor.floats().value_or(std::vector<float>());
  }
  if (into.expected.empty()) {
    reject("{}: has nothing for {}; install trainhost again",
           file_of("expected.safetensors").string(), into.name);
  }
}

void add_stored_data(Case& into) {
  into.inputs = into.expected.at("input");
  into.targets = into.expected.at("target");
  const std::vector<float>& start = into.expected.at("start");
  size_t next = 0;
  for (const sdk::Variable& variable : into.model.program.variables) {
    for (float& weight : into.start.emplace_back(sdk::element_count(variable.shape)))
      weight = start.at(next++);
  }
}

void add_drawn_data(const Setting& entry, Case& into) {
  const sdk::Program& program = into.model.program;
  const auto seed = static_cast<uint32_t>(into.expected.at("seed").at(0));
  const auto count_of = [&](int32_t value) {
    return into.samples() * sdk::element_count(program.values[value].shape);
  };
  int64_t classes =
      into.config.task.predicts_labels() ? integer(entry.find("answers"), kAnswers) : 0;
  if (into.config.task.is_multilabel()) classes = 2;
  into.inputs = drawn_inputs(seed, count_of(program.inputs[0]));
  into.targets = drawn_targets(seed, count_of(program.targets[0]), classes);
  into.start = drawn_weights(seed, program);
}

bool is_meant_for(const Setting& row, const std::string& model) {
  const Setting* words = row.find("names_with");
  return words == nullptr || std::ranges::any_of(words->items, [&](const Setting& word) {
           return model.find(word.text) != std::string::npos;
         });
}

}  // namespace

int64_t Case::samples() const {
  return std::reduce(parts.begin(), parts.end());
}

std::vector<int64_t> Case::parts_of(int64_t update) const {
  return is_short(update) ? std::vector{short_batch} : parts;
}

std::vector<Case> value_cases() {
  const Setting table = read_yaml_file(file_of("cases.yaml"));
  const TensorFile file =
      read_tensor_file(file_of("expected.safetensors"), "install trainhost again");
  std::vector<Case> cases;
  for (const std::string section : {"values", "sizes", "primitives"}) {
    for (const Setting& entry : member(table, section).items) {
      const bool is_large = entry.find("short_batch") != nullptr;
      Case& own = cases.emplace_back(
          read_case(entry, is_large ? &member(table, "training_of_sizes") : nullptr));
      own.section = section;
      add_expected(file, own);
      is_large ? add_drawn_data(entry, own) : add_stored_data(own);
      if (section == "primitives") own.model.program = in_primitives(own.model.program);
    }
  }
  for (Case& each : cases) each.labels.assign(each.targets.begin(), each.targets.end());
  return cases;
}

sdk::Program in_primitives(const sdk::Program& program) {
  return lowered_unless(program, [](const sdk::Node& /*node*/) { return false; }).program;
}

Case memory_case(const std::string& name) {
  return read_case(member(member(read_yaml_file(file_of("cases.yaml")), "memory"), name));
}

std::vector<Case> zoo_cases() {
  const Setting table = read_yaml_file(file_of("cases.yaml"));
  std::vector<Case> cases;
  for (const ZooModel& model : zoo_models(installed_data("models"))) {
    for (const Setting& row : member(table, "zoo").items) {
      if (!is_meant_for(row, model.name)) continue;
      try {
        cases.emplace_back(read_case(row, nullptr, &model.layers)).name = model.name;
        break;
      } catch (const Failure&) {
        continue;  // its layers do not fit this row's samples
      }
    }
  }
  return cases;
}

}  // namespace trainhost::conformance
