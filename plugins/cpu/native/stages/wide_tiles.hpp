// How a wide convolution is cut: its positions into areas, and its channels into panels.
#pragma once

#include <algorithm>
#include <numeric>

#include "native/kernels/panels.hpp"
#include "native/stages/window.hpp"

namespace trainhost::cpu {

// A rectangle of positions in each of some blocks. A spot is one position of one block.
struct Area {
  Range blocks;
  Range lines;
  Range positions;

  Index plane() const { return lines.size() * positions.size(); }
  Index spots() const { return blocks.size() * plane(); }
  // -1 outside it.
  Index spot(Index block, Index line, Index position) const {
    if (line < lines.first || line >= lines.end || position < positions.first ||
        position >= positions.end)
      return -1;
    return ((block - blocks.first) * plane()) + ((line - lines.first) * positions.size()) +
           position - positions.first;
  }

  // Calls body(spot, block, line, position) for each, in order.
  template <class Body>
  void for_spots(const Body& body) const {
    Index spot = 0;
    for (Index block = blocks.first; block < blocks.end; ++block) {
      for (Index line = lines.first; line < lines.end; ++line) {
        for (Index position = positions.first; position < positions.end; ++position)
          body(spot++, block, line, position);
      }
    }
  }

  // Calls body(region, rows) for each block of a tensor whose lines are `width` long. The scratch
  // is [channel][spot].
  template <class Body>
  void for_regions(Range channels, Index width, kernels::Rows scratch, Index lanes,
                   const Body& body) const {
    scratch.line = positions.size() * lanes;
    for (Index block = blocks.first; block < blocks.end && plane() > 0; ++block) {
      body(Region{block, channels, positions, lines, width}, scratch);
      scratch.data += plane() * lanes;
    }
  }
};

// The areas of one side of the convolution.
struct Areas {
  // An area has few enough spots that its sums stay near, and enough to pay for packing weights.
  static constexpr Index kSpots = 128;

  Areas(Index max_blocks, Index height, Index width)
      : height(height),
        width(width),
        positions(even(width, kSpots / std::min<Index>(height, 4))),
        lines(even(height, kSpots / positions)),
        blocks(even(max_blocks, kSpots / (lines * positions))) {}

  Index count(Index all_blocks) const {
    return divide_up(all_blocks, blocks) * divide_up(height, lines) * divide_up(width, positions);
  }
  Area at(Index all_blocks, Index index) const {
    const Index across = divide_up(width, positions);
    const Index in_plane = across * divide_up(height, lines);
    return {tile_of(all_blocks, index / in_plane, blocks),
            tile_of(height, index % in_plane / across, lines),
            tile_of(width, index % across, positions)};
  }

  static Index even(Index extent, Index most) { return divide_up(extent, divide_up(extent, most)); }

  Index height;
  Index width;
  // An area's most:
  Index positions;
  Index lines;
  Index blocks;
};

// Channels as panels of near-equal width.
struct Panels {
  Panels(Index channels, Index lanes)
      : channels(channels),
        lanes(lanes),
        vectors(divide_up(channels, lanes)),
        count(divide_up(vectors, kernels::panel_width())) {}

  // In whole vectors, and so perhaps past the last channel.
  Range floats(Range panels) const {
    return Range{vectors * panels.first / count, vectors * panels.end / count}.times(lanes);
  }
  Range real(Range panels) const { return floats(panels).clipped_to({0, channels}); }

  // Calls body(its channels, the floats in its row, the floats in the rows of those before it).
  template <class Body>
  void for_each(Range panels, const Body& body) const {
    for (Index panel = panels.first; panel < panels.end; ++panel)
      body(real({panel, panel + 1}), floats({panel, panel + 1}).size(),
           floats({panels.first, panel}).size());
  }

  Index channels;
  Index lanes;
  Index vectors;
  Index count;
};

// How a product's terms lie in floats.
struct Packing {
  Index together = 1;  // terms in the place of one float: 2 in bf16
  Index chunk = 0;     // channels that are summed over at a time

  bool has_pairs() const { return together > 1; }
  Index floats_for(Index terms) const { return divide_up(terms, together); }
};

struct WideTiles : Window {
  static constexpr Index kPanelsInASlice = 6;

  // A panel stays in the L1 cache, and has enough terms to pay for loading and storing its sums.
  static Index panel_floats(Index lanes) { return std::max<Index>(4096, 512 * lanes); }

  // The input or the output. A thread's item is a slice of its panels in one of its areas.
  struct Side {
    Side(const Plan& plan, Index channels, Index height, Index width)
        : areas(plan.max_blocks, height, width), panels(channels, plan.lanes) {
      const Index count = areas.count(plan.max_blocks);
      const Index for_threads =
          count > 8 * plan.threads ? 1 : plan.threads / std::gcd(plan.threads, count);
      slices =
          std::min(round_up(divide_up(panels.count, kPanelsInASlice), for_threads), panels.count);
    }

    Areas areas;
    Panels panels;
    Index slices;
  };

  // Fits the scratch of the input, of the output's gradient, and `work` for a slice of an area.
  WideTiles(Plan& plan, const Wiring& wiring)
      : Window(wiring),
        in(*wiring.inputs.at(0).activation),
        out(wiring.out),
        lanes(plan.lanes),
        plain{1, std::max<Index>(
                     panel_floats(lanes) / (kernels::panel_width() * lanes * taps()) / 8 * 8, 8)},
        training(plan.precision == Precision::bf16 ? Packing{2, 2 * plain.chunk} : plain),
        inputs(plan, in.channels(), down.inputs, across.inputs),
        outputs(plan, out.channels(), down.outputs, across.outputs),
        runs(
            plan.arena.reserve<kernels::Run>(Use::workspace, Areas::kSpots * taps(), plan.threads)),
        ends(plan.arena.reserve<Index>(Use::workspace, Areas::kSpots * taps(), plan.threads)) {
    const auto read_by = [](const Sweep& sweep, Index count) {
      return std::min(sweep.room(count), sweep.inputs);
    };
    const auto reading = [](const Sweep& sweep, Index count) {
      return std::min(sweep.halo() + divide_up(count, sweep.stride) + 1, sweep.outputs);
    };
    const Areas& forward = outputs.areas;
    const Areas& backward = inputs.areas;
    source_row = plan.row_stride(std::max(
        forward.blocks * read_by(down, forward.lines) * read_by(across, forward.positions),
        backward.blocks * reading(down, backward.lines) * reading(across, backward.positions)));
    plan.scratch.input.fit(training.chunk * source_row);
    plan.scratch.work.fit(Areas::kSpots * lanes * slice_floats());
    plan.scratch.output_gradient.fit(kernels::panel_width() * lanes * spots_row());
  }

  const Packing& packing(const Pass& pass) const { return pass.step != nullptr ? training : plain; }
  Index slice_floats() const { return kPanelsInASlice * kernels::panel_width() * lanes; }
  Index spots_row() const { return (Areas::kSpots + 1) * lanes; }

  // What an area of the outputs reads or, the other way, the outputs that read one of the inputs.
  Area source_of(const Area& area, bool is_backward) const {
    const auto along = [&](const Sweep& sweep, Range own) {
      if (!is_backward) return Range{0, sweep.inputs}.clipped_to(sweep.read_by(own));
      own = own.shifted(sweep.padding);
      return Range{0, sweep.outputs}.clipped_to(
          {divide_up(std::max<Index>(own.first - sweep.reach() + 1, 0), sweep.stride),
           divide_up(own.end, sweep.stride)});
    };
    return {area.blocks, along(down, area.lines), along(across, area.positions)};
  }

  // The position on the other side that a tap joins to this one, or one that is out of range.
  static Index partner(const Sweep& sweep, Index own, Index tap, bool is_backward) {
    const Index shift = (tap * sweep.dilation) - sweep.padding;
    if (!is_backward) return (own * sweep.stride) + shift;
    if (sweep.stride == 1) return own - shift;
    return (own - shift) % sweep.stride == 0 ? (own - shift) / sweep.stride : -1;
  }

  // The input, or the output's gradient, into `to` as [channel][spot].
  float* read(const Pass& pass, const Area& area, Range channels, bool is_gradient,
              kernels::Rows to) const {
    area.for_regions(channels, is_gradient ? across.outputs : across.inputs, to, lanes,
                     [&](const Region& region, const kernels::Rows& rows) {
                       is_gradient ? out.read_gradient(pass, region, rows)
                                   : in.read(pass, region, rows);
                     });
    return to.data;
  }

  const Activation& in;
  const Activation& out;
  Index lanes;
  Packing plain;
  Packing training;
  Side inputs;
  Side outputs;
  Index source_row;  // between a chunk's channels, in scratch
  // One copy a thread of each:
  Buffer<kernels::Run> runs;
  Buffer<Index> ends;  // of each list of runs
};

}  // namespace trainhost::cpu
