#include "native/kernels/moves.hpp"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "native/kernels/moves.cpp"
#include <hwy/foreach_target.h>

#include "native/kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace trainhost::cpu::kernels::HWY_NAMESPACE {
namespace {

void copy_matrix(Matrix in, Index rows, Index columns, Matrix out, float factor, bool accumulate) {
  for (Index r = 0; r < rows; ++r) {
    for (Index c = 0; c < columns; ++c) {
      float* to = out.from(r, c).data;
      store(hn::MulAdd(load(in.from(r, c).data), splat(factor), accumulate ? load(to) : zero()),
            to);
    }
  }
}

void copy_rows(const float* in, Index stride, Index rows, Index count, Rows out) {
  for (Index row = 0; row < rows; ++row, in += stride, out.data += out.stride) {
    for (Index i = 0; i < count; i += kLanes) {
      const auto left = static_cast<size_t>(count - i);
      hn::StoreN(hn::LoadN(kFloats, in + i, left), kFloats, out.data + i, left);
    }
  }
}

void add_lane_sums(const float* vectors, Index count, Index step, float* sums, Index sum_step) {
  for (Index i = 0; i < count; ++i)
    sums[i * sum_step] += hn::ReduceSum(kFloats, load(vectors + (i * step)));
}

void add_rows(const float* rows, Index count, Index stride, Index vectors, float* sums) {
  for (Index i = 0; i < vectors * kLanes; i += kLanes) {
    // Four chains, so that an addition does not wait for the last one.
    std::array<Vector, 4> sum{load(sums + i), zero(), zero(), zero()};
    Index row = 0;
    for (; row + 4 <= count; row += 4) {
      for (Index chain = 0; chain < 4; ++chain)
        sum[chain] = hn::Add(sum[chain], load(rows + ((row + chain) * stride) + i));
    }
    for (; row < count; ++row) sum[0] = hn::Add(sum[0], load(rows + (row * stride) + i));
    store(hn::Add(hn::Add(sum[0], sum[1]), hn::Add(sum[2], sum[3])), sums + i);
  }
}

void spread(const float* scalars, Index count, Index step, float* vectors) {
  for (Index i = 0; i < count; ++i) store(splat(scalars[i * step]), vectors + (i * kLanes));
}

void clear_spare_lanes(Index samples, Index count, float* vectors) {
  if (samples == kLanes) return;
  const Mask real = first_lanes(samples);
  for (Index i = 0; i < count * kLanes; i += kLanes)
    store(hn::IfThenElseZero(real, load(vectors + i)), vectors + i);
}

void resample(Resampling shape, const float* in, float* out) {
  for (Index c = 0; c < shape.channels; ++c, in += shape.inputs * kLanes) {
    const Tap* tap = shape.taps;
    for (Index p = 0; p < shape.outputs; ++p, out += kLanes) {
      Vector sum = zero();
      for (Index k = 0; k < shape.taps_each; ++k, ++tap)
        sum = hn::MulAdd(load(in + (tap->input * kLanes)), splat(tap->weight), sum);
      store(sum, out);
    }
  }
}

void resample_backward(Resampling shape, const float* out_gradient, float* in_gradient) {
  std::fill_n(in_gradient, shape.channels * shape.inputs * kLanes, 0.0F);
  for (Index c = 0; c < shape.channels; ++c, in_gradient += shape.inputs * kLanes) {
    const Tap* tap = shape.taps;
    for (Index p = 0; p < shape.outputs; ++p, out_gradient += kLanes) {
      for (Index k = 0; k < shape.taps_each; ++k, ++tap)
        add_to(hn::Mul(load(out_gradient), splat(tap->weight)),
               in_gradient + (tap->input * kLanes));
    }
  }
}

}  // namespace
}  // namespace trainhost::cpu::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainhost::cpu::kernels {

HWY_EXPORT(copy_matrix);
HWY_EXPORT(copy_rows);
HWY_EXPORT(add_lane_sums);
HWY_EXPORT(add_rows);
HWY_EXPORT(spread);
HWY_EXPORT(clear_spare_lanes);
HWY_EXPORT(resample);
HWY_EXPORT(resample_backward);

void copy_matrix(const Matrix& in, Index rows, Index columns, const Matrix& out, float factor,
                 bool accumulate) {
  HWY_DYNAMIC_DISPATCH(copy_matrix)(in, rows, columns, out, factor, accumulate);
}

void copy_rows(const float* in, Index stride, Index rows, Index count, Rows out) {
  HWY_DYNAMIC_DISPATCH(copy_rows)(in, stride, rows, count, out);
}

void add_lane_sums(const float* vectors, Index count, Index step, float* sums, Index sum_step) {
  HWY_DYNAMIC_DISPATCH(add_lane_sums)(vectors, count, step, sums, sum_step);
}

void add_rows(const float* rows, Index count, Index stride, Index vectors, float* sums) {
  HWY_DYNAMIC_DISPATCH(add_rows)(rows, count, stride, vectors, sums);
}

void spread(const float* scalars, Index count, Index step, float* vectors) {
  HWY_DYNAMIC_DISPATCH(spread)(scalars, count, step, vectors);
}

void clear_spare_lanes(Index samples, Index count, float* vectors) {
  HWY_DYNAMIC_DISPATCH(clear_spare_lanes)(samples, count, vectors);
}

void resample(const Resampling& shape, const float* in, float* out) {
  HWY_DYNAMIC_DISPATCH(resample)(shape, in, out);
}

void resample_backward(const Resampling& shape, const float* out_gradient, float* in_gradient) {
  HWY_DYNAMIC_DISPATCH(resample_backward)(shape, out_gradient, in_gradient);
}

}  // namespace trainhost::cpu::kernels
#endif
