#include "model/graph.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "model/layers.hpp"

namespace trainhost {
namespace {

constexpr double kMaxSampleElements = 0x1p31;
constexpr double kMaxVariableElements = 0x1p42;
constexpr size_t kMaxNodes = 10'000;
constexpr int kMaxNesting = 32;

bool has_branches(const std::string& op) {
  return op == "residual" || op == "add" || op == "subtract" || op == "concat";
}

std::vector<std::string> all_op_names() {
  std::vector<std::string> names{"residual", "add", "subtract", "concat"};
  for (const Op& op : layer_ops()) names.push_back(op.name);
  return names;
}

void check_size(const Layer& layer, const sdk::Shape& shape, const std::string& what, double most) {
  double elements = 1;
  for (const int64_t size : shape) elements *= static_cast<double>(size);
  if (elements > most) {
    layer.reject(fmt::format("its {} {} has more than {:.0f} elements; make it smaller", what,
                             sdk::describe(shape), most));
  }
}

void give_convolution_outputs(Setting& layer) {
  const Setting* op = layer.kind == Setting::Kind::map ? layer.find("op") : nullptr;
  if (op == nullptr || !op->is("conv1d") || layer.find("out_channels") != nullptr) return;
  Setting size = *op;
  size.key = "out_channels";
  size.text = "$outputs";
  layer.items.push_back(std::move(size));
}

// The layers of each branch; a residual's first is its shortcut.
std::vector<Setting> branches_of(const Layer& layer) {
  const bool is_residual = layer.node.op == "residual";
  std::vector<std::string> known{"op", "name", is_residual ? "layers" : "branches"};
  const Setting* inner = layer.setting.find(known.back());
  if (inner == nullptr) {
    layer.reject(fmt::format("{0} is missing; write {{op: {1}, {0}: {2}}}", known.back(),
                             layer.node.op, is_residual ? "[...]" : "[[...], [...]]"));
  }
  if (layer.node.op == "concat") known.emplace_back("dim");
  if (is_residual) known.emplace_back("downsample");
  if (has_branches(layer.node.op)) layer.setting.as_map(known);
  const Setting* shortcut = layer.setting.find("downsample");
  if (is_residual)
    return {shortcut != nullptr ? *shortcut : Setting{Setting::Kind::list, "", {}, "", "", ""},
            *inner};
  if (inner->as_list().size() < 2)
    layer.reject("needs two branches or more; [] is the input itself");
  return inner->items;
}

}  // namespace

GraphBuilder::GraphBuilder(Model& model, int64_t outputs, const ModelSettings& config)
    : model_(model),
      program_(model.program),
      op_names_(all_op_names()),
      blocks_(config.blocks, op_names_, config.width),
      labels_steps_(config.task.labels_steps()) {
  for (const std::string& name : blocks_.names()) op_names_.push_back(name);
  const sdk::Shape& input = program_.values[program_.inputs[0]].shape;
  sizes_ = {
      {"outputs", outputs},
      {"input_channels", input.front()},
      {"input_length", input.back()},
      {"input_size", sdk::element_count(input)},
      {"members", config.ensemble_size},
      {"numbers", config.numeric_inputs > 0 ? config.numeric_inputs : sdk::element_count(input)}};
}

int32_t GraphBuilder::add_layers(const Setting& layers, const std::string& prefix, int32_t value) {
  size_t index = 0;
  for (const Setting& layer : layers.as_list()) value = add_layer(layer, prefix, index, value);
  return value;
}

int32_t GraphBuilder::add_layer(const Setting& written, const std::string& prefix, size_t& index,
                                int32_t value) {
  if (++depth_ > kMaxNesting) {
    written.reject(fmt::format(
        "blocks and branches are nested more than {} deep; does a block use itself?", kMaxNesting));
  }
  if (program_.nodes.size() >= kMaxNodes)
    written.reject(fmt::format("a model may have {} layers at most", kMaxNodes));
  const sdk::Shape shape = program_.values[value].shape;
  sizes_["channels"] = shape.front();
  sizes_["length"] = shape.back();
  sizes_["height"] = shape[shape.size() == 3 ? 1 : 0];
  Setting setting = written;
  if (labels_steps_) give_convolution_outputs(setting);
  evaluate_sizes(setting, sizes_);

  const Setting* op = setting.kind == Setting::Kind::map ? setting.find("op") : &setting;
  if (op == nullptr || op->kind != Setting::Kind::scalar) {
    setting.reject("expected a layer such as `relu` or `{op: linear, out_features: 8}`");
  }
  Layer layer{.setting = setting, .input = shape, .task_outputs = sizes_.at("outputs")};
  layer.node.op = op_of(*op);
  layer.node.inputs = {value};
  if (!blocks_.contains(layer.node.op)) {
    layer.node.name = claim_name(setting, prefix, index++);
    if (std::ranges::count(op_names_, layer.node.op) == 0) {
      value = add_traced(layer);
    } else {
      value = has_branches(layer.node.op) ? add_branches(layer) : add_op(layer);
    }
  } else if (const Setting inner = blocks_.expand(layer.node.op, setting);
             setting.find("name") != nullptr) {
    value = add_layers(inner, claim_name(setting, prefix, index++) + ".", value);
  } else {
    for (const Setting& each : inner.as_list()) value = add_layer(each, prefix, index, value);
  }
  --depth_;
  return value;
}

// The composites' files are read only for a model that needs them. A block may have such a name.
std::string GraphBuilder::op_of(const Setting& op) const {
  std::vector<std::string> names = op_names_;
  if (std::ranges::none_of(names, [&](const std::string& name) { return op.is(name); }))
    std::ranges::move(traced_layer_names(), std::back_inserter(names));
  return op.as_choice(names);
}

std::string GraphBuilder::claim_name(const Setting& layer, const std::string& prefix,
                                     size_t index) {
  const Setting* given = layer.find("name");
  const std::string name = given == nullptr ? std::to_string(index) : given->as_text();
  if (name.empty() || lowercase(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.") !=
                          std::string::npos) {
    layer.reject("a name is letters, digits, _ and . only");
  }
  if (!names_.insert(prefix + name).second) {
    layer.reject("an earlier layer is also called " + name + "; rename one");
  }
  return prefix + name;
}

int32_t GraphBuilder::add_op(Layer& layer) {
  // These two act on each of several sequences alike.
  const bool has_several = layer.input.size() == 3 &&
                           (layer.node.op == "attention" || layer.node.op == "position_embedding");
  if (has_several) layer.input.erase(layer.input.begin());
  infer_layer(layer);
  if (layer.zeros_before > 0) {
    check_size(layer, layer.input, "padded input", kMaxSampleElements);
    const sdk::Attributes padding{{"padding", sdk::Shape{layer.zeros_before, 0}},
                                  {"mode", "constant"}};
    layer.node.inputs = {add_node(
        {layer.node.name + ":pad", "pad", layer.node.inputs, {}, {}, padding}, layer.input)};
  }
  check_size(layer, layer.output, "output", kMaxSampleElements);
  for (const LayerVariable& variable : layer.variables) {
    check_size(layer, variable.shape, variable.name, kMaxVariableElements);
    const std::string name = layer.node.name + "." + variable.name;
    if (!names_.insert(name).second) layer.reject(name + " is also another layer's; rename one");
    layer.node.variables.push_back(static_cast<int32_t>(program_.variables.size()));
    program_.variables.push_back({name, variable.shape, variable.is_parameter});
    model_.initializers.push_back(variable.initializer);
  }
  if (has_several) return add_by_steps(layer, program_);
  return add_node(std::move(layer.node), layer.output);
}

int32_t GraphBuilder::add_traced(Layer& layer) {
  if (!takes_branches(layer.node.op)) return add_traced_layer(layer, layer.node.inputs, model_);
  return add_traced_layer(layer, add_each_branch(layer), model_);
}

std::vector<int32_t> GraphBuilder::add_each_branch(const Layer& layer) {
  const std::string& name = layer.node.name;
  std::vector<int32_t> ends;
  for (const Setting& branch : branches_of(layer)) {
    std::string prefix = fmt::format("{}.{}.", name, ends.size());
    if (layer.node.op == "residual") prefix = name + (ends.empty() ? ".downsample." : ".");
    ends.push_back(add_layers(branch, prefix, layer.node.inputs[0]));
  }
  return ends;
}

int32_t GraphBuilder::add_branches(Layer& layer) {
  const std::string& op = layer.node.op;
  const std::string& name = layer.node.name;
  const std::vector<int32_t> ends = add_each_branch(layer);
  const sdk::Shape first = program_.values[ends[0]].shape;
  const Setting* given = layer.setting.find("dim");
  const int64_t dimension = given == nullptr ? 0 : given->as_integer(0, std::ssize(first) - 1);
  for (const int32_t end : ends) {
    const sdk::Shape& shape = program_.values[end].shape;
    sdk::Shape wanted = first;
    if (op == "concat" && shape.size() == first.size()) wanted[dimension] = shape[dimension];
    if (shape == wanted) continue;
    layer.reject(
        op == "residual"
            ? fmt::format("its layers turn {} into {}; they must keep the shape, or `downsample` "
                          "must give that too",
                          sdk::describe(first), sdk::describe(shape))
            : fmt::format("its branches give {} and {}; they must agree{}", sdk::describe(first),
                          sdk::describe(shape),
                          op == "concat" ? fmt::format(" but for dim {}", dimension) : ""));
  }
  if (op == "concat") {
    const int32_t joined = add_concat(name, ends, dimension);
    check_size(layer, program_.values[joined].shape, "output", kMaxSampleElements);
    return joined;
  }
  // The ops take two values each.
  int32_t value = ends[0];
  for (size_t next = 1; next < ends.size(); ++next) {
    sdk::Node node;
    node.name = next + 1 == ends.size() ? name : fmt::format("{}:{}", name, next);
    node.op = op == "residual" ? "add" : op;
    node.inputs = {value, ends[next]};
    value = add_node(std::move(node), first);
  }
  return value;
}

int32_t GraphBuilder::add_concat(const std::string& name, const std::vector<int32_t>& values,
                                 int64_t dimension) {
  sdk::Shape shape = program_.values[values[0]].shape;
  shape[dimension] = 0;
  for (const int32_t value : values) shape[dimension] += program_.values[value].shape[dimension];
  return add_node({name, "concat", values, {}, {}, {{"dim", std::vector{dimension}}}}, shape);
}

int32_t GraphBuilder::add_node(sdk::Node node, const sdk::Shape& shape) {
  node.outputs = {static_cast<int32_t>(program_.values.size())};
  program_.values.push_back({node.name + ":output", shape});
  return program_.nodes.emplace_back(std::move(node)).outputs[0];
}

}  // namespace trainhost
