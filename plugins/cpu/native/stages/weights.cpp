#include "native/stages/weights.hpp"

#include <trainhost/sdk/quantization.hpp>

#include "native/kernels/moves.hpp"
#include "native/kernels/pointwise.hpp"
#include "native/kernels/transpose.hpp"

namespace trainhost::cpu {

Weights::Weights(const Plan& plan, int32_t weight, int32_t bias)
    : variables_(plan.variables),
      by_sample_(plan.scratch.weight_gradient),
      weight_(variables_.placement(weight)),
      bias_(variables_.placement(bias).offset) {}

Weights::Weights(Plan& plan, const Wiring& wiring)
    : variables_(plan.variables), by_sample_(plan.scratch.weight_gradient) {
  if (!wiring.weights.empty()) {
    weight_ = wiring.weights[0];
    if (wiring.weights.size() > 1) bias_ = wiring.weights[1].offset;
    return;
  }
  const sdk::Node& node = wiring.node;
  weight_ = variables_.placement(node.variables.at(0));
  if (node.integer("bias") != 0) bias_ = variables_.placement(node.variables.at(1)).offset;
  highest_level_ = static_cast<float>(sdk::highest_weight_level(node));
  if (highest_level_ == 0) return;
  steps_ = variables_.placement(node.variables.back()).offset;
  rounds_alone_ = plan.is_blockwise;
  rounded_ = plan.arena.reserve<float>(Use::workspace, inputs() * stride(),
                                       rounds_alone_ ? plan.threads : 1);
}

void Weights::round(const Pass& pass) const {
  if (highest_level_ == 0) return;
  const Range rows = rounds_alone_ ? Range{0, inputs()} : pass.share(inputs());
  const Index start = rows.first * stride();
  kernels::round_weights(variables_.values() + weight_.offset + start, variables_.values() + steps_,
                         rows.size(), stride(), highest_level_,
                         rounded_.data(rounds_alone_ ? pass.thread : 0) + start);
}

void Weights::forward(const Pass& pass, const kernels::Matrix& in, Index columns,
                      const kernels::Matrix& out, bool accumulate, std::optional<Range> part,
                      bool rectifies) const {
  const Range rows = part.value_or(Range{0, outputs()});
  if (!accumulate && rows.first % pass.lanes == 0 &&
      kernels::suits_few_samples(rows.size(), inputs(), pass.batch->samples, pass.lanes)) {
    forward_few(pass, in, columns, out, rows, rectifies);
    return;
  }
  kernels::multiply({.left = weight(pass) + rows.first,
                     .right = in.data,
                     .out = out.from(rows.first, 0).data,
                     .rows = {.count = rows.size(), .left = 1, .out = out.row},
                     .columns = {.count = columns, .right = in.column, .out = out.column},
                     .inner = {.count = inputs(), .left = stride(), .right = in.row},
                     .bias = bias_ ? bias() + rows.first : nullptr,
                     .accumulate = accumulate,
                     .rectifies = rectifies});
}

void Weights::forward_few(const Pass& pass, const kernels::Matrix& in, Index columns,
                          const kernels::Matrix& out, Range rows, bool rectifies) const {
  const Index samples = pass.batch->samples;
  float* sums = by_sample_.data(pass.thread);
  for (Index i = 0; bias_ && i < columns * samples; ++i)
    std::copy_n(bias() + rows.first, round_up(rows.size(), pass.lanes), sums + (i * stride()));
  kernels::Axis across{.count = columns, .left = in.column, .out = samples * stride()};
  kernels::Axis calls{.count = samples, .left = 1, .out = stride()};
  if (columns < samples) std::swap(across, calls);
  for (Index call = 0; call < calls.count; ++call) {
    kernels::multiply({.left = in.data + (call * calls.left),
                       .right = weight(pass) + rows.first,
                       .out = sums + (call * calls.out),
                       .rows = across,
                       .columns = {divide_up(rows.size(), pass.lanes), 0, pass.lanes, pass.lanes},
                       .inner = {.count = inputs(), .left = in.row, .right = stride()},
                       .accumulate = bias_.has_value(),
                       .rectifies = rectifies});
  }
  kernels::into_lanes(sums, stride(), samples, rows.size(), columns, out.from(rows.first, 0));
}

void Weights::backward(const Pass& pass, const kernels::Matrix& gradient, Index columns,
                       const kernels::Matrix& out, bool accumulate,
                       std::optional<Range> part) const {
  const Range rows = part.value_or(Range{0, inputs()});
  kernels::multiply({.left = weight(pass) + (rows.first * stride()),
                     .right = gradient.data,
                     .out = out.from(rows.first, 0).data,
                     .rows = {.count = rows.size(), .left = stride(), .out = out.row},
                     .columns = {.count = columns, .right = gradient.column, .out = out.column},
                     .inner = {.count = outputs(), .left = 1, .right = gradient.row},
                     .accumulate = accumulate});
}

void Weights::reserve(const Plan& plan, Index columns) const {
  by_sample_.fit(columns * plan.lanes * stride());
}

const float* Weights::by_sample(const Pass& pass, const kernels::Matrix& gradient,
                                Index columns) const {
  float* transposed = by_sample_.data(pass.thread);
  const Index together = gradient.column == pass.lanes ? columns : 1;
  for (Index column = 0; column < columns; column += together) {
    kernels::transpose(gradient.from(0, column).data, gradient.row, outputs(),
                       together * pass.lanes,
                       {transposed + (column * pass.lanes * stride()), stride()});
  }
  return transposed;
}

void Weights::add_weight_gradient(const Pass& pass, const kernels::Matrix& in,
                                  const float* by_sample, Index columns, Index samples,
                                  std::optional<Range> part) const {
  const Range rows = part.value_or(Range{0, inputs()});
  kernels::multiply({.left = in.from(rows.first, 0).data,
                     .right = by_sample,
                     .out = weight_gradient(pass) + (rows.first * stride()),
                     .rows = {.count = rows.size(), .left = in.row, .out = stride()},
                     .columns = output_vectors(pass),
                     .outer = {.count = columns, .left = in.column, .right = pass.lanes * stride()},
                     .inner = {.count = samples, .left = 1, .right = stride()},
                     .accumulate = true});
}

void Weights::add_bias_gradient(const Pass& pass, const float* by_sample, Index columns) const {
  if (bias_)
    kernels::add_rows(by_sample, columns * pass.lanes, stride(), divide_up(outputs(), pass.lanes),
                      bias_gradient(pass));
}

}  // namespace trainhost::cpu
