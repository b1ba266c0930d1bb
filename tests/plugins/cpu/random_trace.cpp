#include "plugins/cpu/random_trace.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "model/rewriting.hpp"
#include "support/fixtures.hpp"

namespace trainhost::testing {
namespace {

class RandomTrace {
 public:
  RandomTrace(std::mt19937& random, Network& network)
      : random_(random), network_(network), tracer_(network.program) {}

  int32_t classifier(int64_t classes) {
    Traced x = tracer_.value(network_.program.inputs[0]);
    x = call("multiply", {x, weight(some_of(x.shape), 1)});
    for (int64_t count = pick(2, 6); count > 0; --count) {
      earlier_.push_back(x);
      x = any_op(x);
      if (pick(0, 2) == 0) x = tail(x);
      while (size(x) > 2000) x = reduction(x);
    }
    x = call("plus", {x, weight(some_of(x.shape))});
    const Traced head = weight({classes, size(x)}, 0, 1 / std::sqrt(static_cast<float>(size(x))));
    return tracer_.store(call("linear", {Tracer::reshape(x, {size(x)}), head}));
  }

 private:
  using Shape = sdk::Shape;

  int64_t pick(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  template <class... Names>
  std::string one_of(Names... names) {
    return std::array{names...}[pick(0, sizeof...(names) - 1)];
  }
  static int64_t size(const Traced& x) { return sdk::element_count(x.shape); }
  static sdk::Attribute whole(int64_t number) { return Shape{number}; }
  static sdk::Attribute real(double number) { return std::vector{number}; }
  int64_t any_dim(const Traced& x) { return pick(0, std::ssize(x.shape) - 1); }
  Traced call(const std::string& op, std::vector<Traced> operands, sdk::Attributes given = {}) {
    return tracer_.call(op, std::move(operands), std::move(given));
  }
  Traced number(double value) { return tracer_.constant({value}, {1}); }

  Traced variable(const Shape& shape, bool is_parameter, float centre, float spread) {
    std::vector<sdk::Variable>& variables = network_.program.variables;
    variables.push_back({fmt::format("v{}", variables.size()), shape, is_parameter});
    std::uniform_real_distribution<float> draw(centre - spread, centre + spread);
    for (float& value : network_.weights.emplace_back(sdk::element_count(shape)))
      value = draw(random_);
    return tracer_.variable(static_cast<int32_t>(variables.size() - 1));
  }
  Traced weight(const Shape& shape, float centre = 0, float spread = 0.6F) {
    return variable(shape, true, centre, spread);
  }

  // A shape that is broadcast to this one.
  Shape some_of(Shape shape) {
    for (int64_t& length : shape) length = pick(0, 1) == 0 ? 1 : length;
    shape.erase(shape.begin(), shape.begin() + pick(0, std::ssize(shape) - 1));
    return shape;
  }

  Traced shared(const Shape& shape) {
    const int64_t kind = pick(0, 7);
    const auto tied = std::ranges::find(shared_, shape, &Traced::shape);
    if (kind < 2 && tied != shared_.end()) return *tied;
    Traced x = variable(shape, kind != 2, 0, 0.6F);
    if (kind == 3) {
      const std::vector<float>& values = network_.weights.back();
      x = tracer_.constant({values.begin(), pick(0, 1) == 0 ? values.end() : values.begin() + 1},
                           shape);
    } else if (kind == 4) {
      Shape order(shape.size());
      std::iota(order.rbegin(), order.rend(), 0);
      x = call("permute", {weight({shape.rbegin(), shape.rend()})}, {{"order", order}});
    } else if (kind == 5) {  // as weight norm does
      const Traced squares = call("sum", {call("multiply", {x, x})}, {{"dims", whole(any_dim(x))}});
      const Traced norm = call("sqrt", {call("plus", {squares, number(0.1)})});
      x = call("multiply", {x, call("divide", {weight(norm.shape, 1), norm})});
    } else if (kind == 6 && depth_ < 2) {
      ++depth_;
      x = fitted(any_op(x), shape);
      --depth_;
      if (!tracer_.is_shared(x)) return weight(shape);
    }
    return shared_.emplace_back(x);
  }

  // Its elements, cut short or repeated.
  Traced fitted(Traced x, const Shape& shape) {
    const int64_t wanted = sdk::element_count(shape);
    x = Tracer::reshape(x, {size(x)});
    while (size(x) < wanted) x = call("concat", {x, call("sin", {x}), x}, {{"dim", whole(0)}});
    return Tracer::reshape(call("slice", {x},
                                {{"dim", whole(0)},
                                 {"start", whole(pick(0, size(x) - wanted))},
                                 {"length", whole(wanted)}}),
                           shape);
  }

  Traced operand(const Shape& shape) {
    if (depth_ > 0 || pick(0, 1) == 0) return shared(shape);
    return fitted(earlier_[pick(0, std::ssize(earlier_) - 1)], shape);
  }

  // Where its stage stores it, the lanes beyond the batch read as 0.
  Traced positive(const Traced& x) {
    const Traced grown = call("exp", {call("tanh", {x})});
    return pick(0, 1) == 0 ? grown : call("sum", {grown}, {{"dims", whole(any_dim(x))}});
  }

  Traced any_op(const Traced& x) {
    static constexpr std::array kOps{
        &RandomTrace::formula,     &RandomTrace::formula,  &RandomTrace::formula,
        &RandomTrace::reduction,   &RandomTrace::product,  &RandomTrace::product,
        &RandomTrace::convolution, &RandomTrace::reshaped, &RandomTrace::permuted,
        &RandomTrace::sliced,      &RandomTrace::joined,   &RandomTrace::gathered,
        &RandomTrace::attention,   &RandomTrace::old_layer};
    return (this->*kOps[pick(0, std::ssize(kOps) - 1)])(x);
  }

  Traced tail(const Traced& x) {
    const int64_t kind = pick(0, 3);
    if (kind == 0) return call("relu", {x});
    if (kind == 1) return call("dropout", {x}, {{"p", real(0.25)}});
    const auto buffer = [&](const Shape& shape) { return variable(shape, false, 1, 0.5F); };
    if (kind == 2) {
      const Traced mean = call("batch_mean", {x, buffer(x.shape)},
                               {{"momentum", real(0.3)}, {"unbiased_for", whole(pick(0, 2))}});
      return call("minus", {x, call("multiply", {mean, number(0.5)})});
    }
    const Shape channels{x.shape[0]};
    return call("batch_norm",
                {x, weight(channels, 1), weight(channels), buffer(channels), buffer(channels)},
                {{"eps", real(0.1)}});
  }

  Traced formula(const Traced& start) {
    std::vector<Traced> terms{start};
    for (int64_t count = pick(0, 5) == 0 ? 14 : pick(1, 4); count > 0; --count) {
      const Traced x = terms.back();
      Shape shape = some_of(x.shape);
      if (pick(0, 7) == 0 && x.shape.back() == 1 && size(x) < 200) shape.back() = pick(2, 5);
      const Traced y = pick(0, 3) == 0 ? terms[pick(0, std::ssize(terms) - 1)] : operand(shape);
      const int64_t kind = pick(0, 8);
      Traced z;
      if (kind == 0) z = call(one_of("erf", "sin", "tanh", "relu", "sigmoid", "gelu"), {x});
      if (kind == 1) z = call("plus", {x, call(one_of("log", "sqrt"), {positive(y)})});
      if (kind == 2) z = call("divide", {x, positive(y)});
      if (kind == 3) z = call("minus", {call("sin", {y}), x});
      if (kind == 4) z = call("multiply", {call("tanh", {x}), y});
      if (kind == 5) z = call("plus", {y, x});
      if (kind == 6) z = call("plus", {x, call(one_of("detach", "round"), {y})});
      if (kind == 7) z = call("where", {call("less", {y, number(0.1)}), x, operand(shape)});
      if (kind == 8) z = call("multiply", {x, call("plus", {call("less", {x, y}), number(0.5)})});
      terms.push_back(z);
    }
    return terms.back();
  }

  Traced reduction(const Traced& x) {
    const int64_t one = any_dim(x);
    const std::string op = one_of("sum", "amax", "mean", "softmax");
    if (op == "softmax") return call(op, {x}, {{"dim", whole(one)}});
    Shape dims;
    for (int64_t dim = 0; dim < std::ssize(x.shape); ++dim) {
      if (dim == one || pick(0, 3) == 0) dims.push_back(dim);
    }
    const Traced y = call(op, {x}, {{"dims", dims}});
    return op == "sum" ? call("multiply", {y, number(1.0 * size(y) / size(x))}) : y;
  }

  Traced with_rank(Traced x, size_t least, size_t most) {
    while (x.shape.size() < least) x.shape.insert(x.shape.begin() + pick(0, 1), 1);
    for (; x.shape.size() > most; x.shape.erase(x.shape.begin())) x.shape[1] *= x.shape[0];
    return x;
  }

  // Matrices whose leading dimensions are broadcast to those of x, or now and then those to them.
  Traced matrices(const Traced& x, int64_t rows, int64_t columns, bool may_grow = true) {
    Shape shape(x.shape.begin(), x.shape.end() - 2);
    if (!shape.empty()) shape = pick(0, 2) == 0 ? Shape() : some_of(shape);
    if (may_grow && x.shape.size() == 2 && pick(0, 3) == 0) shape = {2};
    shape.insert(shape.end(), {rows, columns});
    return operand(shape);
  }

  Traced product(const Traced& given) {
    const Traced x = with_rank(given, 2, 5);
    const bool is_left = pick(0, 2) > 0;
    const int64_t inner = x.shape.end()[is_left ? -1 : -2];
    const Traced y = is_left ? call("matmul", {x, matrices(x, inner, pick(1, 20))})
                             : call("matmul", {matrices(x, pick(1, 9), inner), x});
    return call("multiply", {y, number(1 / std::sqrt(inner))});
  }

  Traced convolution(const Traced& given) {
    Traced x = with_rank(given, 2, 3);
    int64_t groups = pick(1, x.shape[0]);
    while (x.shape[0] % groups != 0) --groups;
    if (pick(0, 2) == 0) x = padded(x, 0);
    if (x.shape[0] % groups != 0) groups = 1;
    Shape shape{groups * pick(1, groups > 2 ? 2 : 12), x.shape[0] / groups};
    sdk::Attributes attributes{{"groups", whole(groups)}};
    for (const int64_t length : std::span(x.shape).subspan(1)) {
      const std::array sizes{pick(1, 3), pick(0, 4), pick(0, 2), pick(1, 2)};
      for (size_t i = 0; i < sizes.size(); ++i)
        std::get<Shape>(attributes[std::array{"stride", "padding", "padding_end", "dilation"}[i]])
            .push_back(sizes[i]);
      shape.push_back(
          pick(1, std::min<int64_t>(((length + sizes[1] + sizes[2] - 1) / sizes[3]) + 1, 3)));
    }
    return call("convolution", {x, shared(shape), pick(0, 1) == 0 ? shared({shape[0]}) : Traced()},
                attributes);
  }

  Traced reshaped(const Traced& x) {
    Shape shape{size(x)};
    for (int64_t count = pick(0, 4); count > 0; --count) {
      int64_t length = pick(1, 6);
      while (shape.back() % length != 0) --length;
      shape.back() /= length;
      shape.insert(shape.begin(), length);
    }
    return Tracer::reshape(x, shape);
  }

  Traced permuted(const Traced& x) {
    Shape order(x.shape.size());
    std::iota(order.begin(), order.end(), 0);
    for (int64_t i = 1; i < std::ssize(order); ++i) std::swap(order[i], order[pick(0, i)]);
    return call("permute", {x}, {{"order", order}});
  }

  Traced sliced(const Traced& x) {
    const int64_t dim = any_dim(x);
    const int64_t start = pick(0, x.shape[dim] / 2);
    const int64_t step = pick(1, 3);
    const int64_t length = pick(1, ((x.shape[dim] - start - 1) / step) + 1);
    return call("slice", {x},
                {{"dim", whole(dim)},
                 {"start", whole(start)},
                 {"length", whole(length)},
                 {"step", whole(step)}});
  }

  Traced padded(const Traced& x, double value) {
    return call("constant_pad", {x},
                {{"dim", whole(any_dim(x))},
                 {"before", whole(pick(0, 3))},
                 {"after", whole(pick(0, 3))},
                 {"value", real(value)}});
  }

  Traced joined(const Traced& x) {
    if (pick(0, 2) == 0) return padded(x, 0.5);
    const int64_t dim = any_dim(x);
    Shape shape = x.shape;
    shape[dim] = pick(1, 3);
    const Traced other = operand(shape);
    return call("concat", {other, x, pick(0, 1) == 0 ? x : other}, {{"dim", whole(dim)}});
  }

  // Some positions lie beyond either end.
  Traced gathered(const Traced& given) {
    const Traced x = with_rank(given, 1, 4);
    const bool embeds = pick(0, 2) == 0;
    const Traced table = embeds ? shared({pick(1, 2), pick(1, 9), pick(1, 5)}) : x;
    const int64_t dim = any_dim(table);
    const Traced spread = embeds ? x : operand({pick(1, 3), pick(1, 3)});
    const Traced places =
        call("round", {call("multiply", {call("sin", {spread}),
                                         number(static_cast<double>(table.shape[dim]) + 1)})});
    const Traced y = call("gather", {table, places}, {{"dim", whole(dim)}});
    return embeds ? call("plus", {y, fitted(x, {y.shape.back()})}) : y;
  }

  Traced attention(const Traced& given) {
    const Traced x = with_rank(given, 2, 4);
    const int64_t width = x.shape.back();
    sdk::Attributes attributes{{"causal", whole(pick(0, 1))}, {"dropout", real(0.25 * pick(0, 1))}};
    if (x.shape.size() == 2 && width < 20 && pick(0, 1) == 0) {
      attributes["num_heads"] = whole(width % 2 == 0 ? 2 : 1);
      return call("attention",
                  {x, weight({3 * width, width}), weight({3 * width}), weight({width, width}),
                   weight({width})},
                  attributes);
    }
    const int64_t keys = pick(1, 20);
    const Shape mask = some_of({x.shape.end()[-2], keys});
    return call(
        "scaled_dot_product_attention",
        {x, matrices(x, keys, width), matrices(x, keys, pick(1, 5)),
         pick(0, 1) == 0 ? Traced()
                         : (mask.size() == 1 ? operand(mask) : matrices(x, mask[0], mask[1]))},
        attributes);
  }

  // ABI 1.0's layers also take shared inputs, and any channels before them.
  Traced old_layer(const Traced& given) {
    const Traced x = with_rank(given, 2, 2);
    const int64_t kind = pick(0, 3);
    const int64_t width = given.shape.back();
    if (kind == 0) return call("linear", {given, weight({3, width}), weight({3})});
    if (kind == 1)
      return call("layer_norm", {given, weight({width}, 1), weight({width})}, {{"eps", real(0.1)}});
    if (kind == 2)
      return call("avg_pool1d", {x}, {{"kernel_size", whole(2)}, {"padding", whole(1)}});
    return call("gru", {x, weight({9, x.shape[0]}), weight({9, 3}), weight({9}), weight({9})},
                {{"return_sequences", whole(pick(0, 1))}});
  }

  std::mt19937& random_;
  Network& network_;
  Tracer tracer_;
  std::vector<Traced> earlier_;
  std::vector<Traced> shared_;
  int depth_ = 0;  // of shared values within shared values
};

}  // namespace

Network draw_traced_network(std::mt19937& random, int64_t longest) {
  constexpr int64_t kClasses = 3;
  sdk::Shape shape(1 + (random() % 4));
  for (int64_t& length : shape) length = 1 + static_cast<int64_t>(random() % 5);
  shape[random() % shape.size()] = 1 + static_cast<int64_t>(random() % longest);
  Network network{model_of("[flatten, linear]", shape, kClasses).program, {}};
  sdk::Program& program = network.program;
  program.nodes.clear();
  program.variables.clear();
  program.outputs[0] = program.loss.inputs[0] = RandomTrace(random, network).classifier(kClasses);
  prune(program);
  if (random() % 2 == 0) program = raised(program);
  return network;
}

std::string list_nodes(const sdk::Program& program) {
  std::string text;
  for (const sdk::Node& node : program.nodes) {
    text += fmt::format("\n{}: {} = {} of {} and variables {}", node.outputs[0],
                        program.output_of(node).shape, node.op, node.inputs, node.variables);
    for (const auto& [name, attribute] : node.attributes) {
      if (const auto* integers = std::get_if<sdk::Shape>(&attribute))
        text += fmt::format(", {} {}", name, *integers);
    }
  }
  return text;
}

}  // namespace trainhost::testing
