// The calls of the primitives that are no formula for each element, and of the few later composites
// whose own loops save much memory.
#include <trainhost/sdk/primitives.hpp>

#include <algorithm>

#include "base/failure.hpp"
#include "model/fixed_values.hpp"
#include "model/primitive_values.hpp"
#include "outputs/export/c_loops.hpp"

namespace trainhost {
namespace {

// Of th_softmax, for each element.
constexpr Operations kSoftmaxWork{
    .plain = 16, .adds = 2, .quotients = 1, .comparisons = 1, .exponentials = 1};

void write_strided_copy(LayerWriter& out) {
  const bool holds_bytes = out.grid_of() != nullptr;
  const StridedView view = strided_view(out.network.program, out.node());
  std::string x = out.as_stored();
  if (view.start > 0) x += fmt::format(" + {}", view.start);
  Loops loops(out, out.out_shape());
  const std::string element = loops.read(x, holds_bytes, view.strides);
  loops.write(
      {fmt::format("{} = {};", loops.written(out.output(holds_bytes), holds_bytes), element)});
}

void write_constant_pad(LayerWriter& out) {
  const sdk::Node& node = out.node();
  const sdk::AroundDim from = sdk::around_dim(out.in_shape(), node.integer("dim"));
  const sdk::Node* grid = out.grid_at(node.outputs[0]);
  const std::string x = grid == nullptr ? out.floats() : out.as_stored();
  out.line("th_pad{}({}, {}, {}, {}, 0, {}, {}, {});", grid == nullptr ? "" : "_bytes", from.outer,
           from.size * from.inner, node.integer("before") * from.inner,
           node.integer("after") * from.inner,
           grid == nullptr ? c_float(node.real("value")) : std::to_string(zero_of(*grid)), x,
           out.output(grid != nullptr));
  out.spend(Operations{.plain = 3, .loops = 1} * out.count());
}

void write_amax(LayerWriter& out) {
  const bool holds_bytes = out.grid_of() != nullptr;
  const std::string x = out.as_stored();
  write_reduction(out, x, out.output(holds_bytes),
                  holds_bytes ? "th_byte total = 0;" : "float total = -INFINITY;",
                  "if ({0} > total) total = {0};", "total");
  out.spend((holds_bytes ? Operations{.plain = 3} : Operations{.comparisons = 1}) *
            sdk::element_count(out.in_shape()));
}

void write_sum(LayerWriter& out) {
  const int64_t terms = sdk::element_count(out.in_shape()) / out.count();
  const std::string x = out.floats();
  write_reduction(
      out, x, out.output(false), "float total = 0;", "total += {0};",
      out.node().op == "sum" ? "total" : "total / " + c_float(static_cast<double>(terms)));
  out.spend((Operations{.adds = 1} * terms +
             Operations{.quotients = out.node().op == "sum" ? 0.0 : 1.0}) *
            out.count());
}

void write_matmul(LayerWriter& out) {
  Loops loops(out, out.out_shape());
  const auto first = [&](size_t input) {
    return loops.read(out.floats(input), false,
                      matmul_strides(out.network.program, out.node(), input));
  };
  const std::string row = first(0);
  const std::string column = first(1);
  loops.write(
      {fmt::format("{} = th_dot(&{}, &{}, {}, {});", loops.written(out.output(false), false), row,
                   column, out.in_shape().back(), out.out_shape().back())});
  out.spend(Operations{.plain = 3, .loops = 1, .multiply_adds = 1} *
            (out.count() * out.in_shape().back()));
}

void write_convolution(LayerWriter& out) {
  const std::string weights = out.floats(1);
  const std::string bias = out.node().inputs.size() > 2 ? out.floats(2) : "0";
  const std::string x = out.floats();
  out.line("th_convolve({}, {}, {}, {}, {});", out.windows().record(out.unit), weights, bias, x,
           out.output(false));
  out.spend_on_products(float_convolution_work(out.windows()));
}

void write_softmax(LayerWriter& out) {
  const sdk::AroundDim from = sdk::around_dim(out.in_shape(), out.node().integer("dim"));
  const std::string x = out.floats();
  out.line("th_softmax({}, {}, {}, {}, {});", from.outer, from.size, from.inner, x,
           out.output(false, true));
  out.spend(kSoftmaxWork * out.count());
}

// A query at a time, so that one row of the scores is all that is held.
void write_queries(LayerWriter& out) {
  const sdk::Node& node = out.node();
  const sdk::Shape& whole = out.out_shape();
  const int64_t keys = sdk::around_dim(out.in_shape(1), std::ssize(out.in_shape(1)) - 2).size;
  Loops loops(out, {whole.begin(), whole.end() - 1});
  const auto rows = [&](const sdk::Shape& shape, bool follows_query) {
    sdk::Shape strides = sdk::broadcast_strides(shape, whole);
    strides.pop_back();
    if (!follows_query) strides.back() = 0;
    return strides;
  };
  std::vector<std::string> operands(4, "0");
  for (size_t k = 0; k < node.inputs.size(); ++k)
    operands[k] = "&" + loops.read(out.floats(k), false, rows(out.in_shape(k), k == 0 || k == 3));
  sdk::Shape position(whole.size() - 1);
  position.back() = 1;
  const std::string seen =
      node.integer("causal") != 0 ? loops.index(position) + " + 1" : std::to_string(keys);
  const std::string work = loops.array("float", out.scratch(keys));
  loops.write({fmt::format("th_query({}, {}, {}, {}, {}, {}, {}, {}, {}, {:d}, {}, &{});", keys,
                           seen, out.in_shape().back(), whole.back(), c_float(node.real("scale")),
                           operands[0], operands[1], operands[2], operands[3],
                           node.inputs.size() > 3 && out.in_shape(3).back() > 1, work,
                           loops.written(out.output(false), false, rows(whole, true)))});
  const Operations products = Operations{.plain = 2.5, .loops = 1, .multiply_adds = 1} *
                              (out.in_shape().back() + whole.back());
  out.spend((products + kSoftmaxWork + Operations{.plain = 14, .products = 1}) *
            (keys * out.count() / whole.back()));
}

}  // namespace

void write_reduction(LayerWriter& out, const std::string& x, const std::string& y,
                     const std::string& start, const std::string& add, const std::string& result) {
  const sdk::Shape& input = out.in_shape();
  const sdk::Shape own = sdk::broadcast_strides(input, input);
  sdk::Shape inner;
  sdk::Shape strides = own;
  for (const int64_t dim : out.node().integers("dims")) {
    inner.push_back(input[dim]);
    strides.push_back(own[dim]);
  }
  const bool holds_bytes = !start.starts_with("float");
  Loops loops(out, out.out_shape(), inner);
  const std::string term = fmt::format(fmt::runtime(add), loops.read(x, holds_bytes, strides));
  loops.write({start, term, fmt::format("{} = {};", loops.written(y, holds_bytes), result)}, 1);
}

void write_gather(LayerWriter& out, bool holds_bytes, const std::string& x, const std::string& y) {
  const sdk::AroundDim from = sdk::around_dim(out.in_shape(), out.node().integer("dim"));
  Loops loops(out, {from.outer, sdk::element_count(out.in_shape(1)), from.inner});
  const std::string table = loops.array(holds_bytes ? "const th_byte" : "const float", x);
  std::string position;
  if (const sdk::Node* source = out.source_of(1)) {
    std::vector<int64_t> positions;
    for (const float number : held_values(out.network.weights, *source))
      positions.push_back(gathered_position(number, from.size));
    const bool is_short = from.size <= INT16_MAX;
    const std::string array =
        out.unit.constants("positions", is_short ? CType::int16 : CType::int32, positions);
    position = "(int32_t)" + loops.array(is_short ? "const int16_t" : "const int32_t", array);
    position += "[" + loops.index({0, 1, 0}) + "]";
  } else {
    position =
        fmt::format("th_position({}, {})", loops.read(out.floats(1), false, {0, 1, 0}), from.size);
    out.spend(Operations{.comparisons = 2, .conversions = 1} * out.count());
  }
  const std::string rest = loops.index({from.size * from.inner, 0, 1});
  loops.write({fmt::format("{} = {}[{} * {} + {}];", loops.written(y, holds_bytes), table, position,
                           from.inner, rest)});
}

void write_primitive(LayerWriter& out) {
  const auto gather = [](LayerWriter& own) {
    const std::string x = own.as_stored();
    write_gather(own, own.grid_of() != nullptr, x, own.output(own.grid_of() != nullptr));
  };
  static const std::map<std::string, void (*)(LayerWriter&)> writers{
      {"permute", write_strided_copy},
      {"slice", write_strided_copy},
      {"gather", gather},
      {"constant_pad", write_constant_pad},
      {"amax", write_amax},
      {"sum", write_sum},
      {"mean", write_sum},
      {"matmul", write_matmul},
      {"convolution", write_convolution},
      {"pooled_kernels", write_kernel_bank},
      {"softmax", write_softmax},
      {"scaled_dot_product_attention", write_queries}};
  const sdk::Node& node = out.node();
  if (!writers.contains(node.op)) {
    reject("layer {} ({}) has no C form here; export it with the trainhost that trained it",
           node.name, node.op);
  }
  writers.at(node.op)(out);
}

}  // namespace trainhost
