#include "native/loss.hpp"

#include <array>
#include <map>

namespace trainhost::cpu {

Loss::Loss(Plan& plan, const sdk::Program& program, const Activation& output)
    : plan_(plan),
      output_(output),
      members_(program.loss.integer_or("members", 1)),
      answers_(sdk::element_count(program.values[program.targets[0]].shape)),
      penalty_(program.loss.real_or("penalty", 0)),
      sums_(plan.arena.reserve<double>(Use::workspace, 1, plan.threads)) {
  static const std::map<std::string_view, std::pair<Kind, std::string_view>> losses{
      {"binary_cross_entropy", {Kind::binary_cross_entropy, "label_smoothing"}},
      {"cross_entropy", {Kind::cross_entropy, "label_smoothing"}},
      {"gaussian_nll", {Kind::gaussian_nll, "eps"}},
      {"huber", {Kind::huber, "delta"}},
      {"mae", {Kind::mae, ""}},
      {"mse", {Kind::mse, ""}},
      {"quantile", {Kind::quantile, "quantiles"}},
      {"step_cross_entropy", {Kind::step_cross_entropy, "label_smoothing"}}};
  const sdk::Node& node = program.loss;
  if (!losses.contains(node.op)) node.decline("this op is not supported");
  const auto [kind, attribute] = losses.at(node.op);
  node.accept_only({attribute, "members", "penalty"});
  kind_ = kind;
  parameters_ = {0};
  if (node.attributes.contains(attribute))
    parameters_.assign(node.reals(attribute).begin(), node.reals(attribute).end());
  Index for_an_answer = kind == Kind::gaussian_nll ? 2 : std::ssize(parameters_);
  if (kind == Kind::step_cross_entropy) for_an_answer = output.elements() / members_ / answers_;
  if (node.inputs != std::vector{program.outputs[0], program.targets[0]} ||
      (kind != Kind::cross_entropy && output.elements() != members_ * for_an_answer * answers_))
    node.decline("only a loss on the last layer's output is supported");
  plan.scratch.input.fit(output.elements() * plan.lanes);
  plan.scratch.work.fit(answers_ * plan.lanes);
}

float Loss::compare(kernels::Errors errors) const {
  const float share = 1 / static_cast<float>(answers_ * std::ssize(parameters_));
  errors.factor *= share;
  if (kind_ == Kind::binary_cross_entropy)
    return share * kernels::binary_cross_entropy(errors, parameters_[0]);
  if (kind_ == Kind::step_cross_entropy) {
    const Index classes = output_.elements() / members_ / answers_;
    return share * kernels::step_cross_entropy(errors, classes, parameters_[0]);
  }
  if (kind_ == Kind::mse) return share * kernels::squared_error(errors);
  if (kind_ == Kind::mae) return share * kernels::absolute_error(errors);
  if (kind_ == Kind::huber) return share * kernels::huber(errors, parameters_[0]);
  if (kind_ == Kind::gaussian_nll) return share * kernels::gaussian_nll(errors, parameters_[0]);
  float sum = 0;
  for (const float level : parameters_) {
    sum += kernels::pinball(errors, level);
    errors.outputs += answers_ * plan_.lanes;
  }
  return share * sum;
}

double Loss::penalize(const Pass& pass) const {
  const Variables& variables = plan_.variables;
  const Range mine = variables.slice(pass);
  const double weight = penalty_ * static_cast<double>(pass.batch->samples);
  return weight * kernels::penalty(variables.values() + mine.first, mine.size(),
                                   static_cast<float>(weight * pass.step->settings.loss_factor),
                                   variables.gradients(pass.thread) + mine.first);
}

void Loss::run(const Pass& pass) const {
  const auto factor = static_cast<float>(pass.step->settings.loss_factor);
  const Index each = output_.elements() / members_;
  const kernels::Rows outputs = output_.packed(plan_.scratch.input.data(pass.thread));
  float* targets = plan_.scratch.work.data(pass.thread);
  const void* given = pass.batch->targets[0];
  double sum = penalty_ > 0 ? penalize(pass) : 0;
  pass.for_blocks([&](Index block) {
    const Index samples = pass.samples_in(block);
    output_.read(pass, output_.whole(block), outputs);
    std::array<int64_t, kernels::kMostLanes> labels{};
    if (kind_ == Kind::cross_entropy) {
      for (Index lane = 0; lane < samples; ++lane)
        labels[lane] = static_cast<const int64_t*>(given)[pass.row_of(block, lane)];
    } else {
      pass.take_samples(block, static_cast<const float*>(given), answers_, answers_, targets);
    }
    for (Index member = 0; member < members_; ++member) {
      float* own = outputs.data + (member * each * pass.lanes);
      sum += kind_ != Kind::cross_entropy ? compare({own, targets, answers_, samples, factor})
                                          : kernels::cross_entropy(own, each, labels.data(),
                                                                   samples, factor, parameters_[0]);
    }
    if (output_.needs_gradient(pass))
      output_.write_gradient(pass, output_.whole(block), outputs, false);
  });
  *sums_.data(pass.thread) = sum;
}

double Loss::sum() const {
  double sum = 0;
  for (Index thread = 0; thread < plan_.threads; ++thread) sum += *sums_.data(thread);
  return sum;
}

}  // namespace trainhost::cpu
