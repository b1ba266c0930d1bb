// How the window of a convolution or a pool slides.
#pragma once

#include <algorithm>

#include "native/stages/stage.hpp"

namespace trainhost::cpu {

// Along one dimension.
struct Sweep {
  Index inputs = 1;
  Index outputs = 1;
  Index taps = 1;
  Index stride = 1;
  Index padding = 0;  // before; what follows the inputs is padding too
  Index dilation = 1;

  Index reach() const { return ((taps - 1) * dilation) + 1; }
  Range read_by(Range tile) const {
    return Range{tile.first * stride, ((tile.end - 1) * stride) + reach()}.shifted(-padding);
  }

  // In the backward pass, a tile of outputs writes the inputs from its first tap up to the next
  // tile's. So its extent is more than the outputs if inputs lie past the last one's stride, and it
  // needs a halo of earlier outputs.
  Range written_by(Range tile) const { return tile.times(stride).shifted(-padding); }
  Index backward_extent() const { return std::max(outputs, divide_up(padding + inputs, stride)); }
  Index halo() const { return (reach() - 1) / stride; }
  // The most inputs that a tile reads or writes.
  Index room(Index tile) const { return ((tile - 1) * stride) + std::max(reach(), stride); }
};

struct Window {
  // A series, and an image under a window of one pixel, are one line.
  explicit Window(const Wiring& wiring) {
    const sdk::Node& node = wiring.node;
    if (!node.attributes.contains("kernel_size")) {  // a global pool
      across = {wiring.inputs[0]->length(), 1, wiring.inputs[0]->length()};
      return;
    }
    const size_t dimensions = wiring.in_shape().size() - 1;
    for (size_t axis = 0; axis < dimensions; ++axis) {
      (axis + 1 == dimensions ? across : down) =
          Sweep{wiring.in_shape()[1 + axis],
                wiring.out_shape()[1 + axis],
                node.integers("kernel_size")[axis],
                node.integers("stride")[axis],
                node.integers("padding")[axis],
                node.attributes.contains("dilation") ? node.integers("dilation")[axis] : 1};
    }
    const auto is_plain = [](const Sweep& sweep) {
      return sweep.taps * sweep.stride == 1 && sweep.padding == 0 && sweep.inputs == sweep.outputs;
    };
    if (!is_plain(down) || !is_plain(across)) return;
    across = {wiring.out.length(), wiring.out.length()};
    down = {};
  }

  Index taps() const { return down.taps * across.taps; }

  Sweep down;
  Sweep across;
};

}  // namespace trainhost::cpu
