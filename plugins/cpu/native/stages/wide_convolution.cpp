// A convolution with more weights than the cache holds. All three products have channels in the
// lanes. The weights are packed a chunk at a time, and each packed panel stays in the L1 cache for
// all the spots of an area. Threads share the channels too, so few positions still occupy them all.
#include <algorithm>

#include "native/kernels/moves.hpp"
#include "native/kernels/pairs.hpp"
#include "native/kernels/transpose.hpp"
#include "native/stages/wide_gradient.hpp"

namespace trainhost::cpu {
namespace {

using kernels::Run;

class WideConvolution final : public Stage {
 public:
  WideConvolution(Plan& plan, const Wiring& wiring)
      : Stage(plan, wiring),
        lanes_(plan.lanes),
        tiles_(plan, wiring),
        weights_(plan, wiring),
        gradient_(plan, wiring, tiles_, weights_) {
    scratch_.weight_gradient.fit(tiles_.plain.chunk * tiles_.taps() * tiles_.slice_floats());
    scratch_.input_gradient.fit(kernels::panel_width() * lanes_ * turned_row(tiles_.plain.chunk));
  }

  bool crosses_blocks() const override { return true; }
  bool prepares() const override { return weights_.are_rounded_together(); }
  void prepare(const Pass& pass) const override { weights_.round(pass); }
  void forward(const Pass& pass) const override { project(pass, false); }

  void backward(const Pass& pass) const override {
    gradient_.add(pass);
    if (in_.needs_gradient(pass)) project(pass, true);
  }

 private:
  // Calls body(tap, the spot of `source` that it reads) for the taps that miss the padding.
  template <class Body>
  void for_taps(const Area& source, Index block, Index line, Index position, bool is_backward,
                const Body& body) const {
    for (Index y = 0; y < tiles_.down.taps; ++y) {
      const Index other_line = WideTiles::partner(tiles_.down, line, y, is_backward);
      for (Index x = 0; x < tiles_.across.taps; ++x) {
        const Index spot = source.spot(block, other_line,
                                       WideTiles::partner(tiles_.across, position, x, is_backward));
        if (spot >= 0) body((y * tiles_.across.taps) + x, spot);
      }
    }
  }

  Index turned_row(Index terms) const { return (tiles_.taps() * terms) + lanes_; }

  // Each panel as [tap][channel of the chunk][channel of the panel].
  void pack(const Pass& pass, const Panels& panels, Range slice, Range chunk, float* packed) const {
    const Packing& packing = tiles_.packing(pass);
    const Index step = tiles_.taps() * weights_.stride();  // between inputs
    const Index terms = packing.floats_for(chunk.size());
    for (Index tap = 0; tap < tiles_.taps(); ++tap) {
      const float* weights =
          weights_.weight(pass) + (chunk.first * step) + (tap * weights_.stride());
      panels.for_each(slice, [&](Range channels, Index row, Index before) {
        float* to = packed + (((before * tiles_.taps()) + (tap * row)) * terms);
        if (packing.has_pairs())
          return kernels::pair_rows(weights + channels.first, step, chunk.size(), row / lanes_,
                                    {to, row});
        kernels::copy_matrix({const_cast<float*>(weights) + channels.first, step, lanes_},
                             chunk.size(), row / lanes_, {to, row, lanes_});
      });
    }
  }

  // The same where the chunk is of outputs. Its taps are first put side by side, so that the
  // squares that are transposed are full.
  void pack_backward(const Pass& pass, const Panels& panels, Range slice, Range chunk,
                     float* packed) const {
    const Packing& packing = tiles_.packing(pass);
    const Index taps = tiles_.taps();
    const Index terms = packing.floats_for(chunk.size());
    const Index step = taps * weights_.stride();
    const kernels::Rows joined{scratch_.input_gradient.data(pass.thread), turned_row(terms)};
    panels.for_each(slice, [&](Range channels, Index row, Index before) {
      for (Index tap = 0; tap < taps; ++tap) {
        const float* weights = weights_.weight(pass) + (channels.first * step) +
                               (tap * weights_.stride()) + chunk.first;
        const kernels::Rows to{joined.data + (tap * terms), joined.stride};
        if (packing.has_pairs()) {
          kernels::pair_neighbours(weights, step, channels.size(), divide_up(chunk.size(), lanes_),
                                   to);
        } else {
          kernels::copy_rows(weights, step, channels.size(), chunk.size(), to);
        }
      }
      kernels::transpose(joined.data, joined.stride, channels.size(), taps * terms,
                         {packed + (before * taps * terms), row});
    });
  }

  // The outputs from the inputs or, backward, the inputs' gradient from the outputs'.
  void project(const Pass& pass, bool is_backward) const {
    const Packing& packing = tiles_.packing(pass);
    const WideTiles::Side& side = is_backward ? tiles_.inputs : tiles_.outputs;
    const Index depth = (is_backward ? tiles_.outputs : tiles_.inputs).panels.channels;
    float* packed = scratch_.weight_gradient.data(pass.thread);
    float* sums = scratch_.work.data(pass.thread);  // for each panel, [spot][sample][channel]
    Run* runs = tiles_.runs.data(pass.thread);
    Index* ends = tiles_.ends.data(pass.thread);
    const Range mine = pass.share(side.areas.count(pass.blocks()) * side.slices);
    for (Index item = mine.first; item < mine.end; ++item) {
      const Area area = side.areas.at(pass.blocks(), item / side.slices);
      const Range slice = part_of(side.panels.count, item % side.slices, side.slices);
      const Area source = tiles_.source_of(area, is_backward);
      for (Index first = 0; first < depth; first += packing.chunk) {
        const Range chunk{first, std::min(first + packing.chunk, depth)};
        const Index terms = packing.floats_for(chunk.size());
        if (first == 0 || chunk.size() < packing.chunk) {
          Index count = 0;
          area.for_spots([&](Index spot, Index block, Index line, Index position) {
            for_taps(source, block, line, position, is_backward, [&](Index tap, Index other) {
              runs[count++] = {other * lanes_, tap * terms, terms};
            });
            ends[spot] = count;
          });
        }
        float* scalars = tiles_.read(pass, source, chunk, is_backward,
                                     {scratch_.input.data(pass.thread), tiles_.source_row});
        if (packing.has_pairs())
          kernels::pair_rows(scalars, tiles_.source_row, chunk.size(), source.spots(),
                             {scalars, tiles_.source_row});
        is_backward ? pack_backward(pass, side.panels, slice, chunk, packed)
                    : pack(pass, side.panels, slice, chunk, packed);
        side.panels.for_each(slice, [&](Range /*channels*/, Index row, Index before) {
          area.for_spots([&](Index spot, Index block, Index /*line*/, Index /*position*/) {
            kernels::multiply_panel({scalars,
                                     1,
                                     tiles_.source_row,
                                     packed + (before * tiles_.taps() * terms),
                                     row / lanes_,
                                     pass.samples_in(block),
                                     {runs + (spot == 0 ? 0 : ends[spot - 1]), runs + ends[spot]},
                                     sums + (((before * area.spots()) + (spot * row)) * lanes_),
                                     row,
                                     first > 0,
                                     packing.has_pairs()});
          });
        });
      }
      side.panels.for_each(slice, [&](Range channels, Index row, Index before) {
        deliver(pass, area, channels, {sums + (before * area.spots() * lanes_), row}, is_backward);
      });
    }
  }

  // Puts the samples of a panel's sums back in the lanes.
  void deliver(const Pass& pass, const Area& area, Range channels, kernels::Rows sums,
               bool is_backward) const {
    const kernels::Rows rows{scratch_.output_gradient.data(pass.thread), tiles_.spots_row()};
    area.for_spots([&](Index spot, Index block, Index /*line*/, Index /*position*/) {
      float* own = sums.data + (spot * lanes_ * sums.stride);
      if (!is_backward && weights_.bias() != nullptr)
        kernels::copy_matrix({const_cast<float*>(weights_.bias()) + channels.first, 0, lanes_},
                             pass.samples_in(block), sums.stride / lanes_,
                             {own, sums.stride, lanes_}, 1, true);
      kernels::transpose(own, sums.stride, pass.samples_in(block), channels.size(),
                         {rows.data + (spot * lanes_), rows.stride});
    });
    area.for_regions(channels, (is_backward ? tiles_.inputs : tiles_.outputs).areas.width, rows,
                     lanes_, [&](const Region& region, const kernels::Rows& from) {
                       if (is_backward) return in_.write_region(pass, region, from);
                       const kernels::Rows to = out_.raw(region);
                       for (Index line = 0; line < region.lines.size(); ++line)
                         kernels::copy_matrix({from.data + (line * from.line), from.stride, lanes_},
                                              channels.size(), region.positions.size(),
                                              {to.data + (line * to.line), to.stride, lanes_});
                       out_.written(pass, region);
                     });
  }

  Index lanes_;
  WideTiles tiles_;
  Weights weights_;
  WideGradient gradient_;
};

}  // namespace

std::unique_ptr<Stage> make_wide_convolution(Plan& plan, const Wiring& wiring) {
  return std::make_unique<WideConvolution>(plan, wiring);
}

}  // namespace trainhost::cpu
