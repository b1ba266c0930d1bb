// The calls of those of ABI 1.0's layers that compute in floats, or only move their values.
#include <array>

#include "outputs/export/c_writer.hpp"

namespace trainhost {
namespace {

// Of th_linear for one row.
Operations linear_work(int64_t inputs, int64_t outputs) {
  return (Operations{.plain = 2, .loops = 1, .multiply_adds = 1} * inputs +
          Operations{.plain = 11, .adds = 1}) *
         outputs;
}

// Of a pool that takes `each` for a tap.
Operations pool_work(const SlidingWindows& windows, const Operations& each) {
  const int64_t rows = windows.down.taps_within();
  return Operations{.plain = 14} * windows.places() +
         (Operations{.plain = 9} * windows.places() +
          Operations{.plain = 6} * (rows * windows.across.outputs) +
          each * (rows * windows.across.taps_within())) *
             windows.channels;
}

void write_product(LayerWriter& out) {
  const std::string weights = out.variable(0);
  const std::string bias = out.node().integer("bias") != 0 ? out.variable(1) : "0";
  const std::string x = out.floats();
  if (out.node().op == "linear") {
    out.line("th_linear({}, {}, {}, {}, {}, {}, {});", out.count() / out.out_shape().back(),
             out.in_shape().back(), out.out_shape().back(), weights, bias, x, out.output(false));
    out.spend_on_products(linear_work(out.in_shape().back(), out.count()));
  } else {
    out.line("th_convolve({}, {}, {}, {}, {});", out.windows().record(out.unit), weights, bias, x,
             out.output(false));
    out.spend_on_products(float_convolution_work(out.windows()));
  }
}

// These keep a grid, so they move bytes where they are given bytes.
void write_move(LayerWriter& out) {
  const sdk::Node& node = out.node();
  const sdk::Shape& shape = out.in_shape();
  const sdk::Node* grid = out.grid_of();
  const char* kind = grid == nullptr ? "" : "_bytes";
  const int64_t zero = grid == nullptr ? 0 : zero_of(*grid);
  const std::string x = out.as_stored();
  const std::string y = out.output(grid != nullptr, node.op == "relu");
  Operations each{.plain = 3, .loops = 1};
  if (node.op == "relu") {
    out.line("for (int32_t i = 0; i < {0}; ++i) {2}[i] = {1}[i] > {3} ? {1}[i] : {3};", out.count(),
             x, y, zero);
  } else if (node.op == "transpose") {
    out.line("th_transpose{}({}, {}, {}, {});", kind, shape[0], shape[1], x, y);
  } else if (node.op == "pad") {
    out.line("th_pad{}({}, {}, {}, {}, {:d}, {}, {}, {});", kind,
             sdk::element_count(shape) / shape.back(), shape.back(), node.integers("padding")[0],
             node.integers("padding")[1], node.text("mode") != "constant", zero, x, y);
  } else if (node.op == "upsample") {
    out.line("th_repeat{}({}, {}, {});", kind, out.windows().record(out.unit), x, y);
    each = {.plain = 7, .divisions = 1};
  } else {
    out.line("th_max_pool{}({}, {}, {});", kind, out.windows().record(out.unit), x, y);
    return out.spend(pool_work(out.windows(), grid == nullptr
                                                  ? Operations{.plain = 3, .comparisons = 1}
                                                  : Operations{.plain = 6}));
  }
  out.spend(each * out.count());
}

void write_concat(LayerWriter& out) {
  const int64_t rows = out.joined_rows();
  const std::string y = out.output(false);
  int64_t offset = 0;
  for (size_t i = 0; i < out.node().inputs.size(); ++i) {
    const int64_t width = sdk::element_count(out.in_shape(i)) / rows;
    out.line("th_copy_rows({}, {}, {}, {}, {} + {});", rows, width, out.count() / rows,
             out.floats(i), y, offset);
    offset += width;
  }
  out.spend(Operations{.plain = 4} * out.count());
}

void write_attention(LayerWriter& out) {
  const int64_t positions = out.in_shape()[0];
  const int64_t width = out.in_shape()[1];
  const int64_t heads = out.node().integer("num_heads");
  const std::array weights{out.variable(0), out.variable(1), out.variable(2), out.variable(3)};
  const std::string projected = out.scratch(3 * out.count());
  const std::string mixed = out.scratch(out.count());
  out.line("th_linear({}, {}, {}, {}, {}, {}, {});", positions, width, 3 * width, weights[0],
           weights[1], out.floats(), projected);
  out.line("th_attend({}, {}, {}, {}, {}, {}, {});", positions, heads, width / heads,
           out.node().integer_or("causal", 0), out.scratch(2 * positions), projected, mixed);
  out.line("th_linear({0}, {1}, {1}, {2}, {3}, {4}, {5});", positions, width, weights[2],
           weights[3], mixed, out.output(false, true));
  const int64_t pairs =
      positions * (out.node().integer_or("causal", 0) != 0 ? (positions + 1) / 2 : positions);
  const Operations score{
      .plain = 30, .adds = 4, .products = 1, .quotients = 2, .comparisons = 1, .exponentials = 2};
  out.spend(linear_work(width, 4 * width) * positions + score * (pairs * heads) +
            Operations{.plain = 5.5, .loops = 2, .multiply_adds = 2} * (pairs * width) +
            Operations{.plain = 10} * out.count());
}

void write_recurrent(LayerWriter& out) {
  const sdk::Node& node = out.node();
  const int64_t hidden = node.integer("hidden_size");
  const int64_t directions = 1 + node.integer("bidirectional");
  const int64_t steps = out.in_shape()[1];
  const std::string work = out.scratch(3 * hidden);
  std::string x = out.floats();
  size_t next = 0;
  for (int64_t level = 0; level < node.integer("num_layers"); ++level) {
    const bool is_last = level + 1 == node.integer("num_layers");
    const bool keeps_sequence = !is_last || node.integer("return_sequences") != 0;
    const std::string y = is_last ? out.output(false) : out.scratch(directions * hidden * steps);
    for (int64_t direction = 0; direction < directions; ++direction) {
      std::vector fields{fmt::format("{}, {}, {}, {}, {}, {:d}", node.op == "lstm" ? 4 : 3,
                                     level == 0 ? out.in_shape()[0] : directions * hidden, hidden,
                                     steps, direction, keeps_sequence)};
      while (fields.size() < 5) fields.push_back(out.variable(next++));
      out.line("th_recur({}, {}, {}, {} + {});", out.unit.record("th_cell", fields), work, x, y,
               direction * hidden * (keeps_sequence ? steps : 1));
      const int64_t gates = node.op == "lstm" ? 4 : 3;
      const int64_t inputs = level == 0 ? out.in_shape()[0] : directions * hidden;
      // A compiler builds the sizes into a function that has one caller.
      const double setup = directions * node.integer("num_layers") > 1 ? 62 : 36;
      const Operations gate{
          .plain = setup, .adds = 4, .products = 1, .quotients = 1, .exponentials = 1.1};
      out.spend((linear_work(inputs + hidden, gates) + gate * gates) * (hidden * steps));
    }
    x = y;
  }
}

void write_norm(LayerWriter& out) {
  const sdk::Shape& shape = out.in_shape();
  const std::string x = out.floats();
  if (out.node().op == "layer_norm") {
    const std::array weights{out.variable(0), out.variable(1)};
    out.line("th_layer_norm({}, {}, {}, {}, {}, {}, {});", out.count() / shape.back(), shape.back(),
             c_float(out.node().real("eps")), weights[0], weights[1], x, out.output(false, true));
    const Operations each{
        .plain = 12, .adds = 4, .products = 2, .multiply_adds = 1, .quotients = 2};
    return out.spend(each * out.count() + Operations{.plain = 20, .quotients = 1, .roots = 1} *
                                              (out.count() / shape.back()));
  }
  const Affine affine = batch_norm_affine(out.network, out.node());
  const std::string factors = out.unit.constants("factors", CType::float32, affine.factor);
  out.line("th_scale_channels({}, {}, {}, {}, {}, {});", shape[0], out.count() / shape[0], factors,
           out.unit.constants("shifts", CType::float32, affine.shift), x, out.output(false, true));
  out.spend(Operations{.plain = 5, .multiply_adds = 1} * (out.count() + shape[0]));
}

}  // namespace

Operations float_convolution_work(const SlidingWindows& windows) {
  const int64_t inputs = windows.channels / windows.groups;
  const int64_t outputs = windows.out_channels / windows.groups;
  const int64_t rows = windows.down.taps_within() * windows.across.outputs;
  const int64_t taps = windows.down.taps_within() * windows.across.taps_within();
  const int64_t runs = inputs >= windows.across.kernel ? taps : rows * inputs;
  const Operations window = Operations{.plain = 54} * windows.places() +
                            Operations{.plain = 12} * rows + Operations{.plain = 14} * runs;
  const Operations four =
      window + Operations{.plain = 10.5, .loops = 1, .multiply_adds = 4} * (taps * inputs);
  const Operations one =
      window + Operations{.plain = 4, .loops = 1, .multiply_adds = 1} * (taps * inputs);
  return Operations{.plain = 150, .divisions = 2} * windows.places() +
         (four * (outputs / 4) + one * (outputs % 4)) * windows.groups +
         Operations{.plain = 7, .adds = 1} * (windows.places() * windows.out_channels);
}

bool has_c_form(const sdk::Program& program, const sdk::Node& node) {
  if (node.op == "upsample") return program.input_of(node).shape.size() <= 3;
  return is_plain_layer(node) || is_kernel_bank(node) || node.op == "mean" ||
         node.op == "softmax" || node.op == "constant_pad" ||
         node.op == "scaled_dot_product_attention";
}

void write_layer(LayerWriter& out) {
  const sdk::Node& node = out.node();
  const std::string& op = node.op;
  if (is_plain_layer(node) && keeps_grid(node)) {
    write_move(out);
  } else if (is_product(node)) {
    write_product(out);
  } else if (op.find("avg_pool") != std::string::npos || op == "upsample") {
    const std::string x = out.floats();
    out.line("th_{}({}, {}, {});", op == "upsample" ? "interpolate" : "average_pool",
             out.windows().record(out.unit), x, out.output(false));
    const Operations interpolation{.plain = 16,
                                   .adds = 8,
                                   .products = 1,
                                   .multiply_adds = 3,
                                   .quotients = 1,
                                   .comparisons = 1,
                                   .conversions = 4};
    out.spend(op == "upsample" ? interpolation * out.count()
                               : pool_work(out.windows(), {.plain = 1, .loops = 1, .adds = 1}) +
                                     Operations{.quotients = 1} * out.count());
  } else if (op == "concat") {
    write_concat(out);
  } else if (op == "attention") {
    write_attention(out);
  } else if (op == "lstm" || op == "gru") {
    write_recurrent(out);
  } else if (op == "batch_norm" || op == "layer_norm") {
    write_norm(out);
  } else {
    write_primitive(out);
  }
}

}  // namespace trainhost
