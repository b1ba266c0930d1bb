// A product of matrices that differ from sample to sample, or of a stack of shared ones. An item is
// one matrix of the output.
#include "native/kernels/product.hpp"
#include "native/stages/broadcasts.hpp"
#include "native/stages/stage.hpp"

namespace trainhost::cpu {
namespace {

class Matmul final : public Stage {
 public:
  Matmul(const Plan& plan, const Wiring& wiring)
      : Stage(plan, wiring),
        lanes_(plan.lanes),
        rows_(wiring.out_shape().end()[-2]),
        inner_(wiring.in_shape().back()),
        columns_(wiring.out_shape().back()),
        broadcasts_(plan) {
    for (const Operand& in : wiring.inputs)
      broadcasts_.add(in, stack_of(in.shape), stack_of(wiring.out_shape()));
    broadcasts_.cut(out_.elements() / (rows_ * columns_),
                    4 * (((rows_ + columns_) * inner_) + (rows_ * columns_)));
    scratch_.output_gradient.fit(rows_ * columns_ * lanes_);
  }

  void forward(const Pass& pass) const override {
    for_items(pass, false, [&](const Span& span, const Factor& left, const Factor& right) {
      kernels::multiply_lanes({left.values, right.values, matrix(out_.raw(span).data, columns_),
                               rows_, inner_, columns_});
      out_.written(pass, span);
    });
  }

  void backward(const Pass& pass) const override {
    for_items(pass, true, [&](const Span& span, const Factor& left, const Factor& right) {
      const kernels::Matrix given =
          matrix(out_.gradient(pass, span, scratch_.output_gradient.data(pass.thread)), columns_);
      if (left.gradient.data != nullptr)
        kernels::multiply_lanes(
            {given, right.values.transposed(), left.gradient, rows_, columns_, inner_, true});
      if (right.gradient.data != nullptr)
        kernels::multiply_lanes(
            {left.values.transposed(), given, right.gradient, inner_, rows_, columns_, true});
    });
  }

 private:
  using Factor = Excerpt::Matrices;

  kernels::Matrix matrix(float* data, Index columns) const {
    return {data, columns * lanes_, lanes_};
  }

  template <class Body>
  void for_items(const Pass& pass, bool is_backward, const Body& body) const {
    broadcasts_.for_tiles(pass, is_backward, [&](Index block, Range items, const Excerpt* in) {
      for (Index item = items.first; item < items.end; ++item) {
        body(Span{block, item * rows_ * columns_, rows_ * columns_},
             in[0].matrices(item, inner_ * lanes_, lanes_),
             in[1].matrices(item, columns_ * lanes_, lanes_));
      }
    });
  }

  Index lanes_;
  Index rows_;
  Index inner_;
  Index columns_;
  Broadcasts broadcasts_;
};

}  // namespace

std::unique_ptr<Stage> make_matmul(Plan& plan, const Wiring& wiring) {
  return std::make_unique<Matmul>(plan, wiring);
}

}  // namespace trainhost::cpu
