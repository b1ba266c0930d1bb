// Finds ABI 1.0's layers among the primitives.
#include <algorithm>
#include <set>

#include "model/rewriting.hpp"

namespace trainhost {
namespace {

constexpr int64_t kWidestPadding = 1 << 16;

class Raiser {
 public:
  Raiser(const sdk::Program& program, Tracer& tracer, const sdk::Node& node,
         const std::vector<Traced>& inputs)
      : program_(program),
        tracer_(tracer),
        node_(node),
        inputs_(inputs),
        shape_(program.output_of(node).shape) {}

  // `uses` counts each old value's users.
  std::optional<Traced> layer(const std::vector<int>& uses) {
    const std::string& op = node_.op;
    if (op == "reshape" || op == "flatten") return inputs_[0];
    for (size_t k = 0; op == "plus" && k < 2; ++k) {
      if (uses[node_.inputs[k]] > 1) continue;
      if (std::optional<Traced> whole = biased(inputs_[k], inputs_[1 - k])) return whole;
    }
    if (inputs_.empty() || tracer_.is_shared(inputs_[0])) return std::nullopt;
    const sdk::Shape& input = inputs_[0].shape;
    if ((op == "plus" || op == "minus") && input == inputs_[1].shape &&
        !tracer_.is_shared(inputs_[1]))
      return add(op == "plus" ? "add" : "subtract", inputs_, shape_);
    if (op == "plus" && input.size() == 2 && is_parameter(inputs_[1]) && input == inputs_[1].shape)
      return add("position_embedding", {inputs_[0]}, shape_, {}, {index_of(inputs_[1])});
    if (op == "permute" && input.size() == 2) return add("transpose", inputs_, shape_);
    if ((op == "mean" || op == "amax") && input.size() <= 3 && node_.integers("dims")[0] == 1 &&
        node_.integers("dims").size() + 1 == input.size())
      return add(op == "mean" ? "global_avg_pool" : "global_max_pool", inputs_, {input[0]});
    if (op == "constant_pad" && node_.real("value") == 0 &&
        node_.integer("dim") + 1 == std::ssize(input) && input.size() <= 3)
      return padded(inputs_[0], node_.integer("before"), node_.integer("after"));
    if (op == "convolution") return convolution();
    if (op == "matmul") return linear();
    return op == "slice" && uses[node_.inputs[0]] == 1 ? last_state() : std::nullopt;
  }

 private:
  // For a tensor that is known to be a variable.
  int32_t index_of(const Traced& x) const { return tracer_.producer(x)->variables.at(0); }

  bool is_parameter(const Traced& x) const {
    const std::optional<int32_t> index = tracer_.variable_of(x);
    return index && program_.variables[*index].is_parameter;
  }

  Traced add(const std::string& op, const std::vector<Traced>& inputs, const sdk::Shape& shape,
             sdk::Attributes attributes = {}, std::vector<int32_t> variables = {},
             const std::string& suffix = "") {
    sdk::Node node{node_.name + suffix, op, {}, {}, std::move(variables), std::move(attributes)};
    for (const Traced& input : inputs) node.inputs.push_back(tracer_.store(input));
    return tracer_.add(std::move(node), shape);
  }

  std::optional<Traced> padded(const Traced& x, int64_t before, int64_t after,
                               const std::string& suffix = "") {
    if (std::min(before, after) < 0 || std::max(before, after) > kWidestPadding)
      return std::nullopt;
    sdk::Shape shape = x.shape;
    shape.back() += before + after;
    return add("pad", {x}, shape, {{"padding", sdk::Shape{before, after}}, {"mode", "constant"}},
               {}, suffix);
  }

  // A layer's padding is the same on both sides, but for one more zero at the end.
  std::optional<Traced> convolution() {
    std::vector<int32_t> variables;
    for (const Traced& weight : std::span(inputs_).subspan(1)) {
      if (!is_parameter(weight)) return std::nullopt;
      variables.push_back(index_of(weight));
    }
    sdk::Attributes attributes = node_.attributes;
    sdk::Shape extra = std::get<sdk::Shape>(attributes.extract("padding_end").mapped());
    auto& padding = std::get<sdk::Shape>(attributes.at("padding"));
    std::optional<Traced> x = inputs_[0];
    for (size_t axis = 0; axis < extra.size(); ++axis) {
      const int64_t before = padding[axis];
      const int64_t after = extra[axis];
      extra[axis] = after - before;
      if ((extra[axis] == 0 || extra[axis] == 1) && after <= kWidestPadding) continue;
      padding[axis] = extra[axis] = 0;
      x = axis + 1 == extra.size() ? padded(*x, before, after, ":pad")
                                   : tracer_.call("constant_pad", {*x},
                                                  {{"dim", sdk::Shape{1}},
                                                   {"before", sdk::Shape{before}},
                                                   {"after", sdk::Shape{after}}});
      if (!x) return std::nullopt;
    }
    if (std::ranges::count(extra, 1) > 0) attributes["extra_padding"] = extra;
    const sdk::Shape& weight = inputs_[1].shape;
    attributes["out_channels"] = sdk::Shape{weight[0]};
    attributes["kernel_size"] = sdk::Shape(weight.begin() + 2, weight.end());
    attributes["bias"] = sdk::Shape{std::ssize(variables) - 1};
    return add(weight.size() == 3 ? "conv1d" : "conv2d", {*x}, shape_, attributes, variables);
  }

  // A product with the transpose of a parameter. One row is a vector, so that a batch norm folds.
  std::optional<Traced> linear() {
    const sdk::Node* swap = tracer_.producer(inputs_[1]);
    if (swap == nullptr || swap->op != "permute" || inputs_[1].shape.size() != 2)
      return std::nullopt;
    const Traced weight = tracer_.value(swap->inputs[0]);
    if (!is_parameter(weight)) return std::nullopt;
    const bool is_vector = sdk::element_count(shape_) == shape_.back();
    return add("linear", {is_vector ? Tracer::reshape(inputs_[0], {-1}) : inputs_[0]},
               is_vector ? sdk::Shape{shape_.back()} : shape_,
               {{"out_features", sdk::Shape{shape_.back()}}, {"bias", sdk::Shape{0}}},
               {index_of(weight)});
  }

  // A parameter that is added to each row of a linear layer without a bias.
  std::optional<Traced> biased(const Traced& x, const Traced& term) {
    const Traced product = tracer_.value(x.value);
    const Traced bias = tracer_.value(term.value);
    const sdk::Node* found = tracer_.producer(product);
    if (found == nullptr || found->op != "linear" || found->variables.size() != 1 ||
        !is_parameter(bias) || bias.shape != sdk::Shape{product.shape.back()} ||
        term.shape.back() != bias.shape[0] || x.shape.back() != bias.shape[0])
      return std::nullopt;
    sdk::Node layer = *found;
    layer.attributes["bias"] = sdk::Shape{1};
    layer.variables.push_back(index_of(bias));
    return tracer_.add(std::move(layer), product.shape);
  }

  // A recurrence of which only the last step is taken.
  std::optional<Traced> last_state() {
    const sdk::Node* found = tracer_.producer(inputs_[0]);
    if (found == nullptr || (found->op != "lstm" && found->op != "gru") ||
        found->integer("bidirectional") != 0 || node_.integer("dim") != 1 ||
        node_.integer("start") + 1 != inputs_[0].shape[1])
      return std::nullopt;
    sdk::Node recurrence = *found;
    recurrence.attributes["return_sequences"] = sdk::Shape{0};
    return tracer_.add(std::move(recurrence), {shape_[0]});
  }

  const sdk::Program& program_;
  Tracer& tracer_;
  const sdk::Node& node_;
  const std::vector<Traced>& inputs_;
  const sdk::Shape& shape_;
};

}  // namespace

sdk::Program raised(const sdk::Program& program) {
  std::vector<int> uses(program.values.size());
  for (const int32_t output : program.outputs) ++uses[output];
  for (const sdk::Node& node : program.nodes) {
    for (const int32_t input : node.inputs) ++uses[input];
  }
  for (const sdk::Node& node : program.nodes) {
    if (node.op == "reshape" || node.op == "flatten")
      uses[node.outputs[0]] += uses[node.inputs[0]] - 1;
  }
  Rewritten result =
      rewrite(program, [&](Tracer& tracer, size_t i, const std::vector<Traced>& inputs) {
        return Raiser(program, tracer, program.nodes[i], inputs).layer(uses);
      });
  std::set<std::string> names;
  for (const sdk::Node& node : result.program.nodes) names.insert(node.name);
  for (sdk::Node& node : result.program.nodes) {
    if (node.op == "reshape" && node.integers("shape").size() == 1) {
      node.op = "flatten";
      node.attributes.clear();
    }
    // A layer that took a pruned one's place takes its name too.
    const std::string plain = node.name.substr(0, node.name.find(':'));
    if (!node.variables.empty() && node.op != "variable" && names.insert(plain).second)
      result.program.values[node.outputs[0]].name = (node.name = plain) + ":output";
  }
  return std::move(result.program);
}

}  // namespace trainhost
