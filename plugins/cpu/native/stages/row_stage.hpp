// A stage that treats the rows of its input apart, as a pool does its channels and a layer norm its
// positions. A tile is a few whole rows of one block.
#pragma once

#include "native/stages/stage.hpp"

namespace trainhost::cpu {

class RowStage : public Stage {
 public:
  void forward(const Pass& pass) const override {
    pass.for_tiles(rows_, tile_, [&](Index block, Range rows) {
      const Span out = output_of({block, rows});
      compute(pass, {block, rows}, out_.raw(out).data);
      out_.written(pass, out);
    });
  }

  void backward(const Pass& pass) const override {
    pass.for_tiles(rows_, tile_, [&](Index block, Range rows) {
      reverse(pass, {block, rows},
              out_.gradient(pass, output_of({block, rows}),
                            scratch_.output_gradient.data(pass.thread)));
    });
  }

 protected:
  struct Slab {
    Index block;
    Range rows;
  };

  // Where it can be, a tile is a whole number of times `multiple` rows.
  RowStage(const Plan& plan, const Wiring& wiring, Index rows, Index multiple = 1)
      : Stage(plan, wiring),
        rows_(rows),
        in_row_(in_.elements() / rows),
        out_row_(out_.elements() / rows),
        tile_(plan.tile_size(rows, 4 * ((2 * in_row_) + out_row_), multiple)) {
    scratch_.input.fit(tile_ * in_row_ * plan.lanes);
    scratch_.input_gradient.fit(tile_ * in_row_ * plan.lanes);
    scratch_.output_gradient.fit(tile_ * out_row_ * plan.lanes);
  }

  // `out` and `gradient` are the output's rows, with no gaps. `gradient` may be overwritten.
  virtual void compute(const Pass& pass, const Slab& slab, float* out) const = 0;
  virtual void reverse(const Pass& pass, const Slab& slab, float* gradient) const = 0;

  Index tile() const { return tile_; }
  Span input_of(const Slab& slab) const {
    return {slab.block, slab.rows.first * in_row_, slab.rows.size() * in_row_};
  }
  Span output_of(const Slab& slab) const {
    return {slab.block, slab.rows.first * out_row_, slab.rows.size() * out_row_};
  }
  const float* read(const Pass& pass, const Slab& slab) const {
    return in_.values(pass, input_of(slab), scratch_.input.data(pass.thread));
  }
  // Where to compute the input's gradient.
  float* gradient_room(const Pass& pass, const Slab& slab) const {
    return in_.gradient_room(input_of(slab), scratch_.input_gradient.data(pass.thread));
  }
  void write_gradient(const Pass& pass, const Slab& slab, float* gradient) const {
    if (in_.needs_gradient(pass)) in_.write_gradient(pass, input_of(slab), {gradient});
  }

 private:
  Index rows_;
  Index in_row_;  // elements
  Index out_row_;
  Index tile_;  // rows
};

}  // namespace trainhost::cpu
