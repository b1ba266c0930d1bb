#include "native/kernels/normalize.hpp"

#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "native/kernels/normalize.cpp"
#include <hwy/foreach_target.h>

#include "native/kernels/exponential-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace trainhost::cpu::kernels::HWY_NAMESPACE {
namespace {

// Of term(element). Four chains gather less rounding than one, and do not wait for each other.
template <class Term>
HWY_INLINE Vector row_mean(const float* row, Index size, const Term& term) {
  std::array<Vector, 4> sums{zero(), zero(), zero(), zero()};
  Index i = 0;
  for (; i + 4 <= size; i += 4) {
    for (Index chain = 0; chain < 4; ++chain)
      sums[chain] = hn::Add(sums[chain], term(row + ((i + chain) * kLanes)));
  }
  for (; i < size; ++i) sums[0] = hn::Add(sums[0], term(row + (i * kLanes)));
  return hn::Div(hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3])),
                 splat(static_cast<float>(size)));
}

// Takes a row to a mean of 0 and a variance of 1.
struct Standardizer {
  Standardizer(const LayerNorm& norm, const float* row) : pivot(load(row)), offset(zero()) {
    const auto distance = [&](const float* value) HWY_ATTR { return centred(value); };
    // The first element may be far from the mean, and distances from it are then coarse.
    pivot = hn::Add(pivot, row_mean(row, norm.size, distance));
    offset = row_mean(row, norm.size, distance);
    const Vector variance = row_mean(row, norm.size, [&](const float* value) HWY_ATTR {
      return hn::Mul(centred(value), centred(value));
    });
    scale = hn::Div(splat(1), hn::Sqrt(hn::Add(variance, splat(norm.eps))));
  }

  Vector centred(const float* value) const { return hn::Sub(hn::Sub(load(value), pivot), offset); }
  Vector operator()(const float* value) const { return hn::Mul(centred(value), scale); }

  Vector pivot;
  Vector offset;  // of the mean from it
  Vector scale;
};

void layer_norm(LayerNorm norm, Index rows, float* values) {
  for (; rows > 0; --rows) {
    const Standardizer standard(norm, values);
    for (Index i = 0; i < norm.size; ++i, values += kLanes)
      store(hn::MulAdd(standard(values), splat(norm.weight[i]), splat(norm.bias[i])), values);
  }
}

void layer_norm_backward(LayerNorm norm, Index rows, const float* inputs, float* gradients,
                         float* sums) {
  const Index row = norm.size * kLanes;
  const Vector share = splat(1 / static_cast<float>(norm.size));
  for (; rows > 0; --rows, inputs += row, gradients += row) {
    const Standardizer standard(norm, inputs);
    Vector sum = zero();
    Vector weighted_sum = zero();
    for (Index i = 0; i < row; i += kLanes) {
      const Vector x = standard(inputs + i);
      const Vector gradient = load(gradients + i);
      add_to(hn::Mul(gradient, x), sums + i);
      add_to(gradient, sums + row + i);
      const Vector scaled = hn::Mul(gradient, splat(norm.weight[i / kLanes]));
      store(scaled, gradients + i);
      sum = hn::Add(sum, scaled);
      weighted_sum = hn::MulAdd(scaled, x, weighted_sum);
    }
    for (Index i = 0; i < row; i += kLanes) {
      const Vector shared = hn::MulAdd(standard(inputs + i), weighted_sum, sum);
      store(hn::Mul(hn::NegMulAdd(shared, share, load(gradients + i)), standard.scale),
            gradients + i);
    }
  }
}

void softmax(Softmax shape, const float* in, float* out) {
  const Index end = shape.size * shape.step;
  Vector highest = load(in);
  for (Index i = 0; i < end; i += shape.step) highest = hn::Max(highest, load(in + i));
  Vector total = zero();
  for (Index i = 0; i < end; i += shape.step) {
    const Vector weight = exp(hn::Mul(hn::Sub(load(in + i), highest), splat(shape.scale)));
    store(weight, out + i);
    total = hn::Add(total, weight);
  }
  const Vector reciprocal = hn::Div(splat(1), total);
  for (Index i = 0; i < end; i += shape.step) store(hn::Mul(load(out + i), reciprocal), out + i);
}

void softmax_backward(Softmax shape, const float* outputs, const float* kept, float* gradients) {
  const Index end = shape.size * shape.step;
  Vector expected = zero();
  for (Index i = 0; i < end; i += shape.step)
    expected = hn::MulAdd(load(kept + i), load(gradients + i), expected);
  for (Index i = 0; i < end; i += shape.step) {
    const Vector own = hn::Mul(load(kept + i), load(gradients + i));
    store(hn::Mul(hn::NegMulAdd(load(outputs + i), expected, own), splat(shape.scale)),
          gradients + i);
  }
}

}  // namespace
}  // namespace trainhost::cpu::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainhost::cpu::kernels {

HWY_EXPORT(layer_norm);
HWY_EXPORT(layer_norm_backward);
HWY_EXPORT(softmax);
HWY_EXPORT(softmax_backward);

void layer_norm(const LayerNorm& norm, Index rows, float* values) {
  HWY_DYNAMIC_DISPATCH(layer_norm)(norm, rows, values);
}

void layer_norm_backward(const LayerNorm& norm, Index rows, const float* inputs, float* gradients,
                         float* sums) {
  HWY_DYNAMIC_DISPATCH(layer_norm_backward)(norm, rows, inputs, gradients, sums);
}

void softmax(const Softmax& shape, const float* in, float* out) {
  HWY_DYNAMIC_DISPATCH(softmax)(shape, in, out);
}

void softmax_backward(const Softmax& shape, const float* outputs, const float* kept,
                      float* gradients) {
  HWY_DYNAMIC_DISPATCH(softmax_backward)(shape, outputs, kept, gradients);
}

}  // namespace trainhost::cpu::kernels
#endif
