#include "store/torch_model.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "model/rewriting.hpp"
#include "store/tensor_file.hpp"

namespace trainhost {
namespace {

constexpr uintmax_t kMostModelBytes = 1ULL << 31U;
constexpr size_t kMostGraphBytes = 1U << 25U;
constexpr size_t kMostModelInputs = 64;
constexpr size_t kLongestModelName = 1000;
constexpr int kDeepestGraph = 6;

// A graph that no save_model wrote.
class DamagedGraph : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Its objects are trees, in which a key is found quickly however many there are.
using GraphJson = nlohmann::json;

// nlohmann's own callback takes quadratic time in a list of objects.
void check_nesting(std::string_view text) {
  int depth = 0;
  bool is_quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') is_quoted = !is_quoted;
    if (text[i] == '\\') ++i;
    if (is_quoted || i >= text.size()) continue;
    if (text[i] == ']' || text[i] == '}') --depth;
    if ((text[i] == '[' || text[i] == '{') && ++depth > kDeepestGraph)
      throw DamagedGraph("it is nested too deeply");
  }
}

const GraphJson::array_t& graph_list(const GraphJson& json) {
  return json.get_ref<const GraphJson::array_t&>();
}

std::string graph_text(const GraphJson& json) {
  std::string name = json;
  const auto is_control = [](unsigned char letter) { return letter < ' ' || letter == 0x7F; };
  if (name.empty() || name.size() > kLongestModelName || std::ranges::any_of(name, is_control))
    throw DamagedGraph(fmt::format("a name must have 1 to {} printable bytes", kLongestModelName));
  return name;
}

sdk::Shape graph_integers(const GraphJson& json) {
  sdk::Shape numbers;
  for (const GraphJson& number : graph_list(json)) {
    // So that no sum or product of two overflows.
    if (!number.is_number_integer() || std::abs(number.get<double>()) > kMostSampleElements)
      throw DamagedGraph("a size is no whole number within 2^31");
    numbers.push_back(number);
  }
  return numbers;
}

sdk::Attribute graph_attribute(const GraphJson& json) {
  if (json.is_string()) return json.get<std::string>();
  if (std::ranges::any_of(graph_list(json), &GraphJson::is_number_float))
    return json.get<std::vector<double>>();
  return graph_integers(json);
}

class GraphReader {
 public:
  GraphReader(const TensorFile& file, const std::string& name) : file_(file), name_(name) {}

  ImportedModel read(const GraphJson& graph) {
    const GraphJson::array_t& inputs = graph_list(graph.at("inputs"));
    if (inputs.empty() || inputs.size() > kMostModelInputs)
      reject("{}: has {} inputs, and a model may have 1 to {}", name_, inputs.size(),
             kMostModelInputs);
    for (const GraphJson& input : inputs) add_input(input);
    for (const GraphJson& variable : graph_list(graph.at("variables"))) add_variable(variable);
    for (const GraphJson& call : graph_list(graph.at("calls"))) add_call(call);
    Traced output = value(graph.at("output"));
    if (output.shape.empty() || output.shape[0] != 1 || tracer_.is_shared(output))
      throw DamagedGraph("its output is none of a sample's");
    output.shape.erase(output.shape.begin());
    program_.outputs = {tracer_.store(output)};
    prune(program_);
    return std::move(model_);
  }

 private:
  void add_input(const GraphJson& entry) {
    const ImportedModel::Input input{graph_text(entry.at("name")),
                                     graph_integers(entry.at("shape")), entry.at("integer")};
    if (std::ranges::count(model_.inputs, input.name, &ImportedModel::Input::name) > 0)
      throw DamagedGraph("two inputs are called " + quote(input.name));
    Traced batch = tracer_.input(input.name, input.shape);
    program_.inputs.push_back(batch.value);
    model_.inputs.push_back(input);
    sdk::Shape shape = input.shape;
    shape.insert(shape.begin(), 1);
    values_.push_back(Tracer::reshape(batch, shape));
  }

  void add_variable(const GraphJson& entry) {
    const std::string name = graph_text(entry.at("name"));
    const auto found = file_.tensors.find(name);
    if (found == file_.tensors.end() || !variable_names_.insert(name).second)
      throw DamagedGraph(quote(name) + " is missing, or is listed twice");
    const sdk::Shape& shape = found->second.shape;
    std::optional<std::vector<float>> numbers = found->second.floats();
    if (!numbers || !std::ranges::all_of(*numbers, [](float x) { return std::isfinite(x); }))
      reject("{}: {} must hold finite real numbers; save the module again", name_, quote(name));
    program_.variables.push_back({.name = name,
                                  .shape = shape.empty() ? sdk::Shape{1} : shape,
                                  .is_parameter = entry.at("parameter"),
                                  .is_frozen = entry.at("frozen")});
    model_.network.weights.push_back(std::move(*numbers));
    tracer_.name_nodes(name);
    const auto index = static_cast<int32_t>(program_.variables.size() - 1);
    values_.push_back(Tracer::reshape(tracer_.variable(index), shape));
  }

  void add_call(const GraphJson& call) {
    const std::string op = call.at("op");
    std::vector<Traced> operands;
    for (const GraphJson& operand : graph_list(call.at("operands")))
      operands.push_back(operand.is_null() ? Traced() : value(operand));
    sdk::Attributes attributes;
    for (const auto& [key, attribute] : call.at("attributes").get_ref<const GraphJson::object_t&>())
      attributes[key] = graph_attribute(attribute);
    const sdk::Shape shape = graph_integers(call.at("shape"));
    tracer_.name_nodes(graph_text(call.at("name")));
    try {
      const Traced result = tracer_.call(op, std::move(operands), std::move(attributes));
      // A scalar and a constant differ in their sizes of 1 alone.
      sdk::Shape given = result.shape;
      sdk::Shape wanted = shape;
      std::erase(given, 1);
      std::erase(wanted, 1);
      if (given != wanted)
        throw TraceError("it gives {}, and not {}", sdk::describe(result.shape),
                         sdk::describe(shape));
      values_.push_back(Tracer::reshape(result, shape));
    } catch (const TraceError& error) {
      reject("{}: {} cannot be imported: {}\n  at {}", name_, quote(op), error.what(),
             graph_text(call.at("source")));
    }
  }

  const Traced& value(const GraphJson& index) const {
    if (!index.is_number_unsigned() || index.get<size_t>() >= values_.size())
      throw DamagedGraph("an operand is no earlier value");
    return values_[index.get<size_t>()];
  }

  const TensorFile& file_;
  const std::string& name_;
  ImportedModel model_;
  sdk::Program& program_ = model_.network.program;
  Tracer tracer_{program_};
  std::vector<Traced> values_;
  std::set<std::string> variable_names_;
};

}  // namespace

ImportedModel parse_torch_model(const TensorFile& file, const std::string& name) {
  const auto format = file.metadata.find(kModelFormatKey);
  const auto graph = file.metadata.find(kModelGraphKey);
  if (format == file.metadata.end() || graph == file.metadata.end()) {
    reject(
        "{}: holds weights but no model; write it with trainhost.save_model(module, example, "
        "path)",
        name);
  }
  if (format->second != kModelFormat) {
    reject("{}: has the model format {}, and this trainhost reads {}; use a later one", name,
           quote(format->second), kModelFormat);
  }
  if (graph->second.size() > kMostGraphBytes)
    reject("{}: its graph takes more than {} MiB; make it smaller", name, kMostGraphBytes >> 20U);
  const auto damaged = [&](const std::exception& error) {
    return fmt::format("{}: its graph is damaged ({}); save the module again", name, error.what());
  };
  try {
    check_nesting(graph->second);
    return GraphReader(file, name).read(GraphJson::parse(graph->second));
  } catch (const GraphJson::exception& error) {
    reject("{}", damaged(error));
  } catch (const DamagedGraph& error) {
    reject("{}", damaged(error));
  } catch (const TraceError& error) {
    reject("{}", damaged(error));
  }
}

void check_model_size(uintmax_t bytes, const std::string& name) {
  if (bytes > kMostModelBytes)
    reject("{}: is larger than the {} GiB that a model may take", name, kMostModelBytes >> 30U);
}

ImportedModel read_torch_model(const std::filesystem::path& path) {
  std::error_code unknown;
  const uintmax_t size = std::filesystem::file_size(path, unknown);
  if (!unknown) check_model_size(size, path.string());
  return parse_torch_model(read_tensor_file(path), path.string());
}

}  // namespace trainhost
