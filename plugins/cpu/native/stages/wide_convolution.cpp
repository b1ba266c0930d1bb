// A convolution with more weights than the cache holds. All three products have channels in the
// lanes. The weights are packed a chunk at a time, and each packed panel stays in the L1 cache for
// all the spots of an area. Threads share the channels too, so few positions still occupy them all.
#include <algorithm>

#include "native/kernels/moves.hpp"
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
    scratch_.weight_gradient.fit(tiles_.chunk * tiles_.taps() * tiles_.slice_floats());
  }

  bool crosses_blocks() const override { return true; }
  bool prepares() const override { return weights_.are_quantized(); }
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

  // Each panel as [tap][channel of the chunk][channel of the panel].
  void pack(const Panels& panels, Range slice, Range chunk, bool is_backward, float* packed) const {
    const Index stride = weights_.stride();
    const Index rows = tiles_.taps() * chunk.size();
    for (Index tap = 0; tap < tiles_.taps(); ++tap) {
      const float* weights = weights_.weight() + (tap * stride);
      panels.for_each(slice, [&](Range channels, Index row, Index before) {
        float* to = packed + (before * rows) + (tap * chunk.size() * row);
        if (is_backward) {
          kernels::transpose(weights + (channels.first * tiles_.taps() * stride) + chunk.first,
                             tiles_.taps() * stride, channels.size(), chunk.size(), {to, row});
        } else {
          kernels::copy_matrix({const_cast<float*>(weights) +
                                    (chunk.first * tiles_.taps() * stride) + channels.first,
                                tiles_.taps() * stride, lanes_},
                               chunk.size(), row / lanes_, {to, row, lanes_});
        }
      });
    }
  }

  // The outputs from the inputs or, backward, the inputs' gradient from the outputs'.
  void project(const Pass& pass, bool is_backward) const {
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
      for (Index first = 0; first < depth; first += tiles_.chunk) {
        const Range chunk{first, std::min(first + tiles_.chunk, depth)};
        if (first == 0 || chunk.size() < tiles_.chunk) {
          Index count = 0;
          area.for_spots([&](Index spot, Index block, Index line, Index position) {
            for_taps(source, block, line, position, is_backward, [&](Index tap, Index other) {
              runs[count++] = {other * lanes_, tap * chunk.size(), chunk.size()};
            });
            ends[spot] = count;
          });
        }
        const float* scalars = tiles_.read(pass, source, chunk, is_backward,
                                           {scratch_.input.data(pass.thread), tiles_.source_row});
        pack(side.panels, slice, chunk, is_backward, packed);
        side.panels.for_each(slice, [&](Range /*channels*/, Index row, Index before) {
          area.for_spots([&](Index spot, Index block, Index /*line*/, Index /*position*/) {
            kernels::multiply_panel({scalars,
                                     1,
                                     tiles_.source_row,
                                     packed + (before * tiles_.taps() * chunk.size()),
                                     row / lanes_,
                                     pass.samples_in(block),
                                     {runs + (spot == 0 ? 0 : ends[spot - 1]), runs + ends[spot]},
                                     sums + (((before * area.spots()) + (spot * row)) * lanes_),
                                     row,
                                     first > 0});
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
