#include "native/kernels/bank.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "native/kernels/bank.cpp"
#include <hwy/foreach_target.h>

#include "native/kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace trainhost::cpu::kernels::HWY_NAMESPACE {
namespace {

// Adds one channel's part to a row. The taps stay in registers.
template <int Taps>
void add_taps(const float* weights, const float* in, Index step, Index outputs, bool is_first,
              float* row) {
  Vector taps[Taps];  // NOLINT(modernize-avoid-c-arrays): std::array drops a vector's alignment
  for (int tap = 0; tap < Taps; ++tap) taps[tap] = splat(weights[tap]);
  for (Index t = 0; t < outputs * kLanes; t += kLanes) {
    Vector sum = is_first ? zero() : load(row + t);
    for (int tap = 0; tap < Taps; ++tap)
      sum = hn::MulAdd(taps[tap], load(in + t + (tap * step)), sum);
    store(sum, row + t);
  }
}

void convolve_row(const Bank& bank, Rows in, Index kernel, float* row) {
  const Index step = bank.dilation * kLanes;
  bool is_first = true;
  for (Index channel = 0; channel < bank.channels; ++channel) {
    const float* weights = bank.weights + (((kernel * bank.channels) + channel) * bank.taps);
    if (std::all_of(weights, weights + bank.taps, [](float tap) { return tap == 0; })) continue;
    for (Index tap = 0; tap < bank.taps; is_first = false) {
      const float* from = in.data + (channel * in.stride) + (tap * step);
      const Index left = bank.taps - tap;
      const auto add = left == 11 ? add_taps<11> : (left >= 9 ? add_taps<9> : add_taps<1>);
      add(weights + tap, from, step, bank.outputs, is_first, row);
      tap += left == 11 ? 11 : (left >= 9 ? 9 : 1);
    }
  }
  if (is_first) std::fill_n(row, bank.outputs * kLanes, 0.0F);
}

HWY_INLINE Vector add_where(Mask mask, Vector sum, Vector term) {
  return hn::MaskedAddOr(sum, mask, sum, term);
}

HWY_INLINE Vector per_output(const Bank& bank, Vector total) {
  return hn::Div(total, splat(static_cast<float>(bank.outputs)));
}

HWY_INLINE Vector softened_root(Vector x) {
  return hn::Sqrt(hn::Add(at_least(x, zero()), splat(0.001F)));
}

void pool_share(const Bank& bank, const float* row, float threshold, float* out) {
  Vector above = zero();
  for (Index t = 0; t < bank.outputs * kLanes; t += kLanes)
    above = add_where(hn::Gt(load(row + t), splat(threshold)), above, splat(1));
  store(per_output(bank, above), out);
}

void pool_runs(const Bank& bank, const float* row, float threshold, Index apart, float* out) {
  const Vector one = splat(1);
  Vector above = zero();
  Vector excess = zero();
  Vector places = zero();
  Vector latest = zero();  // place that was not above
  Vector longest = zero();
  for (Index t = 0; t < bank.outputs; ++t) {
    const Vector place = splat(static_cast<float>(t + 1));
    const Vector z = hn::Sub(load(row + (t * kLanes)), splat(threshold));
    const Mask is_above = hn::Gt(z, zero());
    above = add_where(is_above, above, one);
    excess = add_where(is_above, excess, z);
    places = add_where(is_above, places, place);
    latest = hn::IfThenElse(is_above, latest, place);
    longest = hn::Max(longest, hn::Sub(place, latest));
  }
  store(per_output(bank, above), out);
  store(hn::Div(excess, hn::Max(above, one)), out + apart);
  store(per_output(bank, hn::Div(places, hn::Max(above, one))), out + (2 * apart));
  store(per_output(bank, longest), out + (3 * apart));
}

void pool_winners(const Bank& bank, const float* rows, const float* offsets, Index apart,
                  float* out) {
  Vector wins[Bank::kGroup];    // NOLINT(modernize-avoid-c-arrays): as above
  Vector losses[Bank::kGroup];  // NOLINT(modernize-avoid-c-arrays)
  for (Index i = 0; i < Bank::kGroup; ++i) wins[i] = losses[i] = zero();
  for (Index t = 0; t < bank.outputs; ++t) {
    const auto output = [&](Index i) HWY_ATTR {
      return hn::Add(load(rows + (((i * bank.outputs) + t) * kLanes)), splat(offsets[i]));
    };
    Vector most = output(0);
    Vector least = most;
    for (Index i = 1; i < Bank::kGroup; ++i) {
      most = hn::Max(most, output(i));
      least = hn::Min(least, output(i));
    }
    for (Index i = 0; i < Bank::kGroup; ++i) {
      wins[i] = add_where(hn::Ge(output(i), most), wins[i], most);
      losses[i] = add_where(hn::Le(output(i), least), losses[i], splat(1));
    }
  }
  for (Index i = 0; i < Bank::kGroup; ++i) {
    store(softened_root(per_output(bank, wins[i])), out + (i * kLanes));
    store(softened_root(per_output(bank, losses[i])), out + apart + (i * kLanes));
  }
}

// One over the length of each window, as a vector whose channels have lost their means.
void window_scales(const Bank& bank, Rows in, float* scales) {
  const Index step = bank.dilation * kLanes;
  for (Index t = 0; t < bank.outputs * kLanes; t += kLanes) {
    Vector energy = splat(0.01F);
    for (Index channel = 0; channel < bank.channels; ++channel) {
      const float* first = in.data + (channel * in.stride) + t;
      Vector mean = zero();
      for (Index tap = 0; tap < bank.taps; ++tap) mean = hn::Add(mean, load(first + (tap * step)));
      mean = hn::Div(mean, splat(static_cast<float>(bank.taps)));
      for (Index tap = 0; tap < bank.taps; ++tap) {
        const Vector centred = hn::Sub(load(first + (tap * step)), mean);
        energy = hn::MulAdd(centred, centred, energy);
      }
    }
    store(hn::Div(splat(1), hn::Sqrt(energy)), scales + t);
  }
}

void pool_match(const Bank& bank, const float* row, const float* scales, float threshold,
                Index apart, float* out) {
  const auto match = [&](Index t) HWY_ATTR {
    return hn::Mul(load(row + (t * kLanes)), load(scales + (t * kLanes)));
  };
  Vector best = match(0);
  Vector above = zero();
  for (Index t = 0; t < bank.outputs; ++t) {
    best = hn::Max(best, match(t));
    above = add_where(hn::Gt(match(t), splat(threshold)), above, splat(1));
  }
  Vector near = zero();
  Vector places = zero();
  for (Index t = 0; t < bank.outputs; ++t) {
    const Vector weight = hn::Max(hn::Add(hn::Sub(match(t), best), splat(0.05F)), zero());
    near = hn::Add(near, weight);
    places = hn::MulAdd(weight, splat(static_cast<float>(t + 1)), places);
  }
  store(softened_root(hn::Sub(splat(1), best)), out);
  store(per_output(bank, above), out + apart);
  store(per_output(bank, hn::Div(places, near)), out + (2 * apart));
}

void pool_bank(const Bank& bank, Rows in, float* work, float* out) {
  using enum Bank::Pooling;
  const Index apart = bank.kernels * bank.levels * kLanes;
  const Index row = bank.outputs * kLanes;
  float* scales = work + (Bank::kGroup * row);
  if (bank.pooling == match) window_scales(bank, in, scales);
  for (Index kernel = 0; kernel < bank.kernels; ++kernel) {
    const Index member = bank.pooling == winner ? kernel % Bank::kGroup : 0;
    convolve_row(bank, in, kernel, work + (member * row));
    const float* levels = bank.thresholds + (kernel * bank.levels);
    float* own = out + (kernel * bank.levels * kLanes);
    if (member + 1 == Bank::kGroup)
      pool_winners(bank, work, levels - member, apart, own - (member * kLanes));
    if (bank.pooling == match) pool_match(bank, work, scales, *levels, apart, own);
    for (Index i = 0; bank.pooling == runs && i < bank.levels; ++i)
      pool_runs(bank, work, levels[i], apart, own + (i * kLanes));
    for (Index i = 0; bank.pooling == share && i < bank.levels; ++i)
      pool_share(bank, work, levels[i], own + (i * kLanes));
  }
}

}  // namespace
}  // namespace trainhost::cpu::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainhost::cpu::kernels {

HWY_EXPORT(pool_bank);

void pool_bank(const Bank& bank, Rows in, float* work, float* out) {
  HWY_DYNAMIC_DISPATCH(pool_bank)(bank, in, work, out);
}

}  // namespace trainhost::cpu::kernels
#endif
