// How a convolution is cut into tiles, and where a tile is in scratch. A tile is a rectangle of one
// block's output, with all the channels of some groups.
#pragma once

#include "native/kernels/stencil.hpp"
#include "native/stages/window.hpp"

namespace trainhost::cpu {

struct Tile {
  Index block = 0;
  Range groups;
  Range lines;
  Range positions;
};

struct ConvolutionTiles : Window {
  ConvolutionTiles(const Plan& plan, const Wiring& wiring)
      : Window(wiring),
        groups(wiring.node.integer("groups")),
        inputs(wiring.in_shape()[0] / groups),
        outputs(wiring.out_shape()[0] / groups),
        lines(down.backward_extent()),
        positions(across.backward_extent()) {
    // Threads share out the lines, or a series' positions, before the groups. So each reads mostly
    // what it has itself written in the layer before.
    const Index vectors = (2 * inputs * down.stride * across.stride) + outputs;
    const Index breadth = vectors * std::min<Index>(groups, 4);
    if (lines > 1) {
      positions = plan.cached_size(positions, 4 * breadth, groups > 1 ? 32 : 16);
      lines = plan.tile_size(lines, breadth * positions, 1);
    } else {
      positions = plan.tile_size(positions, breadth, 6);
    }
    if (groups > 1) tile_groups = plan.tile_size(groups, vectors * positions * lines, 1);
    in_line = across.room(positions) * plan.lanes;
    in_row = plan.row_stride(down.room(lines) * across.room(positions));
    out_line = (across.halo() + positions) * plan.lanes;
    out_row = plan.row_stride((down.halo() + lines) * (across.halo() + positions));
  }

  // Calls body(tile, the next one or null) for this thread's tiles of an output of this size.
  template <class Body>
  void for_each(const Pass& pass, Index height, Index width, const Body& body) const {
    const Index in_width = divide_up(width, positions);
    const Index in_place = divide_up(groups, tile_groups);
    const Index in_block = divide_up(height, lines) * in_width * in_place;
    const auto at = [&](Index item) {
      const Index place = item % in_block / in_place;
      return Tile{item / in_block, tile_of(groups, item % in_place, tile_groups),
                  tile_of(height, place / in_width, lines),
                  tile_of(width, place % in_width, positions)};
    };
    const Range mine = pass.share(pass.blocks() * in_block);
    Tile next = at(mine.first);
    for (Index item = mine.first + 1; item <= mine.end; ++item) {
      const Tile tile = std::exchange(next, at(item));
      body(tile, item < mine.end ? &next : nullptr);
    }
  }

  Region input_of(const Tile& tile) const {
    return {tile.block, tile.groups.times(inputs), across.read_by(tile.positions),
            down.read_by(tile.lines), across.inputs};
  }
  Region output_of(const Tile& tile) const {
    return {tile.block, tile.groups.times(outputs), tile.positions, tile.lines, across.outputs};
  }

  // From the input's scratch to `output`.
  kernels::Stencil stencil(const Pass& pass, const Tile& tile, const float* input,
                           std::span<const kernels::Term> terms, kernels::Rows output,
                           kernels::Lookahead* ahead) const {
    return {input,
            output.data,
            terms,
            {tile.groups.size(), inputs * in_row, outputs * output.stride},
            {outputs, 1, output.stride},
            {tile.lines.size(), down.stride * in_line, output.line},
            {tile.positions.size(), across.stride * pass.lanes, pass.lanes},
            ahead};
  }

  Index groups;
  Index inputs;  // channels of a group
  Index outputs;
  // A tile's most:
  Index tile_groups = 1;
  Index lines;
  Index positions;
  // Between lines and between channels, in the scratch of the input and of the output's gradient:
  Index in_line = 0;
  Index in_row = 0;
  Index out_line = 0;
  Index out_row = 0;
};

}  // namespace trainhost::cpu
