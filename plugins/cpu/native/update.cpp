#include "native/update.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "native/kernels/optimizer.hpp"

namespace trainhost::cpu {

Update::Update(Plan& plan)
    : plan_(plan), squares_(plan.arena.reserve<double>(Use::workspace, 1, plan.threads)) {}

void Update::gather_gradients(const Pass& pass) const {
  const Variables& variables = plan_.variables;
  variables.for_copied(variables.slice(pass), [&](Range range) {
    for (Index thread = 1; thread < pass.threads; ++thread) {
      kernels::add_array(variables.gradients(thread) + range.first, range.size(),
                         variables.gradients(0) + range.first);
    }
  });
}

template <class Body>
void Update::for_ranges(const Pass& pass, const Body& body) const {
  for (const Variables::Segment& segment : plan_.variables.segments()) {
    const Range range = segment.range.clipped_to(plan_.variables.slice(pass));
    if (range.size() > 0 && pass.step->groups[segment.group].frozen == 0)
      body(segment.group, range);
  }
}

void Update::measure(const Pass& pass) const {
  double squares = 0;
  for_ranges(pass, [&](int32_t /*group*/, Range range) {
    squares += kernels::sum_of_squares(plan_.variables.gradients(0) + range.first, range.size());
  });
  *squares_.data(pass.thread) = squares;
}

void Update::apply(const Pass& pass, double norm) const {
  for_ranges(pass, [&](int32_t group, Range range) {
    const Variables& variables = plan_.variables;
    ParameterArrays arrays{range.size(), variables.values() + range.first,
                           variables.gradients(0) + range.first};
    for (Index slot = 0; slot < std::ssize(plan_.optimizer.slots); ++slot)
      arrays.slots.at(slot) = variables.slot(slot) + range.first;
    update_parameters(plan_.optimizer, pass.step->settings, pass.step->groups[group],
                      variables.step_counts()[group] + 1, norm, arrays);
  });
}

double Update::gradient_norm() const {
  double squares = 0;
  for (Index thread = 0; thread < plan_.threads; ++thread) squares += *squares_.data(thread);
  return std::sqrt(squares);
}

void Update::count_update(const sdk::Step& step) const {
  for (size_t group = 0; group < step.groups.size(); ++group) {
    if (step.groups[group].frozen == 0) ++plan_.variables.step_counts()[group];
  }
}

void update_parameters(const sdk::Optimizer& optimizer, const ThStep& step, const ThGroup& group,
                       int64_t count, double norm, const ParameterArrays& arrays) {
  const auto narrow = [](double value) { return static_cast<float>(value); };
  const double rate = group.learning_rate;
  const bool decoupled = optimizer.kind == sdk::Optimizer::Kind::adamw;
  const kernels::GradientRule gradient{
      .scale = narrow(sdk::clip_factor(step, norm)),
      .limit = step.clip_value > 0 ? narrow(step.clip_value) : std::numeric_limits<float>::max(),
      .decay = decoupled ? 0 : narrow(group.weight_decay)};
  const auto& [size, values, gradients, slots] = arrays;
  if (optimizer.kind == sdk::Optimizer::Kind::sgd) {
    kernels::sgd_update({gradient, narrow(rate), narrow(optimizer.momentum), optimizer.nesterov},
                        size, values, gradients, slots[0]);
  } else if (optimizer.kind == sdk::Optimizer::Kind::rmsprop) {
    kernels::rmsprop_update(
        {gradient, narrow(rate), narrow(optimizer.alpha), narrow(1 - optimizer.alpha),
         narrow(optimizer.momentum), narrow(optimizer.eps)},
        size, values, gradients, slots[0], slots[1]);
  } else {
    kernels::adam_update({.gradient = gradient,
                          .shrink = decoupled ? narrow(1 - (rate * group.weight_decay)) : 1,
                          .step_size = narrow(rate / (1 - std::pow(optimizer.beta1, count))),
                          .mean_gain = narrow(1 - optimizer.beta1),
                          .beta2 = narrow(optimizer.beta2),
                          .square_gain = narrow(1 - optimizer.beta2),
                          .root_scale = narrow(1 / std::sqrt(1 - std::pow(optimizer.beta2, count))),
                          .eps = narrow(optimizer.eps)},
                         size, values, gradients, slots[0], slots[1]);
  }
  if (optimizer.ema_decay > 0)
    kernels::follow(values, size, narrow(1 - optimizer.ema_decay),
                    slots.at(optimizer.slots.size() - 1));
}

}  // namespace trainhost::cpu
