#include "model/primitive_shapes.hpp"

#include <trainhost/sdk/primitives.hpp>

#include <algorithm>
#include <map>
#include <numeric>

namespace trainhost {
namespace {

using Shapes = std::span<const sdk::Shape>;

sdk::Shape constant_shape(const sdk::Node& node, Shapes /*inputs*/) {
  const sdk::Shape shape(node.integers("shape").begin(), node.integers("shape").end());
  check_limits(shape);
  const int64_t count = std::ssize(node.reals("values"));
  if (count != 1 && count != sdk::element_count(shape))
    throw TraceError("{} values do not fill {}", count, sdk::describe(shape));
  return shape;
}

sdk::Shape reduced_shape(const sdk::Node& node, Shapes inputs) {
  sdk::Shape shape = inputs[0];
  for (const int64_t dim : node.integers("dims")) shape.at(dim) = 1;
  return shape;
}

sdk::Shape matmul_shape(const sdk::Node& /*node*/, Shapes inputs) {
  const sdk::Shape& left = inputs[0];
  const sdk::Shape& right = inputs[1];
  if (left.size() < 2 || right.size() < 2 || left.back() != right[right.size() - 2])
    throw TraceError("{} cannot be multiplied by {}", sdk::describe(left), sdk::describe(right));
  sdk::Shape shape = broadcast_shape(std::vector{sdk::Shape(left.begin(), left.end() - 2),
                                                 sdk::Shape(right.begin(), right.end() - 2)});
  shape.insert(shape.end(), {left[left.size() - 2], right.back()});
  return shape;
}

sdk::Shape convolution_shape(const sdk::Node& node, Shapes inputs) {
  const sdk::Shape& input = inputs[0];
  const sdk::Shape& weight = inputs[1];
  const int64_t groups = node.integer("groups");
  if (input.size() < 2 || input.size() > 3 || weight.size() != input.size() + 1 ||
      weight[1] * groups != input[0] || weight[0] % groups != 0 ||
      (inputs.size() > 2 && inputs[2] != sdk::Shape{weight[0]})) {
    throw TraceError("a weight of {} in {} groups does not suit an input of {}",
                     sdk::describe(weight), groups, sdk::describe(input));
  }
  sdk::Shape shape{weight[0]};
  for (size_t axis = 0; axis + 1 < input.size(); ++axis) {
    const auto along = [&](const char* attribute) {
      if (node.integers(attribute).size() + 1 != input.size())
        throw TraceError("{} needs a number for each of {} dimensions", attribute,
                         input.size() - 1);
      return node.integers(attribute)[axis];
    };
    const int64_t padded = input[1 + axis] + along("padding") + along("padding_end");
    const int64_t span = ((weight[2 + axis] - 1) * along("dilation")) + 1;
    if (padded < span) {
      throw TraceError("its kernel spans {} positions, but its input {} has {} with padding", span,
                       sdk::describe(input), padded);
    }
    shape.push_back(((padded - span) / along("stride")) + 1);
  }
  return shape;
}

sdk::Shape permuted_shape(const sdk::Node& node, Shapes inputs) {
  const std::span<const int64_t> order = node.integers("order");
  sdk::Shape dims(inputs[0].size());
  std::iota(dims.begin(), dims.end(), 0);
  if (!std::ranges::is_permutation(order, dims)) {
    throw TraceError("the order {} must name each dimension of {} once", sdk::describe(order),
                     sdk::describe(inputs[0]));
  }
  sdk::Shape shape;
  shape.reserve(order.size());
  for (const int64_t dim : order) shape.push_back(inputs[0][dim]);
  return shape;
}

sdk::Shape sliced_shape(const sdk::Node& node, Shapes inputs) {
  sdk::Shape shape = inputs[0];
  int64_t& size = shape.at(node.integer("dim"));
  const int64_t last =
      node.integer("start") + ((node.integer("length") - 1) * node.integer("step"));
  if (node.integer("start") < 0 || last >= size) {
    throw TraceError("positions {} to {} are not all within dim {} of {}", node.integer("start"),
                     last, node.integer("dim"), sdk::describe(inputs[0]));
  }
  size = node.integer("length");
  return shape;
}

sdk::Shape joined_shape(const sdk::Node& node, Shapes inputs) {
  const int64_t dim = node.integer("dim");
  sdk::Shape shape = inputs[0];
  for (const sdk::Shape& next : inputs.subspan(1)) {
    sdk::Shape wanted = inputs[0];
    if (next.size() == wanted.size()) wanted[dim] = next[dim];
    if (next != wanted) {
      throw TraceError("{} and {} must agree but for dim {}", sdk::describe(inputs[0]),
                       sdk::describe(next), dim);
    }
    shape[dim] += next[dim];
  }
  return shape;
}

sdk::Shape gathered_shape(const sdk::Node& node, Shapes inputs) {
  sdk::Shape shape = inputs[0];
  // Positions are floats, which hold whole numbers up to this.
  if (shape.at(node.integer("dim")) > (1 << 24))
    throw TraceError("dim {} of {} is longer than 2^24", node.integer("dim"), sdk::describe(shape));
  shape.insert(shape.erase(shape.begin() + node.integer("dim")), inputs[1].begin(),
               inputs[1].end());
  return shape;
}

struct Rule {
  std::vector<Argument> arguments;
  sdk::Shape (*shape)(const sdk::Node& node, Shapes inputs) = nullptr;  // null: the input's
};

const Rule& rule_of(std::string_view op) {
  using enum Argument::Type;
  constexpr Bounds kDims{-8, 7};
  constexpr Bounds kSize{1, kMostSampleElements};
  constexpr Bounds kSpan{1, 1U << 16U};
  constexpr Bounds kPadding{0, 1U << 24U};
  static const Argument dim{"dim", integer, kDims, "0"};
  static const Argument momentum{"momentum", real, {0, 1}, "0.1"};
  static const Rule reducing{{{"dims", integers, kDims}}, reduced_shape};
  static const Rule none;
  static const std::map<std::string_view, Rule> rules{
      {"constant",
       {{{"shape", integers, kSize}, {"values", reals, {-3.4e38, 3.4e38}}}, constant_shape}},
      {"sum", reducing},
      {"amax", reducing},
      {"matmul", {{}, matmul_shape}},
      {"convolution",
       {{{"stride", spatial, kSpan, "1"},
         {"padding", spatial, kPadding, "0"},
         {"padding_end", spatial, kPadding},
         {"dilation", spatial, kSpan, "1"},
         {"groups", integer, kSize, "1"}},
        convolution_shape}},
      {"reshape", {{{"shape", integers, {-1, kSize.high}}}}},
      {"permute", {{{"order", integers, kDims}}, permuted_shape}},
      {"slice",
       {{dim,
         {"start", integer, {-kSize.high, kSize.high}, "0"},
         {"length", integer, kSize},
         {"step", integer, kSize, "1"}},
        sliced_shape}},
      {"concat", {{dim}, joined_shape}},
      {"gather", {{dim}, gathered_shape}},
      {"dropout", {{{"p", real, {0, 1, false, true}, "0.5"}}}},
      {"batch_mean", {{momentum, {"unbiased_for", integer, {0, kSize.high}, "0"}}}}};
  const auto found = rules.find(op);
  return found == rules.end() ? none : found->second;
}

}  // namespace

const std::vector<Argument>& primitive_arguments(std::string_view op) {
  return rule_of(op).arguments;
}

sdk::Shape primitive_shape(const sdk::Node& node, Shapes inputs) {
  const Rule& rule = rule_of(node.op);
  if (sdk::find_primitive(node.op)->is_elementwise) return broadcast_shape(inputs);
  return rule.shape == nullptr ? inputs[0] : rule.shape(node, inputs);
}

sdk::Shape broadcast_shape(Shapes shapes) {
  sdk::Shape all;
  for (const sdk::Shape& shape : shapes) {
    const sdk::Shape earlier = all;
    all.insert(all.begin(), std::max(shape.size(), all.size()) - all.size(), 1);
    for (size_t back = 1; back <= shape.size(); ++back) {
      int64_t& size = all[all.size() - back];
      const int64_t own = shape[shape.size() - back];
      if (size != own && size != 1 && own != 1) {
        throw TraceError("{} and {} cannot be broadcast together", sdk::describe(earlier),
                         sdk::describe(shape));
      }
      size = std::max(size, own);
    }
  }
  return all;
}

sdk::Shape reshaped(const sdk::Shape& input, std::span<const int64_t> wanted) {
  sdk::Shape shape(wanted.begin(), wanted.end());
  const auto open = std::ranges::find(shape, -1);
  if (open != shape.end()) *open = 1;
  check_limits(shape);
  if (open != shape.end()) *open = sdk::element_count(input) / sdk::element_count(shape);
  if (sdk::element_count(shape) != sdk::element_count(input))
    throw TraceError("{} cannot be reshaped to {}", sdk::describe(input), sdk::describe(wanted));
  return shape;
}

void check_limits(const sdk::Shape& shape) {
  if (shape.size() > kMostDimensions)
    throw TraceError("a tensor may have {} dimensions, and not {}", kMostDimensions, shape.size());
  double elements = 1;
  for (const int64_t size : shape) {
    if (size < 1) throw TraceError("a tensor of {} is empty", sdk::describe(shape));
    elements *= static_cast<double>(size);
  }
  if (elements > kMostSampleElements) {
    throw TraceError("a tensor of {} has more than {:.0f} elements; make it smaller",
                     sdk::describe(shape), kMostSampleElements);
  }
}

}  // namespace trainhost
