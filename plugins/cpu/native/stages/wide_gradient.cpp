#include "native/stages/wide_gradient.hpp"

#include <algorithm>
#include <array>

#include "native/kernels/moves.hpp"
#include "native/kernels/pairs.hpp"
#include "native/kernels/transpose.hpp"

namespace trainhost::cpu {

WideGradient::WideGradient(Plan& plan, const Wiring& wiring, const WideTiles& tiles,
                           Weights& weights)
    : tiles_(tiles),
      weights_(weights),
      scratch_(plan.scratch),
      lanes_(plan.lanes),
      spot_floats_(tiles.training.floats_for(plan.lanes)),
      input_parts_(std::clamp<Index>(tiles.in.channels() / 32, 1, plan.threads)) {
  while (plan.threads % input_parts_ != 0) --input_parts_;
  if (plan.threads / input_parts_ > tiles.outputs.panels.count) return;
  panel_parts_ = plan.threads / input_parts_;
  weights.share_gradient(plan, wiring);
}

void WideGradient::add(const Pass& pass) const {
  constexpr Index kTileRows = 4;
  const Index inputs = tiles_.in.channels();
  const Range own = part_of(divide_up(inputs, kTileRows), pass.thread % input_parts_, input_parts_)
                        .times(kTileRows)
                        .clipped_to({0, inputs});
  const Index parts = input_parts_ * panel_parts_;
  const Range panels =
      part_of(tiles_.outputs.panels.count, pass.thread % parts / input_parts_, panel_parts_);
  const Range areas =
      part_of(tiles_.outputs.areas.count(pass.blocks()), pass.thread / parts, pass.threads / parts);
  const Index slices = divide_up(panels.size(), WideTiles::kPanelsInASlice);
  for (Index index = areas.first; index < areas.end; ++index) {
    const Area area = tiles_.outputs.areas.at(pass.blocks(), index);
    const Index lists = list_terms(pass, area);
    for (Index part = 0; part < slices; ++part) {
      const Range slice = part_of(panels.size(), part, slices).shifted(panels.first);
      turn_gradient(pass, area, slice, own.first == 0);
      for (Index first = own.first; first < own.end; first += tiles_.training.chunk)
        add_chunk(pass, area, slice, {first, std::min(first + tiles_.training.chunk, own.end)},
                  lists);
    }
  }
}

void WideGradient::add_chunk(const Pass& pass, const Area& area, Range slice, Range chunk,
                             Index lists) const {
  const Index taps = tiles_.taps();
  const kernels::Run* runs = tiles_.runs.data(pass.thread);
  const Index* ends = tiles_.ends.data(pass.thread);
  const Area source = tiles_.source_of(area, false);
  const kernels::Rows inputs{scratch_.input.data(pass.thread), tiles_.source_row};
  tiles_.read(pass, source, chunk, false, inputs);
  if (tiles_.training.has_pairs())
    kernels::pair_neighbours(inputs.data, inputs.stride, chunk.size(), source.spots(), inputs);
  kernels::PanelProduct product{.scalars = inputs.data,
                                .row_step = tiles_.source_row,
                                .term_step = 1,
                                .rows = chunk.size(),
                                .out_step = taps * weights_.stride(),
                                .accumulate = true,
                                .has_pairs = tiles_.training.has_pairs()};
  float* sums = weights_.weight_gradient(pass) + (chunk.first * product.out_step);
  tiles_.outputs.panels.for_each(slice, [&](Range channels, Index row, Index before) {
    product.panel = scratch_.work.data(pass.thread) + (before * area.spots() * spot_floats_);
    product.width = row / lanes_;
    for (Index list = 0, start = 0; list < lists; start = ends[list++]) {
      product.runs = {runs + start, runs + ends[list]};
      product.out = sums + (list % taps * weights_.stride()) + channels.first;
      if (!product.runs.empty()) kernels::multiply_panel(product);
    }
  });
}

Index WideGradient::list_terms(const Pass& pass, const Area& area) const {
  const Area source = tiles_.source_of(area, false);
  const Index stretch = Areas::even(
      area.spots(), std::max<Index>(WideTiles::panel_floats(lanes_) * 5 / 4 /
                                        (kernels::panel_width() * lanes_ * spot_floats_),
                                    8));
  kernels::Run* runs = tiles_.runs.data(pass.thread);
  Index* ends = tiles_.ends.data(pass.thread);
  Index lists = 0;
  Index count = 0;
  for (Index first = 0; first < area.spots(); first += stretch) {
    for (Index tap = 0; tap < tiles_.taps(); ++tap) {
      const Index start = count;
      for (Index spot = first; spot < std::min(first + stretch, area.spots()); ++spot) {
        const Index block = area.blocks.first + (spot / area.plane());
        const Index line = area.lines.first + (spot % area.plane() / area.positions.size());
        const Index position = area.positions.first + (spot % area.positions.size());
        const Index other = source.spot(
            block, WideTiles::partner(tiles_.down, line, tap / tiles_.across.taps, false),
            WideTiles::partner(tiles_.across, position, tap % tiles_.across.taps, false));
        if (other < 0) continue;
        const kernels::Run run{other * spot_floats_, spot * spot_floats_,
                               tiles_.training.floats_for(pass.samples_in(block))};
        kernels::Run& last = runs[std::max(count - 1, start)];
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

void WideGradient::turn_gradient(const Pass& pass, const Area& area, Range slice,
                                 bool with_bias) const {
  float* turned = scratch_.work.data(pass.thread);
  float* bias =
      with_bias && !tiles_.out.cancels_bias(pass) ? weights_.bias_gradient(pass) : nullptr;
  tiles_.outputs.panels.for_each(slice, [&](Range channels, Index row, Index before) {
    float* panel = turned + (before * area.spots() * spot_floats_);
    const kernels::Rows rows{scratch_.output_gradient.data(pass.thread), tiles_.spots_row()};
    tiles_.read(pass, area, channels, true, rows);
    for (Index c = 0; bias != nullptr && c < channels.size(); ++c) {
      alignas(64) std::array<float, kernels::kMostLanes> sum{};
      kernels::add_rows(rows.data + (c * rows.stride), area.spots(), lanes_, 1, sum.data());
      kernels::add_lane_sums(sum.data(), 1, 0, bias + channels.first + c);
    }
    if (tiles_.training.has_pairs())
      kernels::pair_neighbours(rows.data, rows.stride, channels.size(), area.spots(), rows);
    kernels::transpose(rows.data, rows.stride, channels.size(), area.spots() * spot_floats_,
                       {panel, row});
  });
}

}  // namespace trainhost::cpu
