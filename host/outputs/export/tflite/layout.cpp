#include "outputs/export/tflite/layout.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>

namespace trainhost::tflite {
namespace {

// For each shape, whether it has more than one position in this dimension.
std::vector<bool> which_vary(const std::vector<Shape>& shapes, int64_t dim) {
  std::vector<bool> vary;
  vary.reserve(shapes.size());
  for (const Shape& shape : shapes) vary.push_back(shape[dim] > 1);
  return vary;
}

}  // namespace

Shape plain_order(size_t rank) {
  Shape order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Shape channels_last(size_t rank) {
  return with_last(plain_order(rank), 0);
}

Shape with_last(Shape order, int64_t dim) {
  std::erase(order, dim);
  order.push_back(dim);
  return order;
}

Shape reordered(const Shape& shape, const Shape& order) {
  Shape sizes;
  for (const int64_t dim : order) sizes.push_back(shape[dim]);
  return sizes;
}

Shape tensor_shape(const Shape& shape) {
  if (shape.size() == 1) return {1, shape[0]};
  Shape sizes(4, 1);
  for (size_t back = 1; back <= shape.size(); ++back)
    sizes[4 - std::min<size_t>(back, 4)] *= shape[shape.size() - back];
  return sizes;
}

Layout layout_of(const Shape& shape, const Shape& order) {
  std::vector<Layout> parts(shape.size());
  int64_t stride = 1;
  for (const int64_t dim : std::views::reverse(order)) {
    if (shape[dim] > 1) parts[dim] = {{shape[dim], stride}};
    stride *= shape[dim];
  }
  return joined(parts, plain_order(shape.size()));
}

Layout plain_layout(const Shape& shape) {
  return layout_of(shape, plain_order(shape.size()));
}

std::optional<std::vector<Layout>> by_dimension(Layout layout, const Shape& shape) {
  std::vector<Layout> parts;
  auto next = layout.begin();
  for (int64_t left : shape) {
    Layout& part = parts.emplace_back();
    while (left > 1) {
      const int64_t size = std::min(left, next->size);
      if (left % size != 0 || next->size % size != 0) return std::nullopt;
      left /= size;
      next->size /= size;
      part.push_back({size, next->stride * next->size});
      if (next->size == 1) ++next;
    }
  }
  return parts;
}

Layout joined(const std::vector<Layout>& parts, const Shape& order) {
  Layout layout;
  for (const int64_t dim : order) {
    for (const Stretch& inner : parts[dim]) {
      if (!layout.empty() && layout.back().stride == inner.size * inner.stride) {
        layout.back() = {layout.back().size * inner.size, inner.stride};
      } else {
        layout.push_back(inner);
      }
    }
  }
  return layout;
}

std::vector<int64_t> places_of(const Layout& layout) {
  std::vector<int64_t> places{0};
  for (const Stretch& loop : layout) {
    std::vector<int64_t> finer;
    finer.reserve(places.size() * loop.size);
    for (const int64_t start : places) {
      for (int64_t i = 0; i < loop.size; ++i) finer.push_back(start + (i * loop.stride));
    }
    places = std::move(finer);
  }
  return places;
}

Shape grouped_for_broadcast(Shape order, const std::vector<Shape>& shapes) {
  std::map<std::vector<bool>, size_t> groups;  // numbered as they first appear
  for (const int64_t dim : order) groups.try_emplace(which_vary(shapes, dim), groups.size());
  std::ranges::stable_sort(order, {}, [&](int64_t dim) { return groups[which_vary(shapes, dim)]; });
  return order;
}

std::vector<Shape> merged_for_broadcast(const std::vector<Shape>& shapes, const Shape& order) {
  std::vector<Shape> merged(shapes.size());
  std::vector<bool> before;
  for (const int64_t dim : order) {
    std::vector<bool> vary = which_vary(shapes, dim);
    if (std::ranges::count(vary, true) == 0) continue;
    for (size_t k = 0; k < shapes.size(); ++k) {
      if (vary != before) merged[k].push_back(1);
      merged[k].back() *= shapes[k][dim];
    }
    before = std::move(vary);
  }
  return merged;
}

}  // namespace trainhost::tflite
