// Convolutions in one or two dimensions.
#include <algorithm>

#include "native/kernels/transpose.hpp"
#include "native/stages/convolution_gradient.hpp"

namespace trainhost::cpu {
namespace {

using kernels::Term;

class Convolution final : public Stage {
 public:
  Convolution(Plan& plan, const Wiring& wiring)
      : Stage(plan, wiring),
        lanes_(plan.lanes),
        tiles_(plan, wiring),
        weights_(plan, wiring),
        gradient_(plan, tiles_, weights_),
        transposed_row_(round_up(tiles_.inputs, lanes_)),
        transposed_(plan.arena.reserve<float>(
            Use::workspace, in_.learns ? out_.channels() * tiles_.taps() * transposed_row_ : 0)),
        terms_(plan.arena.reserve<Term>(Use::workspace, weights_.inputs())),
        back_terms_(plan.arena.reserve<Term>(Use::workspace, tiles_.outputs * tiles_.taps())),
        phase_starts_(plan.arena.reserve<Index>(Use::workspace, phases() + 1)) {
    scratch_.input.fit(tiles_.tile_groups * tiles_.inputs * tiles_.in_row);
    scratch_.input_gradient.fit(tiles_.tile_groups * tiles_.inputs * tiles_.in_row);
    scratch_.output_gradient.fit(tiles_.tile_groups * tiles_.outputs * tiles_.out_row);
    scratch_.work.fit(tiles_.positions * lanes_ *
                      (std::max(tiles_.inputs, tiles_.outputs) + lanes_));
  }

  void initialize() const override {
    const Sweep& down = tiles_.down;
    const Sweep& across = tiles_.across;
    const Index taps = tiles_.taps();
    const auto y_of = [&](Index tap) { return tap / across.taps * down.dilation; };
    const auto x_of = [&](Index tap) { return tap % across.taps * across.dilation; };
    for (Index term = 0; term < weights_.inputs(); ++term) {
      terms_.data()[term] = {term * weights_.stride(), (term / taps * tiles_.in_row) +
                                                           (y_of(term % taps) * tiles_.in_line) +
                                                           (x_of(term) * lanes_)};
    }
    // Inputs a whole number of strides apart (a phase) meet the same taps.
    Index count = 0;
    for (Index phase = 0; in_.learns && phase < phases(); phase_starts_.data()[++phase] = count) {
      std::vector<Index> met;
      for (Index tap = 0; tap < taps; ++tap) {
        if ((y_of(tap) % down.stride * across.stride) + (x_of(tap) % across.stride) == phase)
          met.push_back(tap);
      }
      for (Index channel = 0; channel < tiles_.outputs; ++channel) {
        for (const Index tap : met) {
          back_terms_.data()[count++] = {((channel * taps) + tap) * transposed_row_,
                                         (channel * tiles_.out_row) -
                                             (y_of(tap) / down.stride * tiles_.out_line) -
                                             (x_of(tap) / across.stride * lanes_)};
        }
      }
    }
  }

  void prepare(const Pass& pass) const override { weights_.round(pass); }

  void forward(const Pass& pass) const override {
    if (pass.step != nullptr && in_.needs_gradient(pass)) transpose_weights(pass);
    tiles_.for_each(
        pass, tiles_.down.outputs, tiles_.across.outputs, [&](const Tile& tile, const Tile* next) {
          const Region region = tiles_.output_of(tile);
          const Index first = region.channels.first;
          kernels::Lookahead ahead = prefetch(pass, next, false);
          run(pass, tile, read(pass, tile, out_.raw(region), ahead), weights_.weight() + first,
              tiles_.outputs, weights_.bias() == nullptr ? nullptr : weights_.bias() + first);
          out_.written(pass, region);
        });
  }

  void backward(const Pass& pass) const override {
    const Sweep& down = tiles_.down;
    const Sweep& across = tiles_.across;
    gradient_.begin(pass);
    if (in_.needs_gradient(pass))
      fetch_weights(pass, transposed_.data(), out_.channels() * tiles_.taps() * transposed_row_);
    tiles_.for_each(
        pass, down.backward_extent(), across.backward_extent(),
        [&](const Tile& tile, const Tile* next) {
          kernels::Lookahead ahead = prefetch(pass, next, true);
          kernels::Rows rows{scratch_.output_gradient.data(pass.thread), tiles_.out_row,
                             tiles_.out_line};
          out_.read_gradient(pass,
                             {tile.block,
                              tile.groups.times(tiles_.outputs),
                              {tile.positions.first - across.halo(), tile.positions.end},
                              {tile.lines.first - down.halo(), tile.lines.end},
                              across.outputs},
                             rows);
          rows.data += (down.halo() * rows.line) + (across.halo() * lanes_);
          const Tile real{tile.block, tile.groups, tile.lines.clipped_to({0, down.outputs}),
                          tile.positions.clipped_to({0, across.outputs})};
          if (real.lines.size() * real.positions.size() > 0)
            gradient_.add(pass, real, read(pass, real, rows, ahead), !out_.cancels_bias(pass));
          if (in_.needs_gradient(pass)) write_input_gradient(pass, tile, rows, ahead);
        });
    gradient_.finish(pass);
  }

 private:
  Index phases() const { return tiles_.down.stride * tiles_.across.stride; }

  // Into [output channel][tap][input channel], for the backward pass.
  void transpose_weights(const Pass& pass) const {
    const Index taps = tiles_.taps();
    const Range mine = pass.share(out_.channels());
    for (Index tap = 0; tap < taps; ++tap) {
      kernels::transpose(weights_.weight() + (tap * weights_.stride()) + mine.first,
                         taps * weights_.stride(), tiles_.inputs, mine.size(),
                         {transposed_.data() + (((mine.first * taps) + tap) * transposed_row_),
                          taps * transposed_row_});
    }
  }

  kernels::Lookahead prefetch(const Pass& pass, const Tile* next, bool with_gradients) const {
    constexpr Index kSumsInATile = 16;
    kernels::Lookahead ahead;
    if (next == nullptr) return ahead;
    const Region out = tiles_.output_of(*next);
    in_->prefetch(pass, tiles_.input_of(*next), with_gradients && in_.needs_gradient(pass), ahead);
    out_.prefetch(pass, out, with_gradients, ahead);
    ahead.pace(out.channels.size() * out.lines.size() * out.positions.size() *
               (with_gradients ? 2 : 1) / kSumsInATile);
    return ahead;
  }

  // Reads a tile's inputs, and returns the stencil from them to `output`.
  kernels::Stencil read(const Pass& pass, const Tile& tile, kernels::Rows output,
                        kernels::Lookahead& ahead) const {
    float* input = scratch_.input.data(pass.thread);
    in_->read(pass, tiles_.input_of(tile), {input, tiles_.in_row, tiles_.in_line});
    return tiles_.stencil(pass, tile, input, {terms_.data(), terms_.data() + weights_.inputs()},
                          output, &ahead);
  }

  void run(const Pass& pass, const Tile& tile, const kernels::Stencil& stencil,
           const float* weights, Index group_step, const float* bias) const {
    const Index samples = pass.samples_in(tile.block);
    if (tiles_.groups == 1 &&
        kernels::suits_few_samples(stencil.channels.count, std::ssize(stencil.terms), samples,
                                   lanes_)) {
      kernels::convolve_few(stencil, weights, bias, samples, scratch_.work.data(pass.thread));
    } else {
      kernels::convolve(stencil, weights, group_step, bias, scratch_.work.data(pass.thread));
    }
  }

  void write_input_gradient(const Pass& pass, const Tile& tile, kernels::Rows gradient,
                            kernels::Lookahead& ahead) const {
    const Sweep& down = tiles_.down;
    const Sweep& across = tiles_.across;
    const kernels::Rows rows{scratch_.input_gradient.data(pass.thread), tiles_.in_row,
                             tiles_.in_line};
    const Index group_step = tiles_.outputs * tiles_.taps() * transposed_row_;
    for (Index phase = 0; phase < phases(); ++phase) {
      const Index* starts = phase_starts_.data() + phase;
      run(pass, tile,
          {gradient.data,
           rows.data + (phase / across.stride * rows.line) + (phase % across.stride * lanes_),
           {back_terms_.data() + starts[0], back_terms_.data() + starts[1]},
           {tile.groups.size(), tiles_.outputs * gradient.stride, tiles_.inputs * rows.stride},
           {tiles_.inputs, 0, rows.stride},
           {tile.lines.size(), gradient.line, down.stride * rows.line},
           {tile.positions.size(), lanes_, across.stride * lanes_},
           &ahead},
          transposed_.data() + (tile.groups.first * group_step), group_step, nullptr);
    }
    in_.write_region(
        pass,
        {tile.block, tile.groups.times(tiles_.inputs), across.written_by(tile.positions),
         down.written_by(tile.lines), across.inputs},
        rows);
  }

  Index lanes_;
  ConvolutionTiles tiles_;
  Weights weights_;
  ConvolutionGradient gradient_;
  Index transposed_row_;
  Buffer<float> transposed_;
  Buffer<Term> terms_;
  Buffer<Term> back_terms_;  // phase by phase
  Buffer<Index> phase_starts_;
};

}  // namespace

std::unique_ptr<Stage> make_convolution(Plan& plan, const Wiring& wiring) {
  // With fewer samples or channels, a wide convolution's register tiles would be part empty.
  const Index inputs = wiring.in_shape()[0];
  const Index outputs = wiring.out_shape()[0];
  if (wiring.node.integer("groups") == 1 && plan.max_samples >= 4 &&
      std::min(inputs, outputs) >= 32 &&
      inputs * outputs * Window(wiring).taps() > kWeightsInCache / 4)
    return make_wide_convolution(plan, wiring);
  return std::make_unique<Convolution>(plan, wiring);
}

}  // namespace trainhost::cpu
