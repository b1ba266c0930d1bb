#include "native/kernels/pointwise.hpp"

#include <trainhost/dropout.h>

#include <algorithm>
#include <array>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "native/kernels/pointwise.cpp"
#include <hwy/foreach_target.h>

#include "native/kernels/vector-inl.hpp"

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

struct Rounder {
  explicit Rounder(const Grid& grid) : Rounder(splat(grid.step), grid.low, grid.high) {}
  Rounder(Vector steps, float lowest, float highest)
      : step(steps),
        inverse(hn::IfThenZeroElse(hn::Eq(steps, zero()), hn::Div(splat(1), steps))),
        low(splat(lowest)),
        high(splat(highest)) {}

  Vector level(Vector x) const { return hn::Round(hn::Mul(x, inverse)); }
  Mask is_outside(Vector x) const { return hn::Or(hn::Lt(level(x), low), hn::Gt(level(x), high)); }

  // A NaN stays one.
  Vector rounded(Vector x) const {
    const Mask stays = hn::Or(hn::Eq(step, zero()), hn::IsNaN(x));
    return hn::IfThenElse(stays, x, hn::Mul(hn::Min(hn::Max(level(x), low), high), step));
  }

  Vector step;
  Vector inverse;
  Vector low;
  Vector high;
};

HWY_INLINE void fill(float* to, Index count, Vector value) {
  for (Index p = 0; p < count; ++p) store(value, to + (p * kLanes));
}

// Writes one channel with its margins. `value_at` takes an offset from the start of the patch.
template <class ValueAt>
HWY_INLINE void write_channel(const Patch& patch, Index channel, const Margins& margins, Rows out,
                              const ValueAt& value_at) {
  const Vector padding = splat(margins.fill);
  const Index width = margins.before + patch.count + margins.after;
  float* to = out.data + (channel * out.stride);
  for (Index l = 0; l < margins.above; ++l, to += out.line) fill(to, width, padding);
  for (Index l = 0; l < patch.lines; ++l, to += out.line) {
    fill(to, margins.before, padding);
    float* own = to + (margins.before * kLanes);
    const Index start = (channel * patch.stride) + (l * patch.line);
    HWY_UNROLL(2)
    for (Index i = 0; i < patch.count * kLanes; i += kLanes) store(value_at(start + i), own + i);
    fill(own + (patch.count * kLanes), margins.after, padding);
  }
  for (Index l = 0; l < margins.below; ++l, to += out.line) fill(to, width, padding);
}

template <bool Norm, bool Relu, bool Round, bool Drop>
struct Activate {
  static void run(Patch patch, Tail tail, Margins margins, Rows out) {
    Vector peak = zero();
    const Mask real = first_lanes(patch.samples);
    const Dropout dropout = Drop ? *tail.dropout : Dropout();
    const auto keys = sample_keys(dropout);
    const Rounder rounder(Round ? *tail.grid : Grid());
    for (Index c = 0; c < patch.channels; ++c) {
      const ChannelNorm norm = Norm ? tail.norm[c] : ChannelNorm();
      write_channel(patch, c, margins, out, [&](Index offset) HWY_ATTR {
        Vector x = load(patch.values + offset);
        if constexpr (Norm) {
          x = hn::MulAdd(hn::Sub(x, splat(norm.mean)), splat(norm.scale), splat(norm.shift));
        }
        // Not a maximum, which would turn a NaN into 0 and hide a divergence.
        if constexpr (Relu) x = hn::IfThenZeroElse(hn::Le(x, zero()), x);
        if constexpr (Round) {
          peak = hn::Max(peak, hn::Abs(x));
          x = rounder.rounded(x);
        }
        if constexpr (Drop) x = drop(x, dropout, keys, offset);
        return hn::IfThenElseZero(real, x);
      });
    }
    if constexpr (Round) {
      float* peaks = tail.grid->peaks;
      if (peaks != nullptr) store(hn::Max(load(peaks), hn::IfThenElseZero(real, peak)), peaks);
    }
  }
};

template <bool Norm, bool Relu, bool Round, bool Drop>
struct Deactivate {
  static void run(Patch patch, Tail tail, Rows in, bool accumulate, float* sums) {
    const Dropout dropout = Drop ? *tail.dropout : Dropout();
    const auto keys = sample_keys(dropout);
    const Rounder rounder(Round ? *tail.grid : Grid());
    for (Index c = 0; c < patch.channels; ++c) {
      const ChannelNorm norm = Norm ? tail.norm[c] : ChannelNorm();
      Vector sum = zero();
      Vector weighted_sum = zero();
      for (Index l = 0; l < patch.lines; ++l) {
        const Index start = (c * patch.stride) + (l * patch.line);
        const float* from = in.data + (c * in.stride) + (l * in.line);
        for (Index i = start; i < start + (patch.count * kLanes); i += kLanes, from += kLanes) {
          Vector gradient = load(from);
          const Vector centred = hn::Sub(load(patch.values + i), splat(norm.mean));
          if constexpr (Drop) gradient = drop(gradient, dropout, keys, i);
          const Vector y =
              Norm ? hn::MulAdd(centred, splat(norm.scale), splat(norm.shift)) : centred;
          if constexpr (Round) gradient = hn::IfThenZeroElse(rounder.is_outside(y), gradient);
          if constexpr (Relu) gradient = hn::IfThenZeroElse(hn::Le(y, zero()), gradient);
          float* to = patch.gradient + i;
          store(accumulate ? hn::Add(load(to), gradient) : gradient, to);
          sum = hn::Add(sum, gradient);
          weighted_sum = hn::MulAdd(gradient, centred, weighted_sum);
        }
      }
      if constexpr (Norm) {
        add_to(sum, sums + (2 * c * kLanes));
        add_to(weighted_sum, sums + (((2 * c) + 1) * kLanes));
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

void activate(const Patch& patch, const Tail& tail, const Margins& margins, Rows out) {
  instance_for<Activate>(tail)(patch, tail, margins, out);
}

void deactivate(const Patch& patch, const Tail& tail, Rows in, bool accumulate, float* sums) {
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
    if (norms == nullptr) {
      write_channel(patch, c, margins, out,
                    [&](Index offset) HWY_ATTR { return load(patch.gradient + offset); });
      continue;
    }
    const ChannelNorm norm = norms[c];
    write_channel(patch, c, margins, out, [&](Index offset) HWY_ATTR {
      const Vector centred = hn::Sub(load(patch.values + offset), splat(norm.mean));
      const Vector scaled = hn::Mul(
          hn::Sub(load(patch.gradient + offset), splat(norm.gradient_mean)), splat(norm.scale));
      return hn::IfThenElseZero(real, hn::NegMulAdd(centred, splat(norm.gradient_slope), scaled));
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

void activate(const Patch& patch, const Tail& tail, const Margins& margins, Rows out) {
  HWY_DYNAMIC_DISPATCH(activate)(patch, tail, margins, out);
}

void deactivate(const Patch& patch, const Tail& tail, Rows in, bool accumulate, float* sums) {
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
