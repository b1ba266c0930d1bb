// How a wide convolution is cut: its positions into areas, and its channels into panels.
#pragma once

#include <algorithm>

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
  Index most_spots() const { return blocks * lines * positions; }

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

}  // namespace trainhost::cpu
