#include "native/kernels/stencil.hpp"

#include "native/kernels/transpose.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "native/kernels/stencil.cpp"
#include <hwy/foreach_target.h>

#include "native/kernels/tiles-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace trainhost::cpu::kernels::HWY_NAMESPACE {
namespace {

// The rows are channels and the columns positions, or with ChannelsInLanes the other way round.
template <bool ChannelsInLanes>
struct Convolving {
  template <int TileRows, int TileColumns>
  HWY_INLINE void tile(Index row, Index column) const {
    Sums<TileRows, TileColumns> sums;
    if (earlier.data != nullptr) {
      sums.start_from(earlier.from(row, column));
    } else if (bias != nullptr) {
      sums.start([&](int r, int c) HWY_ATTR {
        return ChannelsInLanes ? load(bias + ((column + c) * kLanes)) : splat(bias[row + r]);
      });
    } else {
      sums.clear();
    }
    if (ahead != nullptr) ahead->fetch();
    // The rows are scalars, and the columns vectors.
    const float* scalars = (ChannelsInLanes ? input : weights) + (row * rows.input);
    const float* vectors = (ChannelsInLanes ? weights : input) + (column * columns.input);
    for (const Term& term : terms) {
      const Strided of_row(scalars + (ChannelsInLanes ? term.input : term.weight), rows.input);
      const Strided of_column(vectors + (ChannelsInLanes ? term.weight : term.input),
                              columns.input);
      sums.add([&](int r) HWY_ATTR { return splat(*of_row[r]); },
               [&](int c) HWY_ATTR { return load(of_column[c]); });
    }
    sums.store_in(output.from(row, column));
  }

  const float* weights = nullptr;
  const float* bias = nullptr;
  const float* input = nullptr;
  Matrix output{};
  std::span<const Term> terms{};
  Walk rows;
  Walk columns;
  Lookahead* ahead = nullptr;
  Matrix earlier{};  // if it has data, the sums to go on from
};

// The sums wait in `between` from one run to the next, since the rows of the output may be a power
// of two apart, and then share a few sets of the cache.
template <bool ChannelsInLanes>
HWY_INLINE void cover_in_runs(Convolving<ChannelsInLanes>& product, std::span<const Term> terms,
                              const Matrix& output, const Matrix& between) {
  const auto run = static_cast<size_t>(kTermsInCache);
  product.earlier.data = nullptr;
  for (; terms.size() > 2 * run; terms = terms.subspan(run)) {
    product.terms = terms.first(run);
    product.output = between;
    cover<Convolving<ChannelsInLanes>>(product);
    product.earlier = between;
  }
  product.terms = terms;
  product.output = output;
  cover<Convolving<ChannelsInLanes>>(product);
}

// For one output channel, as in a depthwise layer. The rows are lines and the columns positions.
struct Filtering {
  template <int TileRows, int TileColumns>
  HWY_INLINE void tile(Index row, Index column) const {
    Sums<TileRows, TileColumns> sums;
    sums.start([&](int /*r*/, int /*c*/) HWY_ATTR { return splat(bias); });
    if (ahead != nullptr) ahead->fetch();
    const float* first = input + (row * rows.input) + (column * columns.input);
    for (const Term& term : terms) {
      const Strided of_row(first + term.input, rows.input);
      sums.add_scaled(splat(weights[term.weight]), [&](int r, int c) HWY_ATTR {
        return load(Strided(of_row[r], columns.input)[c]);
      });
    }
    sums.store_in(Matrix{output, rows.output, columns.output}.from(row, column));
  }

  const float* weights;
  float bias;
  const float* input;
  float* output;
  std::span<const Term> terms;
  Walk rows;
  Walk columns;
  Lookahead* ahead;
};

void filter(const Stencil& s, const float* weights, Index group_step, const float* bias) {
  Filtering product{weights, 0, s.input, s.output, s.terms, s.lines, s.positions, s.ahead};
  for (Index group = 0; group < s.groups.count; ++group) {
    if (bias != nullptr) product.bias = bias[group];
    cover<Filtering>(product);
    product.weights += group_step;
    product.input += s.groups.input;
    product.output += s.groups.output;
  }
}

void convolve(const Stencil& s, const float* weights, Index group_step, const float* bias,
              float* scratch) {
  if (s.channels.count == 1) return filter(s, weights, group_step, bias);
  Convolving<false> product{.rows = s.channels, .columns = s.positions, .ahead = s.ahead};
  for (Index group = 0; group < s.groups.count; ++group) {
    product.weights = weights + (group * group_step);
    product.bias = bias == nullptr ? nullptr : bias + (group * s.channels.count);
    for (Index line = 0; line < s.lines.count; ++line) {
      product.input = s.input + (group * s.groups.input) + (line * s.lines.input);
      cover_in_runs(product, s.terms,
                    {s.output + (group * s.groups.output) + (line * s.lines.output),
                     s.channels.output, s.positions.output},
                    {scratch, kLanes, (s.channels.count | 1) * kLanes});
    }
  }
}

void convolve_few(const Stencil& s, const float* weights, const float* bias, Index samples,
                  float* scratch) {
  const Index vectors = (s.channels.count + kLanes - 1) / kLanes;
  const Index row = vectors * kLanes;  // scratch is [position][sample][channel]
  Convolving<true> product{
      .weights = weights, .bias = bias, .rows = s.positions, .columns = {vectors, kLanes}};
  for (Index line = 0; line < s.lines.count; ++line) {
    for (Index sample = 0; sample < samples; ++sample) {
      const Matrix sums{scratch + (sample * row), samples * row, kLanes};
      product.input = s.input + (line * s.lines.input) + sample;
      cover_in_runs(product, s.terms, sums, sums);
    }
    into_lanes(scratch, row, samples, s.channels.count, s.positions.count,
               {s.output + (line * s.lines.output), s.channels.output, s.positions.output});
  }
}

// The rows are channels and the columns terms.
struct Correlating {
  template <int TileRows, int TileColumns>
  HWY_INLINE void tile(Index row, Index column) const {
    const Matrix to = out.from(row, column);
    Sums<TileRows, TileColumns> sums;
    sums.clear();
    std::array<Index, TileColumns> offsets;
    for (int c = 0; c < TileColumns; ++c) offsets[c] = s.terms[column + c].input;
    for (Index line = 0; line < s.lines.count; ++line) {
      const float* gradient = s.output + (row * rows.output) + (line * s.lines.output);
      const float* x = s.input + (line * s.lines.input);
      if (s.ahead != nullptr) s.ahead->fetch();
      for (Index p = s.positions.count; p > 0; --p) {
        const Strided of_row(gradient, rows.output);
        x = opaque(x);
        sums.add([&](int r) HWY_ATTR { return load(of_row[r]); },
                 [&](int c) HWY_ATTR { return load(x + offsets[c]); });
        gradient += s.positions.output;
        x += s.positions.input;
      }
    }
    sums.add_into(to);
  }

  Stencil s;
  Matrix out;
  Walk rows = s.channels;
  Walk columns{std::ssize(s.terms)};
};

void correlate(const Stencil& stencil, float* sums, Index term_step) {
  Correlating product{stencil, {sums, kLanes, term_step}};
  for (Index group = 0; group < stencil.groups.count; ++group) {
    product.s.input = stencil.input + (group * stencil.groups.input);
    product.s.output = stencil.output + (group * stencil.groups.output);
    product.out.data = sums + (group * stencil.channels.count * kLanes);
    cover<Correlating>(product);
  }
}

}  // namespace
}  // namespace trainhost::cpu::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainhost::cpu::kernels {

HWY_EXPORT(convolve);
HWY_EXPORT(convolve_few);
HWY_EXPORT(correlate);

void convolve(const Stencil& stencil, const float* weights, Index group_step, const float* bias,
              float* scratch) {
  HWY_DYNAMIC_DISPATCH(convolve)(stencil, weights, group_step, bias, scratch);
}

void convolve_few(const Stencil& stencil, const float* weights, const float* bias, Index samples,
                  float* scratch) {
  HWY_DYNAMIC_DISPATCH(convolve_few)(stencil, weights, bias, samples, scratch);
}

void correlate(const Stencil& stencil, float* sums, Index term_step) {
  HWY_DYNAMIC_DISPATCH(correlate)(stencil, sums, term_step);
}

}  // namespace trainhost::cpu::kernels
#endif
