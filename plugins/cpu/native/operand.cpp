#include "native/operand.hpp"

#include "native/kernels/moves.hpp"

namespace trainhost::cpu {

void Operand::read(const Pass& pass, const Span& span, kernels::Rows out) const {
  if (activation != nullptr) return activation->read(pass, span, out);
  for (Index row = 0; row < span.rows; ++row, out.data += out.stride) {
    placement.for_runs(span.first + (row * span.stride), span.count,
                       [&](Index done, Index offset, Index run) {
                         kernels::spread(variables->values() + offset, run, placement.step(),
                                         out.data + (done * pass.lanes));
                       });
  }
}

const float* Operand::values(const Pass& pass, const Span& span, float* scratch) const {
  if (activation != nullptr) return activation->values(pass, span, scratch);
  read(pass, span, {scratch});
  return scratch;
}

float* Operand::gradient_room(const Span& span, float* scratch) const {
  return activation == nullptr || accumulates ? scratch : activation->gradient_room(span, scratch);
}

void Operand::write_gradient(const Pass& pass, const Span& span, kernels::Rows gradient) const {
  if (activation != nullptr) return activation->write_gradient(pass, span, gradient, accumulates);
  for (Index row = 0; row < span.rows; ++row, gradient.data += gradient.stride) {
    placement.for_runs(
        span.first + (row * span.stride), span.count, [&](Index done, Index offset, Index run) {
          kernels::add_lane_sums(gradient.data + (done * pass.lanes), run, pass.lanes,
                                 variables->gradients(pass.thread) + offset, placement.step());
        });
  }
}

}  // namespace trainhost::cpu
