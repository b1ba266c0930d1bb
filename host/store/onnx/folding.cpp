#include "store/onnx/folding.hpp"

#include <trainhost/sdk/primitives.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

namespace trainhost::onnx_import {
namespace {

// Calls take(element, place) for each element of `shape`, with its place by `strides`.
void for_each_place(const sdk::Shape& shape, const sdk::Shape& strides, const auto& take) {
  sdk::Shape at(shape.size());
  int64_t place = 0;
  for (int64_t element = 0, count = sdk::element_count(shape); element < count; ++element) {
    take(element, place);
    for (size_t dim = shape.size(); dim-- > 0;) {
      place += strides[dim];
      if (++at[dim] < shape[dim]) break;
      place -= strides[dim] * std::exchange(at[dim], 0);
    }
  }
}

using Numbers = std::array<double, 3>;
using Formula = double (*)(const Numbers&);

Formula formula_of(std::string_view op) {
  static const std::map<std::string_view, Formula> formulas{
      {"plus", [](const Numbers& x) { return x[0] + x[1]; }},
      {"minus", [](const Numbers& x) { return x[0] - x[1]; }},
      {"multiply", [](const Numbers& x) { return x[0] * x[1]; }},
      {"divide", [](const Numbers& x) { return x[0] / x[1]; }},
      {"less", [](const Numbers& x) { return x[0] < x[1] ? 1.0 : 0.0; }},
      {"equal", [](const Numbers& x) { return x[0] == x[1] ? 1.0 : 0.0; }},
      {"where", [](const Numbers& x) { return x[0] != 0 ? x[1] : x[2]; }},
      {"maximum", [](const Numbers& x) { return std::max(x[0], x[1]); }},
      {"minimum", [](const Numbers& x) { return std::min(x[0], x[1]); }},
      {"pow", [](const Numbers& x) { return std::pow(x[0], x[1]); }},
      {"abs", [](const Numbers& x) { return std::abs(x[0]); }},
      {"floor", [](const Numbers& x) { return std::floor(x[0]); }},
      {"round", [](const Numbers& x) { return std::nearbyint(x[0]); }},
      {"sqrt", [](const Numbers& x) { return std::sqrt(x[0]); }},
      {"exp", [](const Numbers& x) { return std::exp(x[0]); }},
      {"log", [](const Numbers& x) { return std::log(x[0]); }},
      {"sin", [](const Numbers& x) { return std::sin(x[0]); }},
      {"cos", [](const Numbers& x) { return std::cos(x[0]); }}};
  const auto found = formulas.find(op);
  return found == formulas.end() ? nullptr : found->second;
}

void take_origin(const Tensor& operand, Tensor& result) {
  if (operand.kind == Kind::real) result.kind = Kind::real;
  if (!operand.is_stored || operand.kind != Kind::real || operand.values.size() < 2) return;
  result.is_stored = true;
  result.name = operand.name;
}

}  // namespace

bool is_uniform(const Tensor& tensor) {
  return std::ranges::adjacent_find(tensor.values, std::not_equal_to()) == tensor.values.end();
}

sdk::Shape broadcast_sizes(const sdk::Shape& first, const sdk::Shape& second) {
  if (first.size() < second.size()) return broadcast_sizes(second, first);
  sdk::Shape all = first;
  for (size_t back = 1; back <= second.size(); ++back) {
    int64_t& size = all[all.size() - back];
    const int64_t own = second[second.size() - back];
    if (size != own && size != 1 && own != 1)
      throw TraceError("{} and {} cannot be broadcast together", sdk::describe(first),
                       sdk::describe(second));
    if (size == 1) size = own;
  }
  return all;
}

Tensor Folder::blank(const sdk::Shape& shape, const Tensor& like) {
  double count = 1;
  for (const int64_t size : shape) count *= static_cast<double>(std::max<int64_t>(size, 1));
  if (shape.size() > kMostDimensions ||
      std::ranges::any_of(shape, [](int64_t size) { return size < 0; }))
    throw TraceError("a tensor cannot have {} dimensions, or a negative size", kMostDimensions + 1);
  budget_ -= count;
  if (budget_ < 0)
    throw TraceError("with a constant of {}, those that the file computes are too large",
                     sdk::describe(shape));
  return {shape, std::vector<double>(sdk::element_count(shape)), like.kind, like.name,
          like.is_stored};
}

Known Folder::strided(const Tensor& x, const sdk::Shape& shape, const sdk::Shape& strides,
                      int64_t start) {
  Tensor result = blank(shape, x);
  for_each_place(shape, strides,
                 [&](int64_t to, int64_t from) { result.values[to] = x.values[start + from]; });
  return std::make_shared<Tensor>(std::move(result));
}

Known Folder::reshape(const Tensor& x, const sdk::Shape& shape) {
  Tensor result = blank(shape, x);
  result.values = x.values;
  return std::make_shared<Tensor>(std::move(result));
}

Known Folder::concat(std::span<const Known> parts, const sdk::Shape& shape, int64_t dim) {
  Tensor result = blank(shape, {{}, {}, Kind::integer});
  for (const Known& part : parts) take_origin(*part, result);
  const int64_t outer = result.values.empty() ? 0 : sdk::around_dim(shape, dim).outer;
  auto next = result.values.begin();
  for (int64_t row = 0; row < outer; ++row) {
    for (const Known& part : parts) {
      const int64_t width = std::ssize(part->values) / outer;
      next = std::copy_n(part->values.begin() + (row * width), width, next);
    }
  }
  return std::make_shared<Tensor>(std::move(result));
}

Known Folder::gather(const Tensor& x, int64_t dim, const sdk::Shape& positions,
                     const sdk::Shape& shape) {
  Tensor result = blank(shape, x);
  const auto [outer, size, inner] = sdk::around_dim(x.shape, dim);
  auto next = result.values.begin();
  for (int64_t row = 0; row < outer; ++row) {
    for (const int64_t position : positions)
      next = std::copy_n(x.values.begin() + (((row * size) + position) * inner), inner, next);
  }
  return std::make_shared<Tensor>(std::move(result));
}

Known Folder::elementwise(std::string_view op, std::span<const Known> operands,
                          const sdk::Shape& shape) {
  const Formula formula = formula_of(op);
  if (formula == nullptr) return nullptr;
  Tensor result = blank(shape, {{}, {}, Kind::integer});
  std::vector<Known> whole;
  for (const Known& x : operands) {
    take_origin(*x, result);
    const bool is_whole = x->values.size() == 1 || x->shape == shape;
    whole.push_back(is_whole ? x : strided(*x, shape, sdk::broadcast_strides(x->shape, shape)));
  }
  Numbers numbers{};
  for (size_t i = 0; i < result.values.size(); ++i) {
    for (size_t k = 0; k < whole.size(); ++k)
      numbers.at(k) = whole[k]->values[whole[k]->values.size() == 1 ? 0 : i];
    result.values[i] = formula(numbers);
  }
  return std::make_shared<Tensor>(std::move(result));
}

Known Folder::reduce(std::string_view op, const Tensor& x, const sdk::Shape& shape) {
  static const std::map<std::string_view, std::pair<const char*, double>> steps{
      {"sum", {"plus", 0}}, {"product", {"multiply", 1}}, {"amax", {"maximum", -INFINITY}}};
  if (!steps.contains(op)) return nullptr;
  budget_ -= static_cast<double>(x.values.size());
  const Formula formula = formula_of(steps.at(op).first);
  Tensor result = blank(shape, x);
  std::ranges::fill(result.values, steps.at(op).second);
  for_each_place(x.shape, sdk::broadcast_strides(shape, x.shape), [&](int64_t from, int64_t to) {
    result.values[to] = formula({result.values[to], x.values[from]});
  });
  return std::make_shared<Tensor>(std::move(result));
}

}  // namespace trainhost::onnx_import
