#include "model/tracer.hpp"

#include <trainhost/sdk/error.hpp>
#include <trainhost/sdk/primitives.hpp>

#include <algorithm>
#include <cmath>

#include "base/failure.hpp"
#include "model/attributes.hpp"
#include "model/primitive_shapes.hpp"
#include "model/shortcuts.hpp"
#include "model/steps.hpp"

namespace trainhost {
namespace {

// A recurrence that is decomposed takes about 20 a step.
constexpr size_t kMostTracedNodes = 200'000;
constexpr size_t kMostTracingWork = 40'000'000;  // a few seconds
constexpr int kDeepestComposite = 16;

sdk::Shape stored_form(const sdk::Shape& shape) {
  return shape.empty() ? sdk::Shape{1} : shape;
}

std::vector<sdk::Shape> shapes_of(std::span<const Traced> operands) {
  std::vector<sdk::Shape> shapes;
  for (const Traced& operand : operands) {
    if (operand.is_given()) shapes.push_back(operand.shape);
  }
  return shapes;
}

// The dimensions from the first that a node names to the end, and at least `rank`.
size_t named_rank(const sdk::Node& node, size_t dimensions, size_t rank) {
  for (const char* name : {"dim", "dims"}) {
    if (node.attributes.contains(name) && !node.integers(name).empty())
      rank = std::max(rank, dimensions - static_cast<size_t>(node.integers(name)[0]));
  }
  return rank;
}

// The output of one of ABI 1.0's layers, if it has just these variables.
std::optional<sdk::Shape> infer_plain_layer(const Op& op, sdk::Node& node, const sdk::Shape& input,
                                            const std::vector<sdk::Variable>& variables) try {
  const Setting nowhere;
  Layer layer{.setting = nowhere, .input = input, .node = node};
  std::erase_if(layer.node.attributes, [&](const auto& entry) {
    return entry.first != "stream" &&
           std::ranges::count(op.arguments, entry.first, &Argument::name) == 0;
  });
  op.infer(layer);
  const auto is_alike = [&](const LayerVariable& wanted, int32_t index) {
    return wanted.shape == variables[index].shape &&
           wanted.is_parameter == variables[index].is_parameter;
  };
  if (!std::ranges::equal(layer.variables, node.variables, is_alike)) return std::nullopt;
  node.attributes = layer.node.attributes;
  return layer.output;
} catch (const Failure& failure) {
  const std::string_view message = failure.what();
  throw TraceError("{}", message.substr(message.find(op.name + ": ") + op.name.size() + 2));
}

}  // namespace

Tracer::Tracer(sdk::Program& program)
    : program_(program), shared_(sdk::shared_values(program)), producers_(shared_.size(), -1) {
  for (size_t i = 0; i < program.nodes.size(); ++i) {
    producers_[program.nodes[i].outputs.at(0)] = static_cast<int64_t>(i);
    names_[program.nodes[i].name] = 1;
  }
}

void Tracer::name_nodes(const std::string& name) {
  name_ = name;
}

Traced Tracer::input(const std::string& name, const sdk::Shape& shape) {
  check_limits(shape);
  program_.values.push_back({name, stored_form(shape)});
  shared_.push_back(false);
  producers_.push_back(-1);
  return {static_cast<int32_t>(program_.values.size() - 1), shape};
}

Traced Tracer::variable(int32_t index) {
  if (!variables_.contains(index)) {
    variables_[index] = add_named({{"", "variable", {}, {}, {index}, {}}, {}},
                                  program_.variables.at(index).shape, true)
                            .value;
  }
  return value(variables_.at(index));
}

Traced Tracer::constant(std::vector<double> values, const sdk::Shape& shape) {
  for (double& number : values) number = std::clamp(number, -kHuge, kHuge);
  return {call("constant", {}, {{"shape", stored_form(shape)}, {"values", values}}).value, shape};
}

Traced Tracer::reshape(const Traced& x, const sdk::Shape& shape) {
  return {x.value, reshaped(x.shape, shape)};
}

Traced Tracer::call(const std::string& op, std::vector<Traced> operands,
                    sdk::Attributes attributes) try {
  while (!operands.empty() && !operands.back().is_given()) operands.pop_back();
  if (operands.empty() ? op != "constant" : !operands[0].is_given())
    throw TraceError("its input is missing");
  Call call{{"", op, {}, {}, {}, std::move(attributes)}, std::move(operands)};
  if (sdk::find_primitive(op) != nullptr) return primitive(std::move(call));
  const Composite* found = find_composite(op);
  if (found == nullptr) throw TraceError("there is no op called {}", op);
  return composite(*found, std::move(call));
} catch (const sdk::Error& error) {
  // The node lacks an attribute: " (slice) needs length as one integer".
  const std::string_view message = error.what();
  throw TraceError("{}", message.substr(message.find(") ") + 2));
}

Traced Tracer::primitive(Call call) {
  sdk::Node& node = call.node;
  std::vector<Traced>& operands = call.operands;
  const std::string op = node.op;
  const sdk::Primitive& kind = *sdk::find_primitive(op);
  const size_t least = kind.inputs + (op == "batch_mean" ? 1 : 0);
  const size_t most = op == "concat" ? operands.size() : least + (op == "convolution" ? 1 : 0);
  if (op == "variable" || op == "fake_quantize") throw TraceError("only the host adds {}", op);
  if (operands.size() < least || operands.size() > most ||
      shapes_of(operands).size() != operands.size())
    throw TraceError("{} needs {} operands", op, least);
  const size_t rank = operands.empty() ? 0 : operands[0].shape.size();
  const size_t window = op == "convolution" ? std::max<size_t>(operands[1].shape.size(), 3) - 2 : 0;
  check_attributes(primitive_arguments(op), window, rank, node.attributes);
  call.inputs = operands.size();
  if (op == "reshape")
    return {operands[0].value, reshaped(operands[0].shape, node.integers("shape"))};
  if (op == "slice") complete_slice(operands[0].shape, node.attributes);
  if (op == "convolution") {
    node.attributes.try_emplace("padding_end", node.attributes.at("padding"));
    if (!std::ranges::all_of(std::span(operands).subspan(1),
                             [&](const Traced& x) { return is_shared(x); }))
      throw TraceError("a convolution's weights must be the same for every sample");
  }
  if (op == "batch_mean") {
    const std::optional<int32_t> buffer = variable_of(value(operands[1].value));
    if (!buffer || program_.variables[*buffer].is_parameter ||
        sdk::element_count(operands[1].shape) != sdk::element_count(operands[0].shape))
      throw TraceError("its running statistics must be buffers, with a number for each channel");
    node.variables = {*buffer};
    call.inputs = 1;
  }
  const auto emit = [&](Call own) -> Traced {
    const sdk::Shape shape = primitive_shape(own.node, shapes_of(own.operands));
    if (std::optional<Traced> known = take_shortcut(*this, own.node, own.operands, shape))
      return *known;
    return add_named(std::move(own), shape, op == "constant");
  };
  if (kind.is_elementwise || op == "dropout") return on_essentials(call, call.inputs, 0, emit);
  if (op == "constant" || op == "permute" || op == "batch_mean") return emit(call);
  const size_t acted = op == "matmul" ? 2 : named_rank(node, rank, window + 1);
  return on_essentials(call, op == "matmul" || op == "concat" ? call.inputs : 1, acted, emit);
}

Traced Tracer::composite(const Composite& composite, Call call) {
  sdk::Attributes& attributes = call.node.attributes;
  call.inputs = std::min(composite.inputs.size(), call.operands.size());
  for (const auto& [name, term] : composite.implied) {
    if (!attributes.contains(name))
      attributes[name] = StepRunner(*this, composite, call.operands, {}).evaluate(term).attribute();
  }
  const size_t rank = call.operands[0].shape.size();
  const bool has_fixed_rank = composite.rank && composite.rank->kind == Term::Kind::integer;
  const size_t window = has_fixed_rank ? static_cast<size_t>(composite.rank->number) : 0;
  check_attributes(composite.arguments, std::max<size_t>(window, 1) - 1, rank, attributes);
  const auto emit = [&](const Call& own) -> Traced {
    const std::optional<Traced> node = as_node(composite, own);
    return node ? *node : run_steps(composite, own);
  };
  const size_t named = named_rank(call.node, rank, 0);
  if (!composite.rank && named == 0) return emit(call);
  const int64_t declared = composite.rank ? StepRunner(*this, composite, call.operands, attributes)
                                                .evaluate(*composite.rank)
                                                .integer()
                                          : 0;
  if (std::cmp_less(rank, declared)) {
    throw TraceError("needs an input of {} dimensions, but gets {}", declared,
                     sdk::describe(call.operands[0].shape));
  }
  return on_essentials(call, call.inputs, std::max(named, static_cast<size_t>(declared)), emit);
}

std::optional<Traced> Tracer::as_node(const Composite& composite, const Call& call) {
  if (shapes_of(call.operands).size() != call.operands.size() ||
      (composite.plain && !StepRunner(*this, composite, call.operands, call.node.attributes)
                               .evaluate(*composite.plain)
                               .is_true()))
    return std::nullopt;
  Call own = call;
  for (const Traced& operand : std::span(call.operands).subspan(call.inputs)) {
    const std::optional<int32_t> index = variable_of(operand);
    if (!index) return std::nullopt;
    own.node.variables.push_back(*index);
  }
  const std::optional<sdk::Shape> shape =
      composite.layer == nullptr
          ? shape_by_steps(composite, call)
          : infer_plain_layer(*composite.layer, own.node, stored_form(call.operands[0].shape),
                              program_.variables);
  return shape ? std::optional(add_named(std::move(own), *shape, false)) : std::nullopt;
}

sdk::Shape Tracer::shape_by_steps(const Composite& composite, const Call& call) {
  sdk::Program scratch;
  Tracer trial(scratch);
  trial.depth_ = depth_;
  trial.work_ = work_;
  Call own = call;
  for (Traced& operand : own.operands) {
    if (const std::optional<int32_t> index = variable_of(operand)) {
      scratch.variables.push_back(program_.variables[*index]);
      operand = trial.variable(static_cast<int32_t>(scratch.variables.size() - 1));
    } else {
      const bool was_shared = is_shared(operand);
      operand = trial.input("", operand.shape);
      trial.shared_.back() = was_shared;
    }
  }
  sdk::Shape shape = trial.run_steps(composite, own).shape;
  work_ = trial.work_;
  return shape;
}

void Tracer::spend(size_t work) {
  work_ += work;
  if (work_ > kMostTracingWork)
    throw TraceError("the model's ops list too many positions; make it smaller");
}

Traced Tracer::run_steps(const Composite& composite, const Call& call) {
  if (++depth_ > kDeepestComposite)
    throw TraceError("{} is decomposed without end", composite.name);
  Traced result = StepRunner(*this, composite, call.operands, call.node.attributes).run();
  --depth_;
  return result;
}

Traced Tracer::decompose(const sdk::Node& node, std::vector<Traced> inputs) {
  const Composite* found = find_composite(node.op);
  if (found == nullptr) throw TraceError("there is no op called {}", node.op);
  Call call{node, std::move(inputs)};
  if (!node.variables.empty()) call.operands.resize(found->inputs.size());
  for (const int32_t index : node.variables) call.operands.push_back(variable(index));
  return run_steps(*found, call);
}

template <class Body>
Traced Tracer::on_essentials(Call call, size_t count, size_t rank, const Body& body) {
  const std::span<Traced> operands = std::span(call.operands).first(count);
  const auto stored = [&](const Traced& x) { return program_.values[x.value].shape; };
  size_t most = 0;
  for (const Traced& x : operands) most = std::max(most, x.shape.size());
  if (rank == 0) {
    // Tensors that were reshaped alike, with any scalars, are computed on as they are stored.
    const sdk::Shape whole = broadcast_shape(shapes_of(operands));
    const auto lead = std::ranges::find(operands, whole, &Traced::shape);
    const auto is_scalar = [](const Traced& x) { return sdk::element_count(x.shape) == 1; };
    if (lead != operands.end() && std::ranges::all_of(operands, [&](const Traced& x) {
          return is_scalar(x) || (x.shape == whole && stored(x) == stored(*lead));
        })) {
      const sdk::Shape shape = stored(*lead);
      for (Traced& x : operands) x.shape = x.shape == whole ? shape : sdk::Shape{1};
      return reshape(body(call), whole);
    }
  }
  // Leading dimensions of size 1 go, but for those that the first operand is stored with.
  const sdk::Shape first = stored(operands[0]);
  const sdk::Shape& given = operands[0].shape;
  size_t kept = std::max<size_t>(rank, 1);
  if (first.size() < given.size() && std::equal(first.rbegin(), first.rend(), given.rbegin()))
    kept = std::max(kept, first.size());
  for (const Traced& x : operands) {
    const auto start = std::ranges::find_if(x.shape, [](int64_t size) { return size != 1; });
    kept = std::max(kept, static_cast<size_t>(x.shape.end() - start));
  }
  const size_t dropped = most - std::min(most, kept);
  for (Traced& x : operands) {
    if (x.shape.size() > kept)
      x.shape.erase(x.shape.begin(), x.shape.end() - static_cast<ptrdiff_t>(kept));
  }
  for (const char* name : {"dim", "dims"}) {
    if (!call.node.attributes.contains(name)) continue;
    for (int64_t& dim : std::get<sdk::Shape>(call.node.attributes.at(name)))
      dim -= static_cast<int64_t>(dropped);
  }
  Traced result = body(call);
  result.shape.insert(result.shape.begin(), dropped, 1);
  check_limits(result.shape);
  return result;
}

Traced Tracer::add_named(Call call, const sdk::Shape& shape, bool helps) {
  sdk::Node& node = call.node;
  for (const Traced& operand : std::span(call.operands).first(call.inputs))
    node.inputs.push_back(store(operand));
  const bool leads = !helps && (depth_ == 0 || !node.variables.empty()) && !names_.contains(name_);
  node.name = leads ? name_ : name_ + ":" + node.op;
  return add(std::move(node), shape);
}

Traced Tracer::add(sdk::Node node, const sdk::Shape& shape) {
  if (program_.nodes.size() >= kMostTracedNodes)
    throw TraceError("the model comes to more than {} ops; make it smaller", kMostTracedNodes);
  node.name = claim(node.name);
  const Traced output = input(node.name + ":output", shape);
  shared_.back() =
      sdk::keeps_shared(node) &&
      std::ranges::all_of(node.inputs, [&](int32_t value) -> bool { return shared_[value]; });
  producers_.back() = std::ssize(program_.nodes);
  node.outputs = {output.value};
  program_.nodes.push_back(std::move(node));
  return output;
}

std::string Tracer::claim(const std::string& name) {
  std::string free = name;
  while (!names_.try_emplace(free, 1).second) free = fmt::format("{}:{}", name, names_[name]++);
  return free;
}

int32_t Tracer::store(const Traced& x) {
  const sdk::Shape shape = stored_form(x.shape);
  if (program_.values.at(x.value).shape == shape) return x.value;
  const std::pair key{x.value, shape};
  if (!reshapes_.contains(key)) {
    reshapes_[key] =
        add({name_ + ":reshape", "reshape", {x.value}, {}, {}, {{"shape", shape}}}, shape).value;
  }
  return reshapes_.at(key);
}

std::optional<int32_t> Tracer::variable_of(const Traced& x) const {
  const sdk::Node* node = producer(x);
  return node != nullptr && node->op == "variable" ? std::optional(node->variables[0])
                                                   : std::nullopt;
}

const sdk::Node* Tracer::producer(const Traced& x) const {
  if (!x.is_given() || producers_[x.value] < 0 || program_.values[x.value].shape != x.shape)
    return nullptr;
  return &program_.nodes[producers_[x.value]];
}

}  // namespace trainhost
