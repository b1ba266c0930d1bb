#include "commands/conformance/cases.hpp"

#include <numeric>

#include "base/failure.hpp"
#include "base/installation.hpp"
#include "config/yaml.hpp"
#include "model/quantized_rewrite.hpp"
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

Case read_case(const Setting& entry) {
  std::vector<std::string> overrides;
  if (const Setting* task = entry.find("task"))
    overrides.push_back("common.task_type=" + task->text);
  if (const Setting* training = entry.find("training")) {
    for (const Setting& key : training->items)
      overrides.push_back(fmt::format("training.{}={}", key.key, yaml_flow(key)));
  }
  Case result;
  result.name = entry.key;
  result.config = load_config(file_of("config.yaml"), overrides);
  result.parts = integers(entry.find("parts"), {5});
  const Setting* layers = entry.find("layers");
  result.model = build_model(layers != nullptr ? *layers : result.config.layers.value_or(Setting()),
                             integers(entry.find("shape"), {4}), kAnswers, result.config);
  if (const Setting* bits = entry.find("weight_bits")) {
    const sdk::Program& program = result.model.program;
    const Scheme scheme = uniform_scheme(program, result.config, bits->as_integer(2, 8));
    result.model = adopt_program(
        with_fake_quantization({program, initial_weights(result.model)}, scheme).program,
        result.config);
  }
  return result;
}

void add_numbers(const TensorFile& file, Case& into) {
  const auto numbers = [&](const std::string& what) {
    const auto found = file.tensors.find(into.name + "/" + what);
    if (found == file.tensors.end()) {
      reject("{}: has no {} for {}; install trainhost again",
             file_of("expected.safetensors").string(), what, into.name);
    }
    return found->second.floats().value_or(std::vector<float>());
  };
  for (const char* what : {"output", "loss", "norm", "gradient", "end", "slots"})
    into.expected[what] = numbers(what);
  into.inputs = numbers("input");
  into.targets = numbers("target");
  into.labels.assign(into.targets.begin(), into.targets.end());
  const std::vector<float> start = numbers("start");
  size_t next = 0;
  for (const sdk::Variable& variable : into.model.program.variables) {
    for (float& weight : into.start.emplace_back(sdk::element_count(variable.shape)))
      weight = start.at(next++);
  }
}

}  // namespace

int64_t Case::samples() const {
  return std::reduce(parts.begin(), parts.end());
}

std::vector<Case> value_cases() {
  const Setting table = read_yaml_file(file_of("cases.yaml"));
  const TensorFile file =
      read_tensor_file(file_of("expected.safetensors"), "install trainhost again");
  std::vector<Case> cases;
  for (const Setting& entry : member(table, "values").items)
    add_numbers(file, cases.emplace_back(read_case(entry)));
  return cases;
}

Case memory_case(const std::string& name) {
  return read_case(member(member(read_yaml_file(file_of("cases.yaml")), "memory"), name));
}

}  // namespace trainhost::conformance
