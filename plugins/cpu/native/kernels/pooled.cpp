#include "native/kernels/pooled.hpp"

#include <array>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "native/kernels/pooled.cpp"
#include <hwy/foreach_target.h>

#include "native/kernels/patches-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace trainhost::cpu::kernels::HWY_NAMESPACE {
namespace {

constexpr hn::RebindToSigned<Floats> kTaps;
constexpr hn::Rebind<uint8_t, Floats> kBytes;

// The ReLU and the rounding of a tail.
template <bool Round>
struct Gate {
  HWY_INLINE explicit Gate(const Tail& tail)
      : floor(splat(tail.relu ? 0 : -std::numeric_limits<float>::infinity())),
        rounder(Round ? *tail.grid : Grid()) {}

  HWY_INLINE Vector forward(Vector y, Vector& peak) const {
    y = at_least(y, floor);
    if constexpr (!Round) return y;
    peak = hn::Max(peak, hn::Abs(y));
    return rounder.rounded(y);
  }
  HWY_INLINE Mask passes(Vector y) const {
    return Round ? hn::AndNot(rounder.is_outside(y), hn::Gt(y, floor)) : hn::Gt(y, floor);
  }

  Vector floor;
  Rounder rounder;
};

// With 0 taps, the contest has their number. Without rounding, the scale's sign alone orders the
// values; those that a ReLU makes equal have no gradient to share.
template <bool Round, Index Taps>
void pick(Patch patch, Tail tail, Contest contest, float* out, uint8_t* winners) {
  const Index taps = Taps > 0 ? Taps : contest.taps;
  const Gate<Round> gate(tail);
  Vector peak = zero();
  for (Index c = 0; c < patch.channels; ++c) {
    const Normalizer norm(tail.norm, c);
    const Vector sign =
        hn::IfThenZeroElse(hn::Eq(norm.scale, zero()), hn::CopySignToAbs(splat(1), norm.scale));
    const auto rank = [&](Vector x) HWY_ATTR {
      return Round ? gate.forward(norm.forward(norm.centred(x)), peak) : hn::Mul(x, sign);
    };
    const float* values = patch.values + (c * patch.stride);
    const int32_t* inputs = contest.inputs;
    for (Index window = 0; window < contest.windows; ++window, inputs += taps, out += kLanes) {
      Vector picked = load(values + (inputs[0] * kLanes));
      Vector best = rank(picked);
      auto winner = hn::Zero(kTaps);
      Vector poison = zero();  // 0, or NaN after a value that no comparison would pick
      HWY_UNROLL(4)
      for (int32_t tap = 1; tap < taps; ++tap) {
        const Vector x = load(values + (inputs[tap] * kLanes));
        const Vector own = rank(x);
        const Mask wins = hn::Gt(own, best);
        best = hn::Max(own, best);
        picked = hn::IfThenElse(wins, x, picked);
        winner = hn::IfThenElse(hn::RebindMask(kTaps, wins), hn::Set(kTaps, tap), winner);
        poison = hn::MulAdd(hn::Add(x, picked), zero(), poison);
      }
      store(hn::Add(picked, poison), out);
      if (winners == nullptr) continue;
      hn::StoreU(hn::TruncateTo(kBytes, hn::BitCast(hn::RebindToUnsigned<Floats>(), winner)),
                 kBytes, winners);
      winners += kLanes;
    }
  }
  if constexpr (Round) keep_peak(*tail.grid, peak, patch.samples);
}

void pick_maxima(const Patch& patch, const Tail& tail, const Contest& contest, float* out,
                 uint8_t* winners) {
  static constexpr std::array kPlain{pick<false, 0>, pick<false, 0>, pick<false, 2>, pick<false, 3>,
                                     pick<false, 4>};
  static constexpr std::array kRounding{pick<true, 0>, pick<true, 0>, pick<true, 2>, pick<true, 3>,
                                        pick<true, 4>};
  (tail.grid == nullptr ? kPlain : kRounding)[contest.taps < std::ssize(kPlain) ? contest.taps : 0](
      patch, tail, contest, out, winners);
}

// With 0 entries, the contest has their number.
template <Index Entries>
void unpick(Patch patch, const ChannelNorm* norms, Contest contest, Index first,
            const float* gradient, const uint8_t* winners, Margins margins, Rows out) {
  const Index each = Entries > 0 ? Entries : contest.entries_each;
  const Mask real = first_lanes(patch.samples);
  const Contest::Entry* entries = contest.entries + (first * each);
  for (Index c = 0; c < patch.channels; ++c) {
    const Normalizer norm(norms, c);
    const float* values = patch.values + (c * patch.stride);
    write_channel(patch, c, margins, out, [&](Index offset) HWY_ATTR {
      const Contest::Entry* own = entries + (static_cast<size_t>(offset) / kLanes * each);
      Vector sum = zero();
      HWY_UNROLL(2)
      for (Index i = 0; i < each; ++i) {
        const Index window = own[i].window * kLanes;
        const auto winner = hn::PromoteTo(kTaps, hn::LoadU(kBytes, winners + window));
        const Mask has_won = hn::RebindMask(kFloats, hn::Eq(winner, hn::Set(kTaps, own[i].tap)));
        sum = i == 0 ? hn::IfThenElseZero(has_won, load(gradient + window))
                     : hn::MaskedAddOr(sum, has_won, sum, load(gradient + window));
      }
      return hn::IfThenElseZero(real, norm.backward(norm.centred(load(values + offset)), sum));
    });
    gradient += contest.windows * kLanes;
    winners += contest.windows * kLanes;
  }
}

void denormalize_maxima(const Patch& patch, const ChannelNorm* norm, const Contest& contest,
                        Index first, const float* gradient, const uint8_t* winners,
                        const Margins& margins, Rows out) {
  static constexpr std::array kByEntries{unpick<0>, unpick<1>, unpick<2>};
  kByEntries[contest.entries_each < std::ssize(kByEntries) ? contest.entries_each : 0](
      patch, norm, contest, first, gradient, winners, margins, out);
}

template <bool Round>
void average(Patch patch, Tail tail, float* out, float* passed) {
  const Gate<Round> gate(tail);
  const Vector share = splat(1 / static_cast<float>(patch.count));
  Vector peak = zero();
  for (Index c = 0; c < patch.channels; ++c) {
    const Normalizer norm(tail.norm, c);
    // Two chains of each sum, so that an iteration does not wait for the last one.
    std::array<Vector, 2> sum{zero(), zero()};
    std::array<Vector, 2> count = sum;
    std::array<Vector, 2> centred_sum = sum;
    const float* values = patch.values + (c * patch.stride);
    const auto add = [&](Index chain, Index position) HWY_ATTR {
      const Vector centred = norm.centred(load(values + (position * kLanes)));
      const Vector y = norm.forward(centred);
      const Vector passes = hn::IfThenElseZero(gate.passes(y), splat(1));
      sum[chain] = hn::Add(sum[chain], gate.forward(y, peak));
      count[chain] = hn::Add(count[chain], passes);
      centred_sum[chain] = hn::MulAdd(passes, centred, centred_sum[chain]);
    };
    for (Index position = 0; position + 1 < patch.count; position += 2) {
      add(0, position);
      add(1, position + 1);
    }
    if (patch.count % 2 == 1) add(0, patch.count - 1);
    const Mask real = first_lanes(patch.samples);
    store(hn::IfThenElseZero(real, hn::Mul(hn::Add(sum[0], sum[1]), share)), out + (c * kLanes));
    if (passed == nullptr) continue;
    store(hn::Add(count[0], count[1]), passed + (2 * c * kLanes));
    store(hn::Add(centred_sum[0], centred_sum[1]), passed + (((2 * c) + 1) * kLanes));
  }
  if constexpr (Round) keep_peak(*tail.grid, peak, patch.samples);
}

void average_channels(const Patch& patch, const Tail& tail, float* out, float* passed) {
  (tail.grid == nullptr ? average<false> : average<true>)(patch, tail, out, passed);
}

void share_out_means(const float* gradient, const float* passed, Index channels, Index length,
                     float* shares, float* sums) {
  for (Index i = 0; i < channels * kLanes; i += kLanes) {
    const Vector share = hn::Mul(load(gradient + i), splat(1 / static_cast<float>(length)));
    store(share, shares + i);
    for (Index j = 2 * i; sums != nullptr && j < 2 * (i + kLanes); j += kLanes)
      add_to(hn::Mul(share, load(passed + j)), sums + j);
  }
}

template <bool Round>
void unaverage(Patch patch, Tail tail, const float* shares, Margins margins, Rows out) {
  const Gate<Round> gate(tail);
  const Mask real = first_lanes(patch.samples);
  for (Index c = 0; c < patch.channels; ++c) {
    const Normalizer norm(tail.norm, c);
    const Vector share = load(shares + (c * kLanes));
    const float* values = patch.values + (c * patch.stride);
    write_channel(patch, c, margins, out, [&](Index offset) HWY_ATTR {
      const Vector centred = norm.centred(load(values + offset));
      const Vector gradient = hn::IfThenElseZero(gate.passes(norm.forward(centred)), share);
      return hn::IfThenElseZero(real, norm.backward(centred, gradient));
    });
  }
}

void denormalize_means(const Patch& patch, const Tail& tail, const float* shares,
                       const Margins& margins, Rows out) {
  (tail.grid == nullptr ? unaverage<false> : unaverage<true>)(patch, tail, shares, margins, out);
}

}  // namespace
}  // namespace trainhost::cpu::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainhost::cpu::kernels {

HWY_EXPORT(pick_maxima);
HWY_EXPORT(denormalize_maxima);
HWY_EXPORT(average_channels);
HWY_EXPORT(share_out_means);
HWY_EXPORT(denormalize_means);

void pick_maxima(const Patch& patch, const Tail& tail, const Contest& contest, float* out,
                 uint8_t* winners) {
  HWY_DYNAMIC_DISPATCH(pick_maxima)(patch, tail, contest, out, winners);
}

void denormalize_maxima(const Patch& patch, const ChannelNorm* norm, const Contest& contest,
                        Index first, const float* gradient, const uint8_t* winners,
                        const Margins& margins, Rows out) {
  HWY_DYNAMIC_DISPATCH(denormalize_maxima)(patch, norm, contest, first, gradient, winners, margins,
                                           out);
}

void average_channels(const Patch& patch, const Tail& tail, float* out, float* passed) {
  HWY_DYNAMIC_DISPATCH(average_channels)(patch, tail, out, passed);
}

void share_out_means(const float* gradient, const float* passed, Index channels, Index length,
                     float* shares, float* sums) {
  HWY_DYNAMIC_DISPATCH(share_out_means)(gradient, passed, channels, length, shares, sums);
}

void denormalize_means(const Patch& patch, const Tail& tail, const float* shares,
                       const Margins& margins, Rows out) {
  HWY_DYNAMIC_DISPATCH(denormalize_means)(patch, tail, shares, margins, out);
}

}  // namespace trainhost::cpu::kernels
#endif
