// Where a value's elements lie in its tensor. A program has the channels first and TFLite has them
// last, so permutes and reshapes only change this record, and elements move when an operator needs
// another order.
#pragma once

#include <optional>
#include <vector>

#include "outputs/export/tflite/graph.hpp"

namespace trainhost::tflite {

struct Stretch {
  int64_t size = 1;
  int64_t stride = 1;

  bool operator==(const Stretch&) const = default;
};

// Nested loops that visit the tensor's elements in the value's order. No loop has one turn, and no
// two could be one, so equal layouts compare equal. It does not depend on the value's shape.
using Layout = std::vector<Stretch>;

// An order lists a shape's dimensions, from the one that changes slowest in memory.
Shape plain_order(size_t rank);
Shape channels_last(size_t rank);
// The same order, but for `dim`, which comes last.
Shape with_last(Shape order, int64_t dim);
Shape reordered(const Shape& shape, const Shape& order);

// The shape with a batch of one: [1, n] for a vector, and else four dimensions, of which the last
// three are its own.
Shape tensor_shape(const Shape& shape);

Layout layout_of(const Shape& shape, const Shape& order);
Layout plain_layout(const Shape& shape);
// Each dimension's part of the layout. Empty if a loop cannot be divided between them.
std::optional<std::vector<Layout>> by_dimension(Layout layout, const Shape& shape);
// The layout of a value whose dimensions have these parts, once it is permuted.
Layout joined(const std::vector<Layout>& parts, const Shape& order);
// Each element's place in the tensor.
std::vector<int64_t> places_of(const Layout& layout);

// These two are of shapes of one rank. The first puts the dimensions that broadcast alike side by
// side, and the second makes one dimension of such neighbours.
Shape grouped_for_broadcast(Shape order, const std::vector<Shape>& shapes);
std::vector<Shape> merged_for_broadcast(const std::vector<Shape>& shapes, const Shape& order);

}  // namespace trainhost::tflite
