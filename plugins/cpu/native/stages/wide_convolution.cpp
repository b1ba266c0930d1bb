// A convolution with more weights than the cache holds. All three products have channels in the
// lanes. The weights are packed a chunk at a time, and each packed panel stays in the L1 cache for
// all the spots of an area. Threads share the channels too, so few positions still occupy them all.
#include <algorithm>
#include <numeric>

#include "native/kernels/moves.hpp"
#include "native/kernels/transpose.hpp"
#include "native/stages/weights.hpp"
#include "native/stages/wide_tiles.hpp"

namespace trainhost::cpu {
namespace {

using kernels::Run;

class WideConvolution final : public Stage {
 public:
  WideConvolution(Plan& plan, const Wiring& wiring)
      : Stage(plan, wiring),
        lanes_(plan.lanes),
        window_(wiring),
        taps_(window_.taps()),
        weights_(plan, wiring),
        chunk_(
            std::max<Index>(kPanelFloats / (kernels::panel_width() * lanes_ * taps_) / 8 * 8, 8)),
        inputs_(plan, in_->channels(), window_.down.inputs, window_.across.inputs),
        outputs_(plan, out_.channels(), window_.down.outputs, window_.across.outputs),
        runs_(plan.arena.reserve<Run>(Use::workspace, Areas::kSpots * taps_, plan.threads)),
        ends_(plan.arena.reserve<Index>(Use::workspace, Areas::kSpots * taps_, plan.threads)) {
    const Sweep& down = window_.down;
    const Sweep& across = window_.across;
    const Areas& out = outputs_.areas;
    const Areas& in = inputs_.areas;
    source_row_ = plan.row_stride(std::max(
        out.blocks * std::min(down.room(out.lines), down.inputs) *
            std::min(across.room(out.positions), across.inputs),
        in.blocks * std::min(down.halo() + divide_up(in.lines, down.stride) + 1, down.outputs) *
            std::min(across.halo() + divide_up(in.positions, across.stride) + 1, across.outputs)));
    const Index slice = kPanelsInASlice * kernels::panel_width() * lanes_;
    scratch_.input.fit(chunk_ * source_row_);
    scratch_.weight_gradient.fit(chunk_ * taps_ * slice);
    scratch_.work.fit(Areas::kSpots * lanes_ * slice);
    scratch_.output_gradient.fit(kernels::panel_width() * lanes_ * spots_row());
  }

  void prepare(const Pass& pass) const override { weights_.round(pass); }
  void forward(const Pass& pass) const override { project(pass, false); }

  void backward(const Pass& pass) const override {
    add_weight_gradient(pass);
    if (in_.needs_gradient(pass)) project(pass, true);
  }

 private:
  static constexpr Index kPanelFloats = 4096;  // half of an L1 cache
  static constexpr Index kPanelsInASlice = 6;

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

  Index spots_row() const { return (Areas::kSpots + 1) * lanes_; }

  // What an area of the outputs reads or, the other way, the outputs that read one of the inputs.
  Area source_of(const Area& area, bool is_backward) const {
    const auto along = [&](const Sweep& sweep, Range own) {
      if (!is_backward) return Range{0, sweep.inputs}.clipped_to(sweep.read_by(own));
      own = own.shifted(sweep.padding);
      return Range{0, sweep.outputs}.clipped_to(
          {divide_up(std::max<Index>(own.first - sweep.reach() + 1, 0), sweep.stride),
           divide_up(own.end, sweep.stride)});
    };
    return {area.blocks, along(window_.down, area.lines), along(window_.across, area.positions)};
  }

  // The position on the other side that a tap joins to this one, or one that is out of range.
  static Index partner(const Sweep& sweep, Index own, Index tap, bool is_backward) {
    const Index shift = (tap * sweep.dilation) - sweep.padding;
    if (!is_backward) return (own * sweep.stride) + shift;
    if (sweep.stride == 1) return own - shift;
    return (own - shift) % sweep.stride == 0 ? (own - shift) / sweep.stride : -1;
  }

  // Calls body(tap, the spot of `source` that it reads) for the taps that miss the padding.
  template <class Body>
  void for_taps(const Area& source, Index block, Index line, Index position, bool is_backward,
                const Body& body) const {
    for (Index y = 0; y < window_.down.taps; ++y) {
      const Index other_line = partner(window_.down, line, y, is_backward);
      for (Index x = 0; x < window_.across.taps; ++x) {
        const Index spot =
            source.spot(block, other_line, partner(window_.across, position, x, is_backward));
        if (spot >= 0) body((y * window_.across.taps) + x, spot);
      }
    }
  }

  // Into [channel][spot], in the input's scratch.
  const float* read(const Pass& pass, const Area& area, Range channels, bool is_gradient,
                    kernels::Rows to) const {
    area.for_regions(channels, (is_gradient ? outputs_ : inputs_).areas.width, to, lanes_,
                     [&](const Region& region, const kernels::Rows& rows) {
                       is_gradient ? out_.read_gradient(pass, region, rows)
                                   : in_->read(pass, region, rows);
                     });
    return to.data;
  }

  // Each panel as [tap][channel of the chunk][channel of the panel].
  void pack(const Panels& panels, Range slice, Range chunk, bool is_backward, float* packed) const {
    const Index stride = weights_.stride();
    const Index rows = taps_ * chunk.size();
    for (Index tap = 0; tap < taps_; ++tap) {
      const float* weights = weights_.weight() + (tap * stride);
      panels.for_each(slice, [&](Range channels, Index row, Index before) {
        float* to = packed + (before * rows) + (tap * chunk.size() * row);
        if (is_backward) {
          kernels::transpose(weights + (channels.first * taps_ * stride) + chunk.first,
                             taps_ * stride, channels.size(), chunk.size(), {to, row});
        } else {
          kernels::copy_matrix(
              {const_cast<float*>(weights) + (chunk.first * taps_ * stride) + channels.first,
               taps_ * stride, lanes_},
              chunk.size(), row / lanes_, {to, row, lanes_});
        }
      });
    }
  }

  // The outputs from the inputs or, backward, the inputs' gradient from the outputs'.
  void project(const Pass& pass, bool is_backward) const {
    const Side& side = is_backward ? inputs_ : outputs_;
    const Index depth = (is_backward ? outputs_ : inputs_).panels.channels;
    float* packed = scratch_.weight_gradient.data(pass.thread);
    float* sums = scratch_.work.data(pass.thread);  // for each panel, [spot][sample][channel]
    Run* runs = runs_.data(pass.thread);
    Index* ends = ends_.data(pass.thread);
    const Range mine = pass.share(side.areas.count(pass.blocks()) * side.slices);
    for (Index item = mine.first; item < mine.end; ++item) {
      const Area area = side.areas.at(pass.blocks(), item / side.slices);
      const Range slice = part_of(side.panels.count, item % side.slices, side.slices);
      const Area source = source_of(area, is_backward);
      for (Index first = 0; first < depth; first += chunk_) {
        const Range chunk{first, std::min(first + chunk_, depth)};
        if (first == 0 || chunk.size() < chunk_) {
          Index count = 0;
          area.for_spots([&](Index spot, Index block, Index line, Index position) {
            for_taps(source, block, line, position, is_backward, [&](Index tap, Index other) {
              runs[count++] = {other * lanes_, tap * chunk.size(), chunk.size()};
            });
            ends[spot] = count;
          });
        }
        const float* scalars =
            read(pass, source, chunk, is_backward, {scratch_.input.data(pass.thread), source_row_});
        pack(side.panels, slice, chunk, is_backward, packed);
        side.panels.for_each(slice, [&](Range /*channels*/, Index row, Index before) {
          area.for_spots([&](Index spot, Index block, Index /*line*/, Index /*position*/) {
            kernels::multiply_panel({scalars,
                                     1,
                                     source_row_,
                                     packed + (before * taps_ * chunk.size()),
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
    const kernels::Rows rows{scratch_.output_gradient.data(pass.thread), spots_row()};
    area.for_spots([&](Index spot, Index block, Index /*line*/, Index /*position*/) {
      float* own = sums.data + (spot * lanes_ * sums.stride);
      if (!is_backward && weights_.bias() != nullptr)
        kernels::copy_matrix({const_cast<float*>(weights_.bias()) + channels.first, 0, lanes_},
                             pass.samples_in(block), sums.stride / lanes_,
                             {own, sums.stride, lanes_}, 1, true);
      kernels::transpose(own, sums.stride, pass.samples_in(block), channels.size(),
                         {rows.data + (spot * lanes_), rows.stride});
    });
    area.for_regions(channels, (is_backward ? inputs_ : outputs_).areas.width, rows, lanes_,
                     [&](const Region& region, const kernels::Rows& from) {
                       if (is_backward) return in_.write_region(pass, region, from);
                       const kernels::Rows to = out_.raw(region);
                       for (Index line = 0; line < region.lines.size(); ++line)
                         kernels::copy_matrix({from.data + (line * from.line), from.stride, lanes_},
                                              channels.size(), region.positions.size(),
                                              {to.data + (line * to.line), to.stride, lanes_});
                       out_.written(pass, region);
                     });
  }

  // Threads share the input channels and, if there are more of them than that serves, the areas.
  void add_weight_gradient(const Pass& pass) const {
    const Index inputs = inputs_.panels.channels;
    Index parts = std::clamp<Index>(inputs / 32, 1, pass.threads);
    while (pass.threads % parts != 0) --parts;
    const Range own =
        part_of(divide_up(inputs, 4), pass.thread % parts, parts).times(4).clipped_to({0, inputs});
    const Range areas =
        part_of(outputs_.areas.count(pass.blocks()), pass.thread / parts, pass.threads / parts);
    const Panels& panels = outputs_.panels;
    const Index slices = divide_up(panels.count, kPanelsInASlice);
    for (Index index = areas.first; index < areas.end; ++index) {
      const Area area = outputs_.areas.at(pass.blocks(), index);
      const Area source = source_of(area, false);
      const Index lists = list_terms(pass, area, source);
      for (Index part = 0; part < slices; ++part) {
        const Range slice = part_of(panels.count, part, slices);
        const float* by_sample = turn_gradient(pass, area, slice, own.first == 0);
        for (Index first = own.first; first < own.end; first += chunk_) {
          const Range chunk{first, std::min(first + chunk_, own.end)};
          const float* scalars =
              read(pass, source, chunk, false, {scratch_.input.data(pass.thread), source_row_});
          panels.for_each(slice, [&](Range channels, Index row, Index before) {
            const Run* runs = runs_.data(pass.thread);
            const Index* ends = ends_.data(pass.thread);
            for (Index list = 0, start = 0; list < lists; start = ends[list++]) {
              if (ends[list] == start) continue;
              kernels::multiply_panel(
                  {scalars,
                   source_row_,
                   1,
                   by_sample + (before * area.spots() * lanes_),
                   row / lanes_,
                   chunk.size(),
                   {runs + start, runs + ends[list]},
                   weights_.weight_gradient(pass) +
                       (((first * taps_) + (list % taps_)) * weights_.stride()) + channels.first,
                   taps_ * weights_.stride(),
                   true});
            }
          });
        }
      }
    }
  }

  // The terms of the weights' gradient: a list of runs for each tap, for each stretch of spots
  // whose panel fits the L1 cache. Returns how many lists there are.
  Index list_terms(const Pass& pass, const Area& area, const Area& source) const {
    const Index stretch = Areas::even(
        area.spots(),
        std::max<Index>(kPanelFloats * 5 / 4 / (kernels::panel_width() * lanes_ * lanes_), 8));
    Run* runs = runs_.data(pass.thread);
    Index* ends = ends_.data(pass.thread);
    Index lists = 0;
    Index count = 0;
    for (Index first = 0; first < area.spots(); first += stretch) {
      for (Index tap = 0; tap < taps_; ++tap) {
        const Index start = count;
        for (Index spot = first; spot < std::min(first + stretch, area.spots()); ++spot) {
          const Index block = area.blocks.first + (spot / area.plane());
          const Index line = area.lines.first + (spot % area.plane() / area.positions.size());
          const Index position = area.positions.first + (spot % area.positions.size());
          const Index other =
              source.spot(block, partner(window_.down, line, tap / window_.across.taps, false),
                          partner(window_.across, position, tap % window_.across.taps, false));
          if (other < 0) continue;
          const Run run{other * lanes_, spot * lanes_, pass.samples_in(block)};
          Run& last = runs[std::max(count - 1, start)];
          if (count > start && last.scalars + last.count == run.scalars &&
              last.row + last.count == run.row) {
            last.count += run.count;
          } else {
            runs[count++] = run;
          }
        }
        ends[lists++] = count;
      }
    }
    return lists;
  }

  // The output's gradient with each panel as [spot][sample][channel].
  const float* turn_gradient(const Pass& pass, const Area& area, Range slice,
                             bool with_bias) const {
    float* turned = scratch_.work.data(pass.thread);
    float* bias = with_bias && !out_.cancels_bias(pass) ? weights_.bias_gradient(pass) : nullptr;
    outputs_.panels.for_each(slice, [&](Range channels, Index row, Index before) {
      float* panel = turned + (before * area.spots() * lanes_);
      kernels::transpose(read(pass, area, channels, true,
                              {scratch_.output_gradient.data(pass.thread), spots_row()}),
                         spots_row(), channels.size(), area.spots() * lanes_, {panel, row});
      static constexpr float kOne = 1;
      const Run all{0, 0, area.spots() * lanes_};
      if (bias != nullptr)
        kernels::multiply_panel(
            {&kOne, 0, 0, panel, row / lanes_, 1, {&all, 1}, bias + channels.first, 0, true});
    });
    return turned;
  }

  Index lanes_;
  Window window_;
  Index taps_;
  Weights weights_;
  Index chunk_;  // channels that are summed over at a time
  Side inputs_;
  Side outputs_;
  Index source_row_;  // between a chunk's channels, in scratch
  // One copy a thread of each:
  Buffer<Run> runs_;
  Buffer<Index> ends_;  // of each list of runs
};

}  // namespace

std::unique_ptr<Stage> make_wide_convolution(Plan& plan, const Wiring& wiring) {
  return std::make_unique<WideConvolution>(plan, wiring);
}

}  // namespace trainhost::cpu
