// A linear layer. A tile is a few blocks, which share each weight that is loaded.
#include <algorithm>

#include "native/kernels/product.hpp"
#include "native/kernels/transpose.hpp"
#include "native/stages/stage.hpp"
#include "native/stages/weights.hpp"

namespace trainhost::cpu {
namespace {

// Weights beyond this many do not stay in the L2 cache, so it pays to fetch them less often.
constexpr Index kWeightsInCache = Index{64} * 1024;

class Linear final : public Stage {
 public:
  Linear(Plan& plan, const sdk::Node& node, const Activation& in, const Activation& out)
      : in_(in),
        out_(out),
        weights_(plan, node),
        scratch_(plan.scratch),
        tile_(std::min<Index>(plan.max_blocks,
                              in.elements() * out.elements() > kWeightsInCache ? 16 : 4)),
        in_stride_(plan.row_stride(in.elements())),
        out_stride_(plan.row_stride(out.elements())) {
    scratch_.input.fit(tile_ * in_stride_);
    scratch_.input_gradient.fit(tile_ * in_stride_);
    scratch_.output_gradient.fit(tile_ * out_stride_);
    scratch_.weight_gradient.fit(tile_ * plan.lanes * weights_.stride());
  }

  void prepare(const Pass& pass) const override { weights_.round(pass); }

  void forward(const Pass& pass) const override {
    for_tiles(pass, [&](Range blocks) {
      kernels::multiply(
          {.left = weights_.weight(),
           .right = read_input(pass, blocks),
           .out = out_.raw(out_.whole(blocks.first)).data,
           .rows = {.count = out_.elements(), .left = 1, .out = pass.lanes},
           .columns = {.count = blocks.size(),
                       .right = in_stride_,
                       .out = out_.elements() * pass.lanes},
           .inner = {.count = in_.elements(), .left = weights_.stride(), .right = pass.lanes},
           .bias = weights_.bias()});
      for (Index b = blocks.first; b < blocks.end; ++b) out_.written(pass, out_.whole(b));
    });
  }

  void backward(const Pass& pass) const override {
    for_tiles(pass, [&](Range blocks) {
      float* gradient = scratch_.output_gradient.data(pass.thread);
      for (Index b = 0; b < blocks.size(); ++b) {
        out_.read_gradient(pass, out_.whole(blocks.first + b),
                           {gradient + (b * out_stride_), pass.lanes});
      }
      add_weight_gradient(pass, blocks, gradient);
      if (in_.needs_gradient()) write_input_gradient(pass, blocks, gradient);
    });
  }

 private:
  template <class Body>
  void for_tiles(const Pass& pass, const Body& body) const {
    const Range mine = pass.share(pass.blocks());
    for (Index first = mine.first; first < mine.end; first += tile_) {
      body(Range{first, std::min(first + tile_, mine.end)});
    }
  }

  const float* read_input(const Pass& pass, Range blocks) const {
    float* input = scratch_.input.data(pass.thread);
    for (Index b = 0; b < blocks.size(); ++b) {
      in_.read(pass, in_.whole(blocks.first + b),
               {input + (b * in_stride_), in_.length() * pass.lanes});
    }
    return input;
  }

  // The sum runs over the samples, so the outputs take their place in the lanes.
  void add_weight_gradient(const Pass& pass, Range blocks, const float* gradient) const {
    const Index stride = weights_.stride();
    float* by_sample = scratch_.weight_gradient.data(pass.thread);  // [sample][output]
    for (Index b = 0; b < blocks.size(); ++b) {
      kernels::transpose(gradient + (b * out_stride_), pass.lanes, out_.elements(), pass.lanes,
                         {by_sample + (b * pass.lanes * stride), stride});
    }
    kernels::multiply(
        {.left = read_input(pass, blocks),
         .right = by_sample,
         .out = weights_.weight_gradient(pass),
         .rows = {.count = in_.elements(), .left = pass.lanes, .out = stride},
         .columns = weights_.output_vectors(pass),
         .outer = {.count = blocks.size(), .left = in_stride_, .right = pass.lanes * stride},
         .inner = {.count = pass.samples_in(blocks.first), .left = 1, .right = stride},
         .accumulate = true});
    weights_.add_bias_gradient(pass, out_, by_sample, blocks.size() * pass.lanes);
  }

  void write_input_gradient(const Pass& pass, Range blocks, const float* gradient) const {
    float* result = scratch_.input_gradient.data(pass.thread);
    kernels::multiply(
        {.left = weights_.weight(),
         .right = gradient,
         .out = result,
         .rows = {.count = in_.elements(), .left = weights_.stride(), .out = pass.lanes},
         .columns = {.count = blocks.size(), .right = out_stride_, .out = in_stride_},
         .inner = {.count = out_.elements(), .left = 1, .right = pass.lanes}});
    for (Index b = 0; b < blocks.size(); ++b) {
      in_.write_gradient(pass, in_.whole(blocks.first + b),
                         {result + (b * in_stride_), in_.length() * pass.lanes});
    }
  }

  const Activation& in_;
  const Activation& out_;
  Weights weights_;
  Scratch scratch_;
  Index tile_;       // blocks
  Index in_stride_;  // between blocks, in scratch
  Index out_stride_;
};

}  // namespace

std::unique_ptr<Stage> make_linear(Plan& plan, const sdk::Node& node, const Activation& in,
                                   const Activation& out) {
  node.accept_only({"out_features", "bias", "weight_bits"});
  return std::make_unique<Linear>(plan, node, in, out);
}

}  // namespace trainhost::cpu
