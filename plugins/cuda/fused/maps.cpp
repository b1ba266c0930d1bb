#include "fused/maps.hpp"

#include <algorithm>

namespace trainhost::cuda::fused {
namespace {

int32_t size_from(const sdk::Shape& shape, size_t dimension) {
  return sdk::element_count(std::span(shape).subspan(dimension));
}

// Runs of `run` elements go to places `spacing` apart, from `first` on.
LinearMap in_runs(bool is_by_position, int32_t count, int32_t run, int32_t spacing, int32_t first,
                  float weight) {
  LinearMap map{is_by_position, {}};
  for (int32_t i = 0; i < count; ++i)
    map.links.push_back({first + (i / run * spacing) + (i % run), i, weight});
  return map;
}

LinearMap concatenation(const sdk::Program& program, const sdk::Node& node, size_t input) {
  const auto dimension = static_cast<size_t>(node.integer("dim"));
  const auto run_of = [&](size_t i) {
    return size_from(program.values[node.inputs[i]].shape, dimension);
  };
  int32_t first = 0;
  for (size_t i = 0; i < input; ++i) first += run_of(i);
  const bool is_by_position = dimension > 0;
  return in_runs(is_by_position,
                 size_from(program.values[node.inputs[input]].shape, is_by_position ? 1 : 0),
                 run_of(input), size_from(program.output_of(node).shape, dimension), first, 1);
}

// Along the last dimension. Upsampling is PyTorch's, in floats and without aligned corners.
std::vector<Link> along_line(const sdk::Node& node, int32_t inputs, int32_t outputs) {
  std::vector<Link> links;
  const auto add = [&](int32_t to, int32_t from, float weight, bool repeats_edges) {
    const int32_t inside = std::clamp(from, 0, inputs - 1);
    if (repeats_edges || inside == from) links.push_back({to, inside, weight});
  };
  const float scale = static_cast<float>(inputs) / static_cast<float>(outputs);
  for (int32_t to = 0; to < outputs; ++to) {
    const auto place = static_cast<float>(to);
    if (node.op == "pad") {
      add(to, to - node.integers("padding")[0], 1, node.text("mode") == "replicate");
    } else if (node.op == "avg_pool1d") {
      const int32_t size = node.integer("kernel_size");
      const int32_t start = (to * node.integer("stride")) - node.integer("padding");
      for (int32_t i = 0; i < size; ++i) add(to, start + i, 1 / static_cast<float>(size), false);
    } else if (node.text("mode") == "nearest") {
      add(to, static_cast<int32_t>(place * scale), 1.0F, true);
    } else {
      const float source = std::max((scale * (place + 0.5F)) - 0.5F, 0.0F);
      const auto low = static_cast<int32_t>(source);
      add(to, low, 1 - (source - static_cast<float>(low)), true);
      add(to, low + 1, source - static_cast<float>(low), true);
    }
  }
  return links;
}

}  // namespace

LinearMap transposition(int32_t rows, int32_t columns) {
  LinearMap map;
  for (int32_t i = 0; i < rows * columns; ++i)
    map.links.push_back({(i % columns * rows) + (i / columns), i, 1});
  return map;
}

LinearMap map_of(const sdk::Program& program, const sdk::Node& node, size_t input) {
  const sdk::Shape& in = program.values[node.inputs[input]].shape;
  if (node.op == "concat") return concatenation(program, node, input);
  if (node.op == "transpose") return transposition(in[0], in[1]);
  if (node.op == "flatten" || node.op == "reshape")
    return in_runs(false, size_from(in, 0), 1, 1, 0, 1);
  if (node.op == "add" || node.op == "subtract")
    return in_runs(true, size_from(in, 1), 1, 1, 0, node.op == "subtract" && input > 0 ? -1 : 1);
  return {in.size() > 1, along_line(node, in.back(), program.output_of(node).shape.back())};
}

Terms table_of(const LinearMap& map, const Matrix& from, const Matrix& to, bool is_transposed) {
  const auto place_in = [&](const Matrix& matrix, int32_t index) {
    if (map.is_by_position) return index;
    return (index % matrix.length * matrix.quads * 4) + (index / matrix.length);
  };
  const auto row_of = [&](const Link& link) {
    return place_in(to, is_transposed ? link.from : link.to);
  };
  std::vector<int32_t> counts(map.is_by_position ? to.length : to.length * to.quads * 4);
  Terms table;
  for (const Link& link : map.links) table.width = std::max(table.width, ++counts[row_of(link)]);
  table.terms.assign(counts.size() * table.width, {-1, 0});
  std::ranges::fill(counts, 0);
  for (const Link& link : map.links) {
    const int32_t row = row_of(link);
    table.terms[(static_cast<size_t>(row) * table.width) + counts[row]++] = {
        place_in(from, is_transposed ? link.to : link.from), link.weight};
  }
  return table;
}

}  // namespace trainhost::cuda::fused
