#include "native/kernels/pairs.hpp"

#include <array>
#include <cstdint>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "native/kernels/pairs.cpp"
#include <hwy/foreach_target.h>

#include "native/kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace trainhost::cpu::kernels::HWY_NAMESPACE {
namespace {

bool multiplies_pairs() {
  return HWY_NATIVE_DOT_BF16 != 0;
}

void pair_rows(const float* in, Index stride, Index rows, Index vectors, Rows out) {
  const hn::Repartition<hwy::bfloat16_t, Floats> halves;
  const hn::Repartition<uint16_t, Floats> bits;
  std::array<uint16_t, 2 * kLanes> order{};
  for (Index i = 0; i < 2 * kLanes; ++i)
    order[i] = static_cast<uint16_t>((i / 2) + (i % 2 * kLanes));
  const auto interleaving = hn::SetTableIndices(bits, order.data());
  for (Index row = 0; row < rows; row += 2, in += 2 * stride, out.data += out.stride) {
    for (Index i = 0; i < vectors * kLanes; i += kLanes) {
      const auto both = hn::OrderedDemote2To(halves, load(in + i),
                                             row + 1 < rows ? load(in + stride + i) : zero());
      store(hn::BitCast(kFloats, hn::TableLookupLanes(hn::BitCast(bits, both), interleaving)),
            out.data + i);
    }
  }
}

void pair_neighbours(const float* in, Index stride, Index rows, Index vectors, Rows out) {
  const hn::Rebind<hwy::bfloat16_t, Floats> halves;
  const hn::Half<Floats> pairs;
  for (Index row = 0; row < rows; ++row, in += stride, out.data += out.stride) {
    for (Index i = 0; i < vectors; ++i)
      hn::StoreU(hn::BitCast(pairs, hn::DemoteTo(halves, load(in + (i * kLanes)))), pairs,
                 out.data + (i * kLanes / 2));
  }
}

}  // namespace
}  // namespace trainhost::cpu::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainhost::cpu::kernels {

HWY_EXPORT(multiplies_pairs);
HWY_EXPORT(pair_rows);
HWY_EXPORT(pair_neighbours);

bool multiplies_pairs() {
  return HWY_DYNAMIC_DISPATCH(multiplies_pairs)();
}

void pair_rows(const float* in, Index stride, Index rows, Index vectors, Rows out) {
  HWY_DYNAMIC_DISPATCH(pair_rows)(in, stride, rows, vectors, out);
}

void pair_neighbours(const float* in, Index stride, Index rows, Index vectors, Rows out) {
  HWY_DYNAMIC_DISPATCH(pair_neighbours)(in, stride, rows, vectors, out);
}

}  // namespace trainhost::cpu::kernels
#endif
