// Joins, constant padding, slices and permutations.
#include <trainhost/sdk/primitives.hpp>

#include <algorithm>

#include "native/kernels/moves.hpp"
#include "native/kernels/views.hpp"
#include "native/stages/stage.hpp"

namespace trainhost::cpu {
namespace {

// `rows` runs of `count` elements in each block, as tiles: several runs, or a part of a long one.
class Runs {
 public:
  Runs(const Plan& plan, Index rows, Index count)
      : rows_(rows),
        count_(count),
        tile_(rows > 1 ? plan.tile_size(rows, 8 * count, 1) : plan.tile_size(count, 8, 1)) {
    plan.scratch.output_gradient.fit(tile_ * (rows > 1 ? count : 1) * plan.lanes);
  }

  // Calls body(the tile among runs with no gaps, the tile among runs that start at `first` and are
  // `stride` apart).
  template <class Body>
  void for_tiles(const Pass& pass, Index first, Index stride, const Body& body) const {
    pass.for_tiles(rows_ > 1 ? rows_ : count_, tile_, [&](Index block, Range tile) {
      if (rows_ == 1)
        return body(Span{block, tile.first, tile.size()},
                    Span{block, first + tile.first, tile.size()});
      body(Span{block, tile.first * count_, count_, tile.size(), count_},
           Span{block, first + (tile.first * stride), count_, tile.size(), stride});
    });
  }

 private:
  Index rows_;
  Index count_;
  Index tile_;
};

// Each input is read straight into its place. A padding is a part with no input.
class Concat final : public Stage {
 public:
  Concat(const Plan& plan, const Wiring& wiring)
      : Stage(plan, wiring), fill_(static_cast<float>(wiring.node.real_or("value", 0))) {
    const int64_t dim = wiring.node.integer("dim");
    const sdk::AroundDim around = sdk::around_dim(wiring.out_shape(), dim);
    stride_ = around.size * around.inner;
    Index first = 0;
    const auto add = [&](const Operand& in, Index width) {
      if (width > 0) parts_.push_back({in, first, Runs(plan, around.outer, width * around.inner)});
      first += width * around.inner;
    };
    add({}, wiring.node.integer_or("before", 0));
    for (const Operand& in : wiring.inputs) add(in, in.shape.at(dim));
    add({}, wiring.node.integer_or("after", 0));
  }

  void forward(const Pass& pass) const override {
    for (const Part& part : parts_) {
      part.runs.for_tiles(pass, part.first, stride_, [&](const Span& in, const Span& out) {
        const kernels::Rows to = out_.raw(out);
        if (!part.in.shape.empty()) part.in.read(pass, in, to);
        for (Index row = 0; part.in.shape.empty() && row < out.rows; ++row)
          kernels::spread(&fill_, out.count, 0, to.data + (row * to.stride));
        out_.written(pass, out);
      });
    }
  }

  void backward(const Pass& pass) const override {
    for (const Part& part : parts_) {
      if (!part.in.needs_gradient(pass)) continue;
      part.runs.for_tiles(pass, part.first, stride_, [&](const Span& in, const Span& out) {
        const Span whole{in.block, in.first, in.rows * in.count};
        float* room = part.in.gradient_room(whole, scratch_.output_gradient.data(pass.thread));
        out_.read_gradient(pass, out, {room, in.count * pass.lanes});
        part.in.write_gradient(pass, whole, {room});
      });
    }
  }

 private:
  struct Part {
    Operand in;
    Index first;  // in each row of the output
    Runs runs;
  };

  float fill_;
  Index stride_;  // between the output's rows
  std::vector<Part> parts_;
};

// A tile is a few rows: the elements from the sliced dimension on. Only the window from the first
// position to the last is read. The rest of the gradient is 0, which no later use needs to add.
class Slice final : public Stage {
 public:
  Slice(const Plan& plan, const Wiring& wiring)
      : Stage(plan, wiring), is_strided_(wiring.node.integer("step") > 1) {
    const sdk::Node& node = wiring.node;
    const sdk::AroundDim around = sdk::around_dim(wiring.in_shape(), node.integer("dim"));
    const Index length = node.integer("length");
    const Index step = node.integer("step");
    rows_ = around.outer;
    in_row_ = around.size * around.inner;
    out_row_ = length * around.inner;
    window_ =
        Range{0, ((length - 1) * step) + 1}.shifted(node.integer("start")).times(around.inner);
    view_ = {sdk::Shape{rows_, length, around.inner},
             sdk::Shape{window_.size(), step * around.inner, 1}};
    tile_ = plan.tile_size(rows_, 8 * window_.size(), 1);
    scratch_.input.fit(tile_ * window_.size() * plan.lanes);
    scratch_.output_gradient.fit(tile_ * out_row_ * plan.lanes);
    scratch_.work.fit(kZeros * plan.lanes);
  }

  void forward(const Pass& pass) const override {
    pass.for_tiles(rows_, tile_, [&](Index block, Range rows) {
      const Span out{block, rows.first * out_row_, rows.size() * out_row_};
      float* to = is_strided_ ? scratch_.input.data(pass.thread) : out_.raw(out).data;
      in_.read(pass, part(block, rows, window_), {to, window_.size() * pass.lanes});
      if (is_strided_) kernels::expand(view_, 0, out.count, to, out_.raw(out).data);
      out_.written(pass, out);
    });
  }

  void backward(const Pass& pass) const override {
    if (!in_.needs_gradient(pass)) return;
    const bool clears = in_.activation != nullptr && !in_.accumulates;
    float* zeros = scratch_.work.data(pass.thread);
    if (clears) std::fill_n(zeros, kZeros * pass.lanes, 0.0F);
    pass.for_tiles(rows_, tile_, [&](Index block, Range rows) {
      const Span out{block, rows.first * out_row_, rows.size() * out_row_};
      float* gradient = out_.gradient(pass, out, scratch_.output_gradient.data(pass.thread));
      if (is_strided_) {
        float* spaced = scratch_.input.data(pass.thread);
        std::fill_n(spaced, rows.size() * window_.size() * pass.lanes, 0.0F);
        kernels::fold(kernels::Fold::assign, view_, 0, out.count, gradient, spaced);
        gradient = spaced;
      }
      in_.write_gradient(pass, part(block, rows, window_), {gradient, window_.size() * pass.lanes});
      for (const Range rest : {Range{0, window_.first}, Range{window_.end, in_row_}}) {
        for (Index first = rest.first; clears && first < rest.end; first += kZeros)
          in_.write_gradient(pass, part(block, rows, {first, std::min(first + kZeros, rest.end)}),
                             {zeros});
      }
    });
  }

 private:
  static constexpr Index kZeros = 128;

  Span part(Index block, Range rows, Range within) const {
    return {block, (rows.first * in_row_) + within.first, within.size(), rows.size(), in_row_};
  }

  bool is_strided_;
  Index rows_;
  Index in_row_;  // elements
  Index out_row_;
  Range window_;
  kernels::View view_;  // from the output's elements to the windows'
  Index tile_;
};

// A tile is a part of the output's first dimension, which is a part of each of the input's rows.
class Permutation final : public Stage {
 public:
  Permutation(const Plan& plan, const Wiring& wiring) : Stage(plan, wiring) {
    sdk::Shape order{1, 0};
    if (wiring.node.op == "permute")
      order.assign(wiring.node.integers("order").begin(), wiring.node.integers("order").end());
    const sdk::Shape& shape = wiring.in_shape();
    // Those that follow it in both tensors count as part of it.
    size_t joined = 1;
    while (joined < order.size() && order[joined] == order[joined - 1] + 1) ++joined;
    rows_ = sdk::around_dim(shape, order[0]).outer;
    inner_ = sdk::around_dim(shape, order[joined - 1]).inner;
    extent_ = in_.elements() / (rows_ * inner_);
    tile_ = plan.tile_size(extent_, 8 * rows_ * inner_, 1);
    row_ = plan.row_stride(tile_ * inner_);
    sdk::Shape strides;
    for (const int64_t dim : order) {
      const Index stride = sdk::around_dim(shape, dim).inner;
      strides.push_back(dim < order[0] ? stride / (extent_ * inner_) * (row_ / plan.lanes)
                                       : stride);
    }
    view_ = {wiring.out_shape(), strides};
    scratch_.input.fit(rows_ * row_);
    scratch_.output_gradient.fit(rows_ * row_);
  }

  void forward(const Pass& pass) const override {
    float* scratch = scratch_.input.data(pass.thread);
    for_tiles(pass, [&](const Span& in, const Span& out) {
      if (rows_ > 1) in_.read(pass, in, {scratch, row_});
      kernels::expand(view_, 0, out.count, rows_ > 1 ? scratch : in_.values(pass, in, scratch),
                      out_.raw(out).data);
      out_.written(pass, out);
    });
  }

  void backward(const Pass& pass) const override {
    if (!in_.needs_gradient(pass)) return;
    float* scratch = scratch_.input.data(pass.thread);
    for_tiles(pass, [&](const Span& in, const Span& out) {
      float* room = rows_ > 1 ? scratch : in_.gradient_room(in, scratch);
      kernels::fold(kernels::Fold::assign, view_, 0, out.count,
                    out_.gradient(pass, out, scratch_.output_gradient.data(pass.thread)), room);
      in_.write_gradient(pass, in, {room, row_});
    });
  }

 private:
  template <class Body>
  void for_tiles(const Pass& pass, const Body& body) const {
    pass.for_tiles(extent_, tile_, [&](Index block, Range tile) {
      const Range in = tile.times(inner_);
      body(Span{block, in.first, in.size(), rows_, extent_ * inner_},
           Span{block, in.first * rows_, in.size() * rows_});
    });
  }

  // The input is [rows_, extent_, inner_].
  Index rows_;
  Index extent_;
  Index inner_;
  Index tile_;
  Index row_;           // between the input's rows, in scratch
  kernels::View view_;  // from the output's elements to that scratch
};

}  // namespace

std::unique_ptr<Stage> make_concat(Plan& plan, const Wiring& wiring) {
  return std::make_unique<Concat>(plan, wiring);
}

std::unique_ptr<Stage> make_slice(Plan& plan, const Wiring& wiring) {
  return std::make_unique<Slice>(plan, wiring);
}

std::unique_ptr<Stage> make_permutation(Plan& plan, const Wiring& wiring) {
  return std::make_unique<Permutation>(plan, wiring);
}

}  // namespace trainhost::cpu
