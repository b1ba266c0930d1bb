// The calls of those of ABI 1.0's layers that compute in floats, or only move their values.
#include <array>

#include "outputs/export/c_writer.hpp"

namespace trainhost {
namespace {

void write_product(LayerWriter& out) {
  const std::string weights = out.variable(0);
  const std::string bias = out.node().integer("bias") != 0 ? out.variable(1) : "0";
  const std::string x = out.floats();
  if (out.node().op == "linear") {
    out.line("th_linear({}, {}, {}, {}, {}, {}, {});", out.count() / out.out_shape().back(),
             out.in_shape().back(), out.out_shape().back(), weights, bias, x, out.output(false));
  } else {
    out.line("th_convolve({}, {}, {}, {}, {});", out.window(), weights, bias, x, out.output(false));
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
  if (node.op == "relu") {
    out.line("for (int32_t i = 0; i < {0}; ++i) {2}[i] = {1}[i] > {3} ? {1}[i] : {3};", out.count(),
             x, y, zero);
  } else if (node.op == "transpose") {
    out.line("th_transpose{}({}, {}, {}, {});", kind, shape[0], shape[1], x, y);
  } else if (node.op == "pad") {
    out.line("th_pad{}({}, {}, {}, {}, {:d}, {}, {}, {});", kind,
             sdk::element_count(shape) / shape.back(), shape.back(), node.integers("padding")[0],
             node.integers("padding")[1], node.text("mode") != "constant", zero, x, y);
  } else {
    out.line("th_{}{}({}, {}, {});", node.op == "upsample" ? "repeat" : "max_pool", kind,
             out.window(), x, y);
  }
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
    return;
  }
  const Affine affine = batch_norm_affine(out.network, out.node());
  const std::string factors = out.unit.constants("factors", CType::float32, affine.factor);
  out.line("th_scale_channels({}, {}, {}, {}, {}, {});", shape[0], out.count() / shape[0], factors,
           out.unit.constants("shifts", CType::float32, affine.shift), x, out.output(false, true));
}

}  // namespace

bool has_c_form(const sdk::Program& program, const sdk::Node& node) {
  if (node.op == "upsample") return program.input_of(node).shape.size() <= 3;
  return is_plain_layer(node) || node.op == "mean" || node.op == "softmax" ||
         node.op == "constant_pad" || node.op == "scaled_dot_product_attention";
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
    out.line("th_{}({}, {}, {});", op == "upsample" ? "interpolate" : "average_pool", out.window(),
             x, out.output(false));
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
