// Joins and transposes.
#include "native/kernels/moves.hpp"
#include "native/stages/stage.hpp"

namespace trainhost::cpu {
namespace {

// A tile is a few of one input's channels, which are read straight into their place.
class Concat final : public Stage {
 public:
  Concat(const Plan& plan, const Wiring& wiring) : Stage(plan, wiring) {
    const auto dimension = static_cast<size_t>(wiring.node.integer("dim"));
    const Index lines = dimension == 2 ? wiring.out_shape().at(1) : 1;
    Region next{0, {}, {}, {0, lines}, out_.length() / lines};
    for (const Operand& in : wiring.inputs) {
      const Index tile = plan.tile_size(in->channels(), 8 * in->length(), 1);
      const Index width = in->length() / lines;
      next.channels = Range{0, in->channels()}.shifted(dimension == 0 ? next.channels.end : 0);
      next.positions = Range{0, width}.shifted(dimension == 0 ? 0 : next.positions.end);
      parts_.push_back({in, next, tile});
      scratch_.output_gradient.fit(tile * in->length() * plan.lanes);
    }
  }

  void forward(const Pass& pass) const override {
    for (const Part& part : parts_) {
      for_tiles(pass, part, [&](const Region& in, const Region& out) {
        part.in->read(pass, in, out_.raw(out));
        out_.written(pass, out);
      });
    }
  }

  void backward(const Pass& pass) const override {
    for (const Part& part : parts_) {
      if (!part.in->needs_gradient(pass)) continue;
      for_tiles(pass, part, [&](const Region& in, const Region& out) {
        const kernels::Rows rows{scratch_.output_gradient.data(pass.thread),
                                 part.in->length() * pass.lanes, in.width * pass.lanes};
        out_.read_gradient(pass, out, rows);
        part.in.write_gradient(pass, in, rows);
      });
    }
  }

 private:
  struct Part {
    Operand in;
    Region place;  // in the output
    Index tile;
  };

  template <class Body>
  static void for_tiles(const Pass& pass, const Part& part, const Body& body) {
    const Region& place = part.place;
    const Index width = place.positions.size();
    pass.for_tiles(part.in->channels(), part.tile, [&](Index block, Range channels) {
      body(Region{block, channels, {0, width}, place.lines, width},
           Region{block, channels.shifted(place.channels.first), place.positions, place.lines,
                  place.width});
    });
  }

  std::vector<Part> parts_;
};

// A tile is a few output channels, which are the input's positions.
class Transpose final : public Stage {
 public:
  Transpose(const Plan& plan, const Wiring& wiring)
      : Stage(plan, wiring),
        tile_(plan.tile_size(out_.channels(), 8 * out_.length(), 1)),
        row_(plan.row_stride(tile_)) {
    scratch_.input.fit(in_->channels() * row_);
    scratch_.output_gradient.fit(tile_ * out_.length() * plan.lanes);
  }

  void forward(const Pass& pass) const override {
    float* rows = scratch_.input.data(pass.thread);
    pass.for_tiles(out_.channels(), tile_, [&](Index block, Range tile) {
      const Region out = out_.slab(block, tile);
      in_->read(pass, {block, {0, in_->channels()}, tile}, {rows, row_});
      kernels::copy_matrix({rows, pass.lanes, row_}, tile.size(), out_.length(),
                           {out_.raw(out).data, out_.length() * pass.lanes, pass.lanes});
      out_.written(pass, out);
    });
  }

  void backward(const Pass& pass) const override {
    if (!in_->needs_gradient(pass)) return;
    float* rows = scratch_.input.data(pass.thread);
    const kernels::Rows gradient = out_.packed(scratch_.output_gradient.data(pass.thread));
    pass.for_tiles(out_.channels(), tile_, [&](Index block, Range tile) {
      out_.read_gradient(pass, out_.slab(block, tile), gradient);
      kernels::copy_matrix({gradient.data, gradient.stride, pass.lanes}, tile.size(), out_.length(),
                           {rows, pass.lanes, row_});
      in_.write_gradient(pass, {block, {0, in_->channels()}, tile}, {rows, row_});
    });
  }

 private:
  Index tile_;
  Index row_;  // between the input's channels, in scratch
};

}  // namespace

std::unique_ptr<Stage> make_concat(Plan& plan, const Wiring& wiring) {
  return std::make_unique<Concat>(plan, wiring);
}

std::unique_ptr<Stage> make_transpose(Plan& plan, const Wiring& wiring) {
  return std::make_unique<Transpose>(plan, wiring);
}

}  // namespace trainhost::cpu
