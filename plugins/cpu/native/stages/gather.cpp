// `gather`: positions that a second input names, of a sample's own tensor or of a shared table.
#include <trainhost/sdk/primitives.hpp>

#include <algorithm>

#include "native/kernels/moves.hpp"
#include "native/stages/row_stage.hpp"

namespace trainhost::cpu {
namespace {

Index named_position(float index, Index size) {
  if (!(index > 0)) return 0;
  return index < static_cast<float>(size) ? std::min(static_cast<Index>(index), size - 1)
                                          : size - 1;
}

// The rows are the dimensions before the gathered one. Shared positions move whole vectors.
class Gather final : public RowStage {
 public:
  Gather(const Plan& plan, const Wiring& wiring, sdk::AroundDim around)
      : RowStage(plan, wiring, around.outer),
        indices_(wiring.inputs.at(1)),
        count_(indices_.elements()),
        around_(around) {
    scratch_.work.fit(count_ * plan.lanes);
  }

 private:
  void compute(const Pass& pass, const Slab& slab, float* out) const override {
    move(pass, slab, const_cast<float*>(read(pass, slab)), out, false);
  }

  void reverse(const Pass& pass, const Slab& slab, float* gradient) const override {
    if (!in_.needs_gradient(pass)) return;
    float* result = gradient_room(pass, slab);
    std::fill_n(result, input_of(slab).count * pass.lanes, 0.0F);
    move(pass, slab, result, gradient, true);
    write_gradient(pass, slab, result);
  }

  // Copies from `table` to `picked`, or adds the other way.
  void move(const Pass& pass, const Slab& slab, float* table, float* picked, bool adds_back) const {
    const float* indices =
        indices_.values(pass, {slab.block, 0, count_}, scratch_.work.data(pass.thread));
    const Index inner = around_.inner * pass.lanes;
    const Index rows = slab.rows.size();
    for (Index i = 0; i < count_; ++i, indices += pass.lanes) {
      const kernels::Matrix to{picked + (i * inner), count_ * inner, pass.lanes};
      const auto source = [&](Index lane) {
        return kernels::Matrix{table + (named_position(indices[lane], around_.size) * inner),
                               around_.size * inner, pass.lanes};
      };
      if (indices_.activation == nullptr) {
        kernels::copy_matrix(adds_back ? to : source(0), rows, around_.inner,
                             adds_back ? source(0) : to, 1, adds_back);
        continue;
      }
      for (Index lane = 0; lane < pass.lanes; ++lane) {
        const kernels::Matrix from = source(lane);
        for (Index row = 0; row < rows; ++row) {
          for (Index column = 0; column < around_.inner; ++column) {
            float& entry = from.from(row, column).data[lane];
            float& own = to.from(row, column).data[lane];
            adds_back ? entry += own : own = entry;
          }
        }
      }
    }
  }

  Operand indices_;
  Index count_;
  sdk::AroundDim around_;
};

// An embedding reads its table's scalars where they are, so that its cost does not grow with the
// table. A tile is a few of the positions that are named.
class Lookup final : public Stage {
 public:
  Lookup(const Plan& plan, const Wiring& wiring, sdk::AroundDim around)
      : Stage(plan, wiring),
        indices_(wiring.inputs.at(1)),
        count_(indices_.elements()),
        around_(around),
        tile_(plan.tile_size(count_, 4 * around.inner, 1)) {
    scratch_.input.fit(tile_ * plan.lanes);
    scratch_.output_gradient.fit(tile_ * around.inner * plan.lanes);
  }

  void forward(const Pass& pass) const override {
    const float* table = in_.variables->values();
    for_tiles(pass, [&](const Span& span, const auto& for_entries) {
      float* out = out_.raw(span).data;
      for_entries(pass.lanes, [&](Index entry, Index at) { out[at] = table[entry]; });
      out_.written(pass, span);
    });
  }

  void backward(const Pass& pass) const override {
    if (!in_.needs_gradient(pass)) return;
    float* sums = in_.variables->gradients(pass.thread);
    for_tiles(pass, [&](const Span& span, const auto& for_entries) {
      const float* gradient = out_.gradient(pass, span, scratch_.output_gradient.data(pass.thread));
      for_entries(pass.samples_in(span.block),
                  [&](Index entry, Index at) { sums[entry] += gradient[at]; });
    });
  }

 private:
  // Calls body(a span of the output, for_entries). That takes a number of lanes and calls
  // visit(a float of the table, a float of the span) for each pair.
  template <class Body>
  void for_tiles(const Pass& pass, const Body& body) const {
    const Index inner = around_.inner;
    const Index step = in_.placement.step();
    pass.for_tiles(count_, tile_, [&](Index block, Range tile) {
      const float* indices =
          indices_.values(pass, {block, tile.first, tile.size()}, scratch_.input.data(pass.thread));
      for (Index row = 0; row < around_.outer; ++row) {
        const auto for_entries = [&](Index lanes, const auto& visit) {
          for (Index i = 0; i < tile.size() * lanes; ++i) {
            const Index position =
                named_position(indices[(i / lanes * pass.lanes) + (i % lanes)], around_.size);
            const Index start = (i / lanes * inner * pass.lanes) + (i % lanes);
            in_.placement.for_runs(((row * around_.size) + position) * inner, inner,
                                   [&](Index done, Index offset, Index run) {
                                     for (Index k = 0; k < run; ++k)
                                       visit(offset + (k * step),
                                             start + ((done + k) * pass.lanes));
                                   });
          }
        };
        body(Span{block, ((row * count_) + tile.first) * inner, tile.size() * inner}, for_entries);
      }
    });
  }

  Operand indices_;
  Index count_;
  sdk::AroundDim around_;
  Index tile_;
};

}  // namespace

std::unique_ptr<Stage> make_gather(Plan& plan, const Wiring& wiring) {
  const sdk::AroundDim around = sdk::around_dim(wiring.in_shape(), wiring.node.integer("dim"));
  if (wiring.inputs[0].activation == nullptr) return std::make_unique<Lookup>(plan, wiring, around);
  return std::make_unique<Gather>(plan, wiring, around);
}

}  // namespace trainhost::cpu
