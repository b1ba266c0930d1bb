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
    // The outermost axis that can be cut is the one that evens out the threads' shares.
    const Index vectors = (2 * inputs * down.stride * across.stride) + outputs;
    if (groups > 1) {
      positions = plan.cached_size(positions, 16 * vectors, 32);
      lines = plan.cached_size(lines, 4 * vectors * positions, 8);
      tile_groups = plan.tile_size(groups, vectors * positions * lines, 1);
    } else if (lines > 1) {
      positions = plan.cached_size(positions, 4 * vectors, 16);
      lines = plan.tile_size(lines, vectors * positions, 1);
    } else {
      positions = plan.tile_size(positions, vectors, 6);
    }
    in_line = across.room(positions) * plan.lanes;
    in_row = plan.row_stride(down.room(lines) * across.room(positions));
    out_line = (across.halo() + positions) * plan.lanes;
    out_row = plan.row_stride((down.halo() + lines) * (across.halo() + positions));
  }

  // Calls body(tile, the next one or null) for this thread's tiles of an output of this size.
  template <class Body>
  void for_each(const Pass& pass, Index height, Index width, const Body& body) const {
    const Index in_width = divide_up(width, positions);
    const Index in_plane = divide_up(height, lines) * in_width;
    const Index in_block = divide_up(groups, tile_groups) * in_plane;
    const auto at = [&](Index item) {
      return Tile{item / in_block, tile_of(groups, item % in_block / in_plane, tile_groups),
                  tile_of(height, item % in_plane / in_width, lines),
                  tile_of(width, item % in_width, positions)};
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
