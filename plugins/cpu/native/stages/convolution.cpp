// Convolutions in one or two dimensions.
#include <algorithm>

#include "native/kernels/transpose.hpp"
#include "native/stages/convolution_gradient.hpp"

namespace trainhost::cpu {
namespace {

using kernels::Term;

// A thread with fewer floats of input and output than this gains nothing by fetching them ahead.
constexpr Index kCachedFloats = Index{256} * 1024;

class Convolution final : public Stage {
 public:
  Convolution(Plan& plan, const Wiring& wiring)
      : Stage(plan, wiring),
        lanes_(plan.lanes),
        fits_cache_((in_->elements() + out_.elements()) * plan.max_blocks * lanes_ <=
                    kCachedFloats * plan.threads),
        tiles_(plan, wiring),
        weights_(plan, wiring),
        gradient_(plan, tiles_, weights_),
        transposed_row_(round_up(tiles_.inputs, lanes_)),
        transposed_(plan.arena.reserve<float>(
            Use::workspace, in_.learns && tiles_.groups == 1
                                ? out_.channels() * tiles_.taps() * transposed_row_
                                : 0)),
        terms_(plan.arena.reserve<Term>(Use::workspace, weights_.inputs())),
        back_terms_(plan.arena.reserve<Term>(Use::workspace, tiles_.outputs * tiles_.taps(), 2)),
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
          const Index input = (channel * tiles_.out_row) -
                              (y_of(tap) / down.stride * tiles_.out_line) -
                              (x_of(tap) / across.stride * lanes_);
          back_terms_.data(0)[count] = {(tap * weights_.stride()) + channel, input};
          back_terms_.data(1)[count++] = {((channel * taps) + tap) * transposed_row_, input};
        }
      }
    }
  }

  bool prepares() const override { return weights_.are_rounded_together(); }
  void prepare(const Pass& pass) const override { weights_.round(pass); }

  void forward(const Pass& pass) const override {
    if (pass.step != nullptr && in_.needs_gradient(pass) && turns_back(pass))
      transpose_weights(pass);
    tiles_.for_each(
        pass, tiles_.down.outputs, tiles_.across.outputs, [&](const Tile& tile, const Tile* next) {
          const Region region = tiles_.output_of(tile);
          const Index first = region.channels.first;
          kernels::Lookahead ahead = prefetch(pass, next, false);
          const kernels::Stencil stencil = read(pass, tile, out_.raw(region), ahead);
          run(pass, tile, stencil, weights_.weight(pass) + first,
              weights_.bias() == nullptr ? nullptr : weights_.bias() + first,
              suits_few(tiles_.outputs, weights_.inputs(), pass.samples_in(tile.block)));
          out_.written(pass, region);
        });
  }

  void backward(const Pass& pass) const override {
    const Sweep& down = tiles_.down;
    const Sweep& across = tiles_.across;
    gradient_.begin(pass);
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

  bool suits_few(Index channels, Index terms, Index samples) const {
    return tiles_.groups == 1 && kernels::suits_few_samples(channels, terms, samples, lanes_);
  }
  // Whether the input's gradient is computed with its channels in the lanes.
  bool turns_back(const Pass& pass) const {
    return pass.blocks() == 1 &&
           suits_few(tiles_.inputs, tiles_.outputs * tiles_.taps() / phases(), pass.batch->samples);
  }

  // Into [output channel][tap][input channel], for the backward pass.
  void transpose_weights(const Pass& pass) const {
    const Index taps = tiles_.taps();
    const Range mine = pass.share(out_.channels());
    for (Index tap = 0; tap < taps; ++tap) {
      kernels::transpose(weights_.weight(pass) + (tap * weights_.stride()) + mine.first,
                         taps * weights_.stride(), tiles_.inputs, mine.size(),
                         {transposed_.data() + (((mine.first * taps) + tap) * transposed_row_),
                          taps * transposed_row_});
    }
  }

  kernels::Lookahead prefetch(const Pass& pass, const Tile* next, bool with_gradients) const {
    constexpr Index kSumsInATile = 24;
    kernels::Lookahead ahead;
    if (next == nullptr || fits_cache_) return ahead;
    const Region out = tiles_.output_of(*next);
    in_->prefetch(pass, tiles_.input_of(*next), with_gradients && in_.needs_gradient(pass), ahead);
    if (with_gradients) out_.prefetch(pass, out, with_gradients, ahead);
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
                          output, ahead.is_idle() ? nullptr : &ahead);
  }

  void run(const Pass& pass, const Tile& tile, const kernels::Stencil& stencil,
           const float* weights, const float* bias, bool has_few_samples) const {
    float* work = scratch_.work.data(pass.thread);
    if (has_few_samples)
      return kernels::convolve_few(stencil, weights, bias, pass.samples_in(tile.block), work);
    kernels::convolve(stencil, weights, tiles_.outputs, bias, work);
  }

  void write_input_gradient(const Pass& pass, const Tile& tile, kernels::Rows gradient,
                            kernels::Lookahead& ahead) const {
    const Sweep& down = tiles_.down;
    const Sweep& across = tiles_.across;
    const kernels::Rows rows{scratch_.input_gradient.data(pass.thread), tiles_.in_row,
                             tiles_.in_line};
    const bool turns = turns_back(pass);
    const Term* terms = back_terms_.data(turns ? 1 : 0);
    for (Index phase = 0; phase < phases(); ++phase) {
      const Index* starts = phase_starts_.data() + phase;
      run(pass, tile,
          {gradient.data,
           rows.data + (phase / across.stride * rows.line) + (phase % across.stride * lanes_),
           {terms + starts[0], terms + starts[1]},
           {tile.groups.size(), tiles_.outputs * gradient.stride, tiles_.inputs * rows.stride},
           {tiles_.inputs, tiles_.taps() * weights_.stride(), rows.stride},
           {tile.lines.size(), gradient.line, down.stride * rows.line},
           {tile.positions.size(), lanes_, across.stride * lanes_},
           ahead.is_idle() ? nullptr : &ahead},
          turns ? transposed_.data() : weights_.weight(pass) + (tile.groups.first * tiles_.outputs),
          nullptr, turns);
    }
    in_.write_region(
        pass,
        {tile.block, tile.groups.times(tiles_.inputs), across.written_by(tile.positions),
         down.written_by(tile.lines), across.inputs},
        rows);
  }

  Index lanes_;
  bool fits_cache_;
  ConvolutionTiles tiles_;
  Weights weights_;
  ConvolutionGradient gradient_;
  Index transposed_row_;
  Buffer<float> transposed_;
  Buffer<Term> terms_;
  Buffer<Term> back_terms_;  // phase by phase; the second copy is for the transposed weights
  Buffer<Index> phase_starts_;
};

}  // namespace

// With fewer channels, a wide convolution's register tiles would be part empty.
bool is_wide_convolution(const sdk::Program& program, const sdk::Node& node) {
  if (node.op != "convolution" && node.op != "conv1d" && node.op != "conv2d") return false;
  const sdk::Shape& weight = node.op == "convolution"
                                 ? program.values[node.inputs.at(1)].shape
                                 : program.variables[node.variables.at(0)].shape;
  return node.integer("groups") == 1 && std::min(weight[0], weight[1]) >= 32 &&
         sdk::element_count(weight) > kWeightsInCache / 4;
}

// With few samples it pays only at few positions, where the time goes to fetching the weights.
std::unique_ptr<Stage> make_convolution(Plan& plan, const Wiring& wiring) {
  if (is_wide_convolution(wiring.program, wiring.node) &&
      (plan.max_samples >= 4 || wiring.out.length() <= 16 || plan.precision == Precision::bf16))
    return make_wide_convolution(plan, wiring);
  return std::make_unique<Convolution>(plan, wiring);
}

}  // namespace trainhost::cpu
