#include "store/onnx/translation.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "model/rewriting.hpp"
#include "store/onnx/call.hpp"
#include "store/onnx/patterns.hpp"

namespace trainhost::onnx_import {
namespace {

using onnx_file::Graph;
using onnx_file::Node;

// The numbers that may be computed on the host, besides some copies of each of the file's own.
constexpr double kFoldedNumbers = 0x1p25;
constexpr double kFoldedCopies = 8;

const OpTable& all_ops() {
  static const OpTable table = [] {
    OpTable ops = elementwise_ops();
    for (const auto more : {shape_ops, indexing_ops, layer_ops, window_ops, recurrent_ops})
      ops.merge(more());
    return ops;
  }();
  return table;
}

double count_numbers(const Graph& graph) {
  size_t count = 0;
  for (const Known& tensor : graph.initializers) count += tensor->values.size();
  for (const Node& node : graph.nodes) {
    for (const auto& [name, attribute] : node.attributes)
      count += attribute.tensor ? attribute.tensor->values.size() : 0;
  }
  return static_cast<double>(count);
}

// The innermost frame that is not in an installed package, as Python or TorchScript prints it.
std::string users_line(std::string_view trace) {
  std::string_view found;
  for (const auto& part : std::views::split(trace, '\n')) {
    const std::string_view line = trimmed({part.begin(), part.end()});
    const bool is_python = line.starts_with("File \"");
    if (line.find("-packages/") != std::string_view::npos) continue;
    if (is_python || (found.empty() && line.find(".py(") != std::string_view::npos)) found = line;
  }
  std::string text(found.substr(0, 400));
  std::ranges::replace_if(
      text, [](unsigned char letter) { return letter < ' ' || letter == 0x7F; }, '?');
  return text.empty() ? "" : "\n  at " + text;
}

// "/features/features.0/Conv" is in the module features.0.
std::string module_of(const Node& node) {
  const size_t end = node.name.rfind('/');
  if (end == 0 || end == std::string::npos)
    return plain_name(node.name.empty() ? node.op : node.name);
  std::string path;
  std::string last;
  for (const auto& part :
       std::views::split(std::string_view(node.name).substr(0, std::min<size_t>(end, 1000)), '/')) {
    const std::string own(part.begin(), part.end());
    path += !last.empty() && own.starts_with(last + ".") ? own.substr(last.size()) : "." + own;
    last = own;
  }
  return plain_name(path);
}

// The user's name for it, where its weights still have theirs.
std::string layer_name(const Node& node, const std::vector<Value>& inputs) {
  for (const Value& input : inputs) {
    if (!input.known || !input.known->is_stored) continue;
    const std::string& name = input.known->name;
    if (name.ends_with(".weight") || name.ends_with(".bias"))
      return plain_name(name.substr(0, name.rfind('.')));
  }
  return module_of(node);
}

// What scales or shifts the data before the first layer is preprocessing, and what is subtracted or
// divided by is a statistic. Neither is to learn.
bool operands_learn(const Node& node, const std::vector<Value>& inputs) {
  static const std::set<std::string> products{"MatMul", "Gemm", "Einsum", "PRelu",
                                              "LSTM",   "GRU",  "RNN"};
  static const std::set<std::string> joins{"Add", "Sum", "Mul", "Concat"};
  const auto is_constant = [](const Value& x) { return !x.traced.is_given(); };
  return products.contains(node.op) || std::ranges::all_of(inputs, is_constant) ||
         (joins.contains(node.op) && std::ranges::any_of(inputs, &Value::is_learned));
}

class Translation {
 public:
  Translation(const onnx_file::Model& model, int64_t batch, const std::string& file)
      : model_(model),
        file_(file),
        builder_(result_.network, batch,
                 kFoldedNumbers + (kFoldedCopies * count_numbers(model.graph))) {}

  ImportedModel run(std::vector<ImportedModel::Input> inputs, const std::string& output) {
    needed_.insert(output);
    mark_needed(model_.graph);
    // The program's own names for them are sure to be no node's.
    for (const ImportedModel::Input& input : inputs)
      scope_.values[input.name] = builder_.input(fmt::format("input {}", scope_.values.size()),
                                                 input.shape, input.is_integer);
    result_.inputs = std::move(inputs);
    add_graph(model_.graph);
    const Value last = value(output);
    if (last.known || builder_.tracer.is_shared(last.traced))
      throw TraceError("its output does not depend on its input");
    sdk::Shape shape = last.traced.shape;
    const int64_t dim = std::max<int64_t>(last.samples.dim, 0);
    if (!shape.empty() && shape[dim] == 1) shape.erase(shape.begin() + dim);
    sdk::Program& program = result_.network.program;
    program.outputs = {builder_.tracer.store(Tracer::reshape(last.traced, shape))};
    prune(program);
    make_names_unique(program);
    return std::move(result_);
  }

 private:
  void mark_needed(const Graph& graph) {
    for (const Node& node : std::views::reverse(graph.nodes)) {
      if (!is_needed(node)) continue;
      needed_.insert(node.inputs.begin(), node.inputs.end());
      for (const auto& [name, attribute] : node.attributes) {
        if (!attribute.graph) continue;
        for (const onnx_file::Port& port : attribute.graph->outputs) needed_.insert(port.name);
        mark_needed(*attribute.graph);
      }
    }
  }

  bool is_needed(const std::string& name) const { return !name.empty() && needed_.contains(name); }
  bool is_needed(const Node& node) const {
    return std::ranges::any_of(node.outputs,
                               [&](const std::string& name) { return is_needed(name); });
  }

  Value value(const std::string& name) const {
    const auto found = scope_.values.find(name);
    if (found == scope_.values.end())
      throw TraceError("no earlier node gives numbers called {}", quote(name));
    return found->second;
  }

  void add_graph(const Graph& graph) {
    for (const Known& tensor : graph.initializers) {
      if (tensor->kind != Kind::other && tensor->shape.size() <= kMostDimensions)
        scope_.values[tensor->name] = value_of(tensor);
    }
    for (const Node& node : graph.nodes) {
      if (!is_needed(node)) continue;
      try {
        const std::optional<Node> whole = fused(node, scope_);
        add_node(whole ? *whole : node);
      } catch (const TraceError& error) {
        reject("{}: the op {} of node {} cannot be imported: {}{}", file_, quote(node.op),
               quote(node.name.empty() ? node.outputs[0] : node.name), error.what(),
               users_line(node.stack_trace));
      }
      scope_.producers[node.outputs[0]] = &node;
    }
  }

  // Exporters write these for what depends on a shape.
  Value take_branch(Call& call) {
    if (!call.input(0).known) throw TraceError("its condition must not depend on the sample");
    call.ignore({"then_branch", "else_branch"});
    const auto branch =
        call.node.attributes.find(scalar_in(call.input(0)) != 0 ? "then_branch" : "else_branch");
    if (branch == call.node.attributes.end() || !branch->second.graph ||
        branch->second.graph->outputs.empty())
      throw TraceError("its branch is missing");
    const Graph& graph = *branch->second.graph;
    add_graph(graph);
    for (const auto& port : std::span(graph.outputs).subspan(1))
      call.more.push_back(value(port.name));
    return value(graph.outputs[0].name);
  }

  void add_node(const Node& node) {
    const auto op = all_ops().find(node.op);
    if (op == all_ops().end() && node.op != "If") {
      const bool is_quantized =
          node.op.find("uantize") != std::string::npos || node.op.starts_with("QLinear");
      throw TraceError("{}", is_quantized ? "the model is quantized already; give its float form"
                                          : "trainhost lacks it; write that part with other ops");
    }
    Call call{builder_, node, model_.opset, {}, {}};
    for (const std::string& name : node.inputs)
      call.inputs.push_back(name.empty() ? Value() : value(name));
    for (const std::string& name : node.outputs) call.is_wanted.push_back(is_needed(name));
    builder_.begin(layer_name(node, call.inputs), operands_learn(node, call.inputs));
    const Value first = node.op == "If" ? take_branch(call) : op->second(call);
    for (const auto& [name, attribute] : node.attributes) {
      if (!call.read.contains(name))
        throw TraceError("its attribute {} is not supported", quote(name));
    }
    const bool is_learned =
        builder_.made_parameter() || std::ranges::any_of(call.inputs, &Value::is_learned);
    call.more.insert(call.more.begin(), first);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!call.wants(i)) continue;
      if (i >= call.more.size() || !call.more[i].is_given())
        throw TraceError("its output {} is not supported", i);
      Value& output = call.more[i];
      if (output.shape.size() > kMostDimensions)
        throw TraceError("a tensor may have {} dimensions", kMostDimensions);
      if (output.known) output.known = of_its_kind(output);
      output.is_learned = output.is_learned || (is_learned && !output.known);
      if (!scope_.values.try_emplace(node.outputs[i], output).second)
        throw TraceError("an earlier tensor is also called {}", quote(node.outputs[i]));
    }
  }

  // A cast or a comparison changes what a known tensor's numbers are taken for.
  Known of_its_kind(const Value& x) {
    const Kind kind = x.is_integer ? Kind::integer : Kind::real;
    if (x.known->kind == kind) return x.known;
    Tensor copy = builder_.folder.blank(x.shape, {{}, {}, kind});
    copy.values = x.known->values;
    return std::make_shared<Tensor>(std::move(copy));
  }

  // Among the variables that are left, since a fused node's parts had some too.
  static void make_names_unique(sdk::Program& program) {
    std::set<int32_t> done;
    std::map<std::string, int> uses;
    for (const sdk::Node& node : program.nodes) {
      for (const int32_t index : node.variables) {
        if (!done.insert(index).second) continue;
        std::string& name = program.variables[index].name;
        const std::string wanted = name;
        while (!uses.try_emplace(name, 1).second)
          name = fmt::format("{}_{}", wanted, ++uses[wanted]);
      }
    }
  }

  const onnx_file::Model& model_;
  const std::string& file_;
  ImportedModel result_;
  Builder builder_;
  Scope scope_;
  std::unordered_set<std::string> needed_;
};

}  // namespace

ImportedModel translate(const onnx_file::Model& model, std::vector<ImportedModel::Input> inputs,
                        const std::string& output, int64_t batch, const std::string& file) try {
  return Translation(model, batch, file).run(std::move(inputs), output);
} catch (const TraceError& error) {
  reject("{}: cannot be imported: {}", file, error.what());
}

}  // namespace trainhost::onnx_import
