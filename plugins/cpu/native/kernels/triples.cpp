#include "native/kernels/triples.hpp"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "native/kernels/triples.cpp"
#include <hwy/foreach_target.h>

#include "native/kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace trainhost::cpu::kernels::HWY_NAMESPACE {
namespace {

// What some outputs are computed from. Here an output is a third of the kernel's, as its thresholds
// are.
struct TripleTile {
  const float* in;
  const float* thirds;  // of each channel's sum over the taps
  Index count;

  HWY_INLINE Vector part(const Triple& own, Index t) const {
    const float* at = in + (t * kLanes);
    return hn::Add(
        hn::Add(load(at + own.first), load(at + own.second)),
        hn::Sub(load(at + own.third), load(thirds + (((own.channel * kTripleTile) + t) * kLanes))));
  }
};

// `earlier` has the sum of the kernel's other channels, if it has any.
template <int Levels, bool HasEarlier>
void count_above(const TripleTile& given_tile, Triple last, const float* earlier,
                 const float* thresholds, float* counts) {
  const TripleTile tile = given_tile;
  Vector levels[Levels];  // NOLINT(modernize-avoid-c-arrays): std::array drops a vector's alignment
  Vector above[Levels];   // NOLINT(modernize-avoid-c-arrays)
  for (int i = 0; i < Levels; ++i) {
    levels[i] = splat(thresholds[i] / 3);
    above[i] = load(counts + (i * kLanes));
  }
  for (Index t = 0; t < tile.count; ++t) {
    Vector z = tile.part(last, t);
    if (HasEarlier) z = hn::Add(z, load(earlier + (t * kLanes)));
    for (int i = 0; i < Levels; ++i)
      above[i] = hn::MaskedAddOr(above[i], hn::Gt(z, levels[i]), above[i], splat(1));
  }
  for (int i = 0; i < Levels; ++i) store(above[i], counts + (i * kLanes));
}

void count_tile(const Bank& bank, const Triple* triple, const TripleTile& tile, float* earlier,
                float* counts) {
  for (Index kernel = 0; kernel < bank.kernels; ++kernel, ++triple) {
    bool has_earlier = false;
    for (; triple->ends_kernel == 0; ++triple, has_earlier = true) {
      const Triple own = *triple;
      for (Index t = 0; t < tile.count; ++t)
        store(hn::Add(tile.part(own, t), has_earlier ? load(earlier + (t * kLanes)) : zero()),
              earlier + (t * kLanes));
    }
    for (Index i = kernel * bank.levels, end = i + bank.levels; i < end;) {
      const bool are_four = i + 4 <= end;
      const auto count = are_four ? (has_earlier ? count_above<4, true> : count_above<4, false>)
                                  : (has_earlier ? count_above<1, true> : count_above<1, false>);
      count(tile, *triple, earlier, bank.thresholds + i, counts + (i * kLanes));
      i += are_four ? 4 : 1;
    }
  }
}

void pool_triples(const Bank& bank, const Triple* triples, Rows in, float* work, float* out) {
  const Index floats = bank.kernels * bank.levels * kLanes;
  std::fill_n(out, floats, 0.0F);
  for (Index first = 0; first < bank.outputs; first += kTripleTile) {
    const TripleTile tile{in.data + (first * kLanes), work,
                          std::min(kTripleTile, bank.outputs - first)};
    for (Index channel = 0; channel < bank.channels; ++channel) {
      for (Index t = 0; t < tile.count; ++t) {
        Vector sum = zero();
        for (Index tap = 0; tap < bank.taps; ++tap)
          sum = hn::Add(
              sum, load(tile.in + (channel * in.stride) + ((t + (tap * bank.dilation)) * kLanes)));
        store(hn::Mul(sum, splat(1.0F / 3)), work + (((channel * kTripleTile) + t) * kLanes));
      }
    }
    count_tile(bank, triples, tile, work + (bank.channels * kTripleTile * kLanes), out);
  }
  for (Index at = 0; at < floats; at += kLanes)
    store(hn::Div(load(out + at), splat(static_cast<float>(bank.outputs))), out + at);
}

}  // namespace
}  // namespace trainhost::cpu::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainhost::cpu::kernels {

HWY_EXPORT(pool_triples);

bool find_triples(const Bank& bank, Rows in, Triple* triples) {
  if (bank.pooling != Bank::Pooling::share || bank.channels * in.stride > INT32_MAX) return false;
  const Index step = bank.dilation * lanes();
  const float* taps = bank.weights;
  for (Index kernel = 0; kernel < bank.kernels; ++kernel) {
    const Triple* first = triples;
    for (Index channel = 0; channel < bank.channels; ++channel, taps += bank.taps) {
      if (std::count(taps, taps + bank.taps, 0.0F) == bank.taps) continue;
      if (std::count(taps, taps + bank.taps, 2.0F) != 3 ||
          std::count(taps, taps + bank.taps, -1.0F) != bank.taps - 3)
        return false;
      std::array<int32_t, 3> offsets{};
      for (Index tap = 0, found = 0; tap < bank.taps; ++tap) {
        if (taps[tap] == 2)
          offsets.at(found++) = static_cast<int32_t>((channel * in.stride) + (tap * step));
      }
      *triples++ = {static_cast<int32_t>(channel), offsets[0], offsets[1], offsets[2]};
    }
    if (triples == first) return false;
    triples[-1].ends_kernel = 1;
  }
  return true;
}

void pool_triples(const Bank& bank, const Triple* triples, Rows in, float* work, float* out) {
  HWY_DYNAMIC_DISPATCH(pool_triples)(bank, triples, in, work, out);
}

}  // namespace trainhost::cpu::kernels
#endif
