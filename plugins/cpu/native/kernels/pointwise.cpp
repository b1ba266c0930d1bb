#include "native/kernels/pointwise.hpp"

#include <trainhost/dropout.h>

#include <algorithm>
#include <array>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "native/kernels/pointwise.cpp"
#include <hwy/foreach_target.h>

#include "native/kernels/patches-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace trainhost::cpu::kernels::HWY_NAMESPACE {
namespace {

using Words = hn::RebindToUnsigned<Floats>;
constexpr Words kWords;

HWY_INLINE hn::Vec<Words> mix(hn::Vec<Words> x) {
  x = hn::Add(x, hn::Set(kWords, TH_MIX_INCREMENT));
  x = hn::Mul(hn::Xor(x, hn::ShiftRight<16>(x)), hn::Set(kWords, TH_MIX_FIRST));
  x = hn::Mul(hn::Xor(x, hn::ShiftRight<15>(x)), hn::Set(kWords, TH_MIX_SECOND));
  return hn::Xor(x, hn::ShiftRight<16>(x));
}

HWY_INLINE hn::Vec<Words> sample_keys(const Dropout& dropout) {
  return mix(hn::Xor(hn::Set(kWords, dropout.key), hn::Iota(kWords, dropout.first_place)));
}

// `offset` is in floats from the start of the patch.
HWY_INLINE Vector drop(Vector x, const Dropout& dropout, hn::Vec<Words> keys, Index offset) {
  const uint32_t element = dropout.first_element + static_cast<uint32_t>(offset / kLanes);
  const auto bits = hn::ShiftRight<8>(mix(hn::Xor(keys, hn::Set(kWords, th_mix(element)))));
  const Mask dropped = hn::RebindMask(kFloats, hn::Lt(bits, hn::Set(kWords, dropout.threshold)));
  return hn::Mul(x, hn::IfThenZeroElse(dropped, splat(dropout.scale)));
}

// These two work on copies of their arguments, so that the compiler knows that no store changes
// them.
template <bool Norm, bool Relu, bool Round, bool Drop>
struct Activate {
  static void run(const Patch& given, const Tail& tail, const Margins& given_margins,
                  const Rows& given_out) {
    const Patch patch = given;
    const Margins margins = given_margins;
    const Rows out = given_out;
    Vector peak = zero();
    const Mask real = first_lanes(patch.samples);
    const Dropout dropout = Drop ? *tail.dropout : Dropout();
    const auto keys = sample_keys(dropout);
    const Rounder rounder(Round ? *tail.grid : Grid());
    for (Index c = 0; c < patch.channels; ++c) {
      const Normalizer norm(Norm ? tail.norm : nullptr, c);
      const float* values = patch.values + (c * patch.stride);
      write_channel(patch, c, margins, out, [&](Index offset) HWY_ATTR {
        Vector x = load(values + offset);
        if constexpr (Norm) x = norm.forward(norm.centred(x));
        if constexpr (Relu) x = at_least(x, zero());
        if constexpr (Round) {
          peak = hn::Max(peak, Relu ? x : hn::Abs(x));
          x = rounder.rounded(x);
        }
        if constexpr (Drop) x = drop(x, dropout, keys, (c * patch.stride) + offset);
        return hn::IfThenElseZero(real, x);
      });
    }
    if constexpr (Round) keep_peak(*tail.grid, peak, patch.samples);
  }
};

template <bool Norm, bool Relu, bool Round, bool Drop>
struct Deactivate {
  static void run(const Patch& given, const Tail& tail, const Rows& given_in, bool accumulate,
                  float* sums) {
    const Patch patch = given;
    const Rows in = given_in;
    const Dropout dropout = Drop ? *tail.dropout : Dropout();
    const auto keys = sample_keys(dropout);
    const Rounder rounder(Round ? *tail.grid : Grid());
    for (Index c = 0; c < patch.channels; ++c) {
      const Normalizer norm(Norm ? tail.norm : nullptr, c);
      // Two chains of each sum, so that an iteration does not wait for the last one.
      std::array<Vector, 2> sum{zero(), zero()};
      std::array<Vector, 2> weighted_sum = sum;
      const auto take = [&](Index chain, Index i, const float* from) HWY_ATTR {
        Vector gradient = load(from);
        const Vector centred = Norm ? norm.centred(load(patch.values + i)) : load(patch.values + i);
        if constexpr (Drop) gradient = drop(gradient, dropout, keys, i);
        const Vector y = Norm ? norm.forward(centred) : centred;
        if constexpr (Round) gradient = hn::IfThenZeroElse(rounder.is_outside(y), gradient);
        if constexpr (Relu) gradient = hn::IfThenZeroElse(hn::Le(y, zero()), gradient);
        float* to = patch.gradient + i;
        store(accumulate ? hn::Add(load(to), gradient) : gradient, to);
        sum[chain] = hn::Add(sum[chain], gradient);
        weighted_sum[chain] = hn::MulAdd(gradient, centred, weighted_sum[chain]);
      };
      for (Index l = 0; l < patch.lines; ++l) {
        Index i = (c * patch.stride) + (l * patch.line);
        const Index end = i + (patch.count * kLanes);
        const float* from = in.data + (c * in.stride) + (l * in.line);
        for (; i + kLanes < end; i += 2 * kLanes, from += 2 * kLanes) {
          take(0, i, from);
          take(1, i + kLanes, from + kLanes);
        }
        if (i < end) take(0, i, from);
      }
      if constexpr (Norm) {
        add_to(hn::Add(sum[0], sum[1]), sums + (2 * c * kLanes));
        add_to(hn::Add(weighted_sum[0], weighted_sum[1]), sums + (((2 * c) + 1) * kLanes));
      }
    }
  }
};

// Picks the instance of Kernel that has no test in its loop.
template <template <bool, bool, bool, bool> class Kernel>
auto instance_for(const Tail& tail) {
  static constexpr auto kInstances = []<size_t... Bits>(std::index_sequence<Bits...> /*all*/) {
    return std::array{
        &Kernel<(Bits & 8U) != 0, (Bits & 4U) != 0, (Bits & 2U) != 0, (Bits & 1U) != 0>::run...};
  }(std::make_index_sequence<16>());
  return kInstances[(tail.norm != nullptr ? 8 : 0) + (tail.relu ? 4 : 0) +
                    (tail.grid != nullptr ? 2 : 0) + (tail.dropout != nullptr ? 1 : 0)];
}

void activate(const Patch& patch, const Tail& tail, const Margins& margins, const Rows& out) {
  instance_for<Activate>(tail)(patch, tail, margins, out);
}

void deactivate(const Patch& patch, const Tail& tail, const Rows& in, bool accumulate,
                float* sums) {
  instance_for<Deactivate>(tail)(patch, tail, in, accumulate, sums);
}

template <bool Relu>
void drop_run(float* values, Index count, const Dropout& dropout, uint32_t first_element) {
  constexpr Index kHashes = 64;
  const hn::RebindToSigned<Floats> integers;  // which x86 compares in one instruction
  const auto threshold = hn::Set(integers, static_cast<int32_t>(dropout.threshold));
  const auto keys = sample_keys(dropout);
  const Vector scale = splat(dropout.scale);
  HWY_ALIGN std::array<uint32_t, kHashes> hashes;
  for (Index first = 0; first < count; first += kHashes) {
    const Index run = std::min(kHashes, count - first);
    for (Index i = 0; i < run; i += kLanes)
      hn::Store(mix(hn::Iota(kWords, first_element + static_cast<uint32_t>(first + i))), kWords,
                &hashes[i]);
    for (Index i = 0; i < run; ++i, values += kLanes) {
      const auto bits = hn::ShiftRight<8>(mix(hn::Xor(keys, hn::Set(kWords, hashes[i]))));
      Mask blocked = hn::RebindMask(kFloats, hn::Lt(hn::BitCast(integers, bits), threshold));
      Vector x = load(values);
      if constexpr (Relu) {
        const Mask negative = hn::Le(x, zero());
        x = hn::IfThenZeroElse(negative, x);
        blocked = hn::Or(blocked, negative);
      }
      // A product keeps a NaN, and adding 0 turns a -0 of its own into 0.
      x = hn::MulAdd(x, hn::IfThenZeroElse(blocked, scale), zero());
      store(hn::Or(x, hn::IfThenElseZero(blocked, hn::SignBit(kFloats))), values);
    }
  }
}

void drop_in_place(Patch patch, bool relu, const Dropout& dropout) {
  for (Index c = 0; c < patch.channels; ++c) {
    for (Index l = 0; l < patch.lines; ++l) {
      const Index start = (c * patch.stride) + (l * patch.line);
      (relu ? drop_run<true>
            : drop_run<false>)(patch.values + start, patch.count, dropout,
                               dropout.first_element + static_cast<uint32_t>(start / kLanes));
    }
  }
}

void deactivate_dropped(Patch patch, float scale, Rows in, bool accumulate) {
  const auto mark = hn::BitCast(kWords, hn::SignBit(kFloats));
  for (Index c = 0; c < patch.channels; ++c) {
    for (Index l = 0; l < patch.lines; ++l) {
      const Index start = (c * patch.stride) + (l * patch.line);
      const float* from = in.data + (c * in.stride) + (l * in.line);
      for (Index i = start; i < start + (patch.count * kLanes); i += kLanes, from += kLanes) {
        const Mask blocked =
            hn::RebindMask(kFloats, hn::Eq(hn::BitCast(kWords, load(patch.values + i)), mark));
        const Vector gradient = hn::IfThenZeroElse(blocked, hn::Mul(load(from), splat(scale)));
        float* to = patch.gradient + i;
        store(accumulate ? hn::Add(load(to), gradient) : gradient, to);
      }
    }
  }
}

void denormalize(Patch patch, const ChannelNorm* norms, Margins margins, Rows out) {
  const Mask real = first_lanes(patch.samples);
  for (Index c = 0; c < patch.channels; ++c) {
    const float* gradient = patch.gradient + (c * patch.stride);
    if (norms == nullptr) {
      write_channel(patch, c, margins, out,
                    [&](Index offset) HWY_ATTR { return load(gradient + offset); });
      continue;
    }
    const Normalizer norm(norms, c);
    const float* values = patch.values + (c * patch.stride);
    write_channel(patch, c, margins, out, [&](Index offset) HWY_ATTR {
      return hn::IfThenElseZero(
          real, norm.backward(norm.centred(load(values + offset)), load(gradient + offset)));
    });
  }
}

void round_weights(const float* weights, const float* steps, Index rows, Index stride, float high,
                   float* out) {
  for (Index column = 0; column < stride; column += kLanes) {
    const Rounder rounder(load(steps + column), -high, high);
    for (Index i = column; i < rows * stride; i += stride)
      store(rounder.rounded(load(weights + i)), out + i);
  }
}

float row_mean(const float* row, const Patch& patch) {
  Vector sum = zero();
  for (Index p = 0; p < patch.count; ++p) sum = hn::Add(sum, load(row + (p * kLanes)));
  return hn::ReduceSum(kFloats, hn::IfThenElseZero(first_lanes(patch.samples), sum)) /
         static_cast<float>(patch.count * patch.samples);
}

void add_moments(Patch patch, Pivot* pivots, float* sums) {
  const Mask real = first_lanes(patch.samples);
  for (Index c = 0; c < patch.channels; ++c) {
    const float* row = patch.values + (c * patch.stride);
    if (pivots[c].count == 0) pivots[c].value = row_mean(row, patch);
    pivots[c].count += patch.lines * patch.count * patch.samples;
    const Vector pivot = splat(pivots[c].value);
    // Four chains of each sum, so that an iteration does not wait for the last one.
    std::array<Vector, 4> sum{zero(), zero(), zero(), zero()};
    std::array<Vector, 4> squares = sum;
    const auto add = [&](Index chain, const float* value) HWY_ATTR {
      const Vector x = hn::Sub(load(value), pivot);
      sum[chain] = hn::Add(sum[chain], x);
      squares[chain] = hn::MulAdd(x, x, squares[chain]);
    };
    for (Index line = 0; line < patch.lines; ++line, row += patch.line) {
      Index p = 0;
      for (; p + 4 <= patch.count; p += 4) {
        for (Index chain = 0; chain < 4; ++chain) add(chain, row + ((p + chain) * kLanes));
      }
      for (; p < patch.count; ++p) add(0, row + (p * kLanes));
    }
    const auto total = [&](const std::array<Vector, 4>& parts) HWY_ATTR {
      return hn::IfThenElseZero(real,
                                hn::Add(hn::Add(parts[0], parts[1]), hn::Add(parts[2], parts[3])));
    };
    add_to(total(sum), sums + (2 * c * kLanes));
    add_to(total(squares), sums + (((2 * c) + 1) * kLanes));
  }
}

}  // namespace
}  // namespace trainhost::cpu::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainhost::cpu::kernels {

HWY_EXPORT(activate);
HWY_EXPORT(deactivate);
HWY_EXPORT(drop_in_place);
HWY_EXPORT(deactivate_dropped);
HWY_EXPORT(denormalize);
HWY_EXPORT(add_moments);
HWY_EXPORT(round_weights);

void activate(const Patch& patch, const Tail& tail, const Margins& margins, const Rows& out) {
  HWY_DYNAMIC_DISPATCH(activate)(patch, tail, margins, out);
}

void deactivate(const Patch& patch, const Tail& tail, const Rows& in, bool accumulate,
                float* sums) {
  HWY_DYNAMIC_DISPATCH(deactivate)(patch, tail, in, accumulate, sums);
}

void drop_in_place(const Patch& patch, bool relu, const Dropout& dropout) {
  HWY_DYNAMIC_DISPATCH(drop_in_place)(patch, relu, dropout);
}

void deactivate_dropped(const Patch& patch, float scale, Rows in, bool accumulate) {
  HWY_DYNAMIC_DISPATCH(deactivate_dropped)(patch, scale, in, accumulate);
}

void denormalize(const Patch& patch, const ChannelNorm* norm, const Margins& margins, Rows out) {
  HWY_DYNAMIC_DISPATCH(denormalize)(patch, norm, margins, out);
}

void round_weights(const float* weights, const float* steps, Index rows, Index stride, float high,
                   float* out) {
  HWY_DYNAMIC_DISPATCH(round_weights)(weights, steps, rows, stride, high, out);
}

void add_moments(const Patch& patch, Pivot* pivots, float* sums) {
  HWY_DYNAMIC_DISPATCH(add_moments)(patch, pivots, sums);
}

}  // namespace trainhost::cpu::kernels
#endif
